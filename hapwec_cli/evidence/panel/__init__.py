"""Phase from a reference panel of other people's haplotypes."""
