"""Tiny jobs that between them call every kernel, which is how `hapwec compile` finds them."""
