"""C4.5 release 8 (Quinlan 1993), with the rules of Weka's J48. ``trees`` is the way in.

Nothing here recurses or allocates: trees are walked by parent links, in arrays that the caller provides.
Numba's cache misses edits to a function that another file calls, so delete ``__pycache__`` after one.
"""
