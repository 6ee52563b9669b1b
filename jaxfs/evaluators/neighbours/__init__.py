"""Votes among each query's nearest training rows, under many masks at once.

For hard votes, every back end gives the answer that ``table.py`` defines. Each takes a fast, approximate look with
a known error bound, and settles by direct differences only the queries that the bound leaves open. ``smooth.py``
defines the votes that fade with distance. ``docs/architecture.md`` has a map of the files.
"""
