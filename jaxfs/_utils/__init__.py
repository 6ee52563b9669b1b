"""Helpers that know nothing of feature selection: files, memory, threads, devices and compilation."""
