"""Compiled inner loops, and the back ends that run them."""
