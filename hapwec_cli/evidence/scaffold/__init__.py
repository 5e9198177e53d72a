"""Phase from another phasing of the same sample."""
