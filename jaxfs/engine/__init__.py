"""Runs any search with any evaluator, and handles progress, checkpoints, processes and results."""
