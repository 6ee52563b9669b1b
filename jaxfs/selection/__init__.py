"""From a selector's options to its result. ``select.py`` is the way in."""
