"""Plots, and the files that show a result."""
