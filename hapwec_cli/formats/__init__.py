"""Readers and writers of files; the only importer of pysam."""
