"""The loci that affect traits, and sparse models that predict them; independent of phasing."""

PENALTIES = ("lasso", "fused", "group", "graph", "graph-weighted", "temporal", "tree")
ACROSS_TRAITS = {"graph", "graph-weighted", "temporal", "tree"}
FDR = 0.1
MIN_MAF = 0.01
MAX_MISSING = 0.2
MIN_CORRELATION = 0.3
FOLDS, MOST_FOLDS = 5, 20
