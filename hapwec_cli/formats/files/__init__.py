"""Bytes: opening, compressing, indexing and safely writing files."""
