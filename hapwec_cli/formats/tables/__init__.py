"""Text tables, for programs and for people."""
