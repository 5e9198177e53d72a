"""Structured-sparse regression of traits on markers; independent of phasing."""

PENALTIES = ("lasso", "fused", "group", "graph", "graph-weighted", "temporal", "tree")
