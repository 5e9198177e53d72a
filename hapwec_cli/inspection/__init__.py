"""Whether two variants lie on one chromosome, and what says so."""
