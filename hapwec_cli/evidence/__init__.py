"""From sites and alignments to the read matrix."""
