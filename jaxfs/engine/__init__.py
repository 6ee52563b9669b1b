"""Runs any search against any evaluator."""
