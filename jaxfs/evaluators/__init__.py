"""Evaluators turn masks into scores. They never see a search."""
