"""Reproduces the review of feature selection models by Kalpana, Saravanan and Vivekanandan (2011)."""
