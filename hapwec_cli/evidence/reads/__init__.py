"""Aligned reads as evidence: their molecules, and the alleles that they show."""
