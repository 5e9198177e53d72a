"""Phase from the genotypes and reads of relatives."""
