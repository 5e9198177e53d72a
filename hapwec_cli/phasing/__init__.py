"""From the read matrix to haplotypes, blocks and their qualities."""
