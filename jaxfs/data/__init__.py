"""Reads, encodes, screens and splits tables."""
