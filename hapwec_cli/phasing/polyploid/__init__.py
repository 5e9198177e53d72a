"""The solver for three to eight haplotypes, whose messages are vectors in place of leans."""
