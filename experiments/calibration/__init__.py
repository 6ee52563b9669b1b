"""Checks that the error rates which jaxfs states are the ones that it has."""
