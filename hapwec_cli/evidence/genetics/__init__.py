"""What relatives, scaffolds and panels share: genotypes, crossovers and sure phase."""
