"""The full fit: all effects at once, by structured-sparse regression, for prediction."""
