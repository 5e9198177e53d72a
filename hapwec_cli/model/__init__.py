"""Loci, alleles, the read matrix and phase: plain data that everything may import."""
