"""Seeded read sets with a known phase."""
