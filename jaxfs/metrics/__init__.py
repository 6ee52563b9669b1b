"""Scores of a model's predictions, for many subsets at once."""
