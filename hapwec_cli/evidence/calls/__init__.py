"""The calls to phase, as sites: reading them, keeping their results, and those that overlap."""
