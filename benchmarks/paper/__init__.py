"""The experiments of Majidian, Mohades and Kahaei (2018), on simulated data."""
