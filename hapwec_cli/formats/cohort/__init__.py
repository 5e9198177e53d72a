"""The genotypes of many samples, as allele counts."""
