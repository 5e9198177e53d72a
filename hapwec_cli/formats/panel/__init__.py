"""Streaming the haplotypes of a reference panel out of VCF and BCF."""
