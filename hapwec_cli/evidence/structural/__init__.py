"""Structural variants and long tandem repeats, which are judged by length and by clips."""
