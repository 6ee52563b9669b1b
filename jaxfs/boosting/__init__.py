"""Gradient-boosted histogram trees, for thousands of small fits on one binned table.

The ``Boosting`` evaluator, the ``"boosting"`` ranking and ``jaxfs.relevant`` share this package. The algorithm is
Friedman's (2001): each tree is fitted to the loss's gradients by least squares, and its leaves take a Newton step.
One tree serves all the classes, with a vector in each leaf.

Scores, gradients and gains are integers, so no result depends on the order of a sum. The steps between them
are single float32 operations, so a back end in JAX can grow the same trees without 64-bit numbers.

- ``booster.py`` is the entry point. It prepares a table once, and then fits any subset of its columns.
- ``binning.py`` turns columns into codes, and ``losses.py`` turns the target into gradients.
- ``rules.py`` says what a split gains, where a row goes and what a leaf adds, for any back end.
- ``growing.py`` grows the trees on the CPU from the sums in ``histograms.py``, in the arrays of ``layout.py``.
"""
