"""Inputs of costly shapes, each at its usual size and at ten times that."""
