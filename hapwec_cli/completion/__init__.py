"""Quality-weighted matrix completion. It knows nothing of genomes or files."""
