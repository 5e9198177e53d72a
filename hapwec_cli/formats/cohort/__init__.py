"""The genotypes of many samples, as allele counts, and what was measured on them."""
