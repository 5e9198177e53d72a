"""Deciding which haplotype each read came from, and marking it so."""
