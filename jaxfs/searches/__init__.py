"""Searches propose masks and are told their losses. They never see data."""
