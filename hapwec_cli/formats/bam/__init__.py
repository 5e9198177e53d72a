"""Aligned reads: BAM, CRAM and SAM."""
