"""The list of loci, from a multi-locus mixed model, at a given false discovery rate."""
