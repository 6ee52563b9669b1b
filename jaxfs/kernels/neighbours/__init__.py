"""Votes among each query's nearest training rows, under many masks at once.

Every back end gives the answer that ``table.py`` defines. Each takes a fast, approximate look with a known
error bound, and settles by direct differences only the queries that the bound leaves open.
"""
