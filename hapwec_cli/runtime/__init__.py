"""Kernels and their cache, threads, progress and optional libraries."""
