"""Spelling out the haplotypes of a phased VCF."""
