"""Variant calls: VCF and BCF."""
