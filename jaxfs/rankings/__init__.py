"""Scores of single features, by which searches order them."""
