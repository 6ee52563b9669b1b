"""The default selector. Every amount of work follows from the table's shape, so a seed repeats the result.

- ``recipe.py`` reads from top to bottom as the steps in the manual do.
- ``proposal.py`` orders the features and chooses a size, in the folds of ``folds.py``.
- ``elimination.py`` drops features by trees and a linear model together, anew in each fold. It weighs their
  ``importances.py``, and ``curves.py`` turns their held-out losses into what each size costs them.
- ``additions.py`` adds what nearest neighbours still lack.
- ``shortfall.py`` is what a search minimises when constraints rule that subset out.
- ``candidates.py`` scores a few subsets, for the trade-off or for ``own_model.py``, where the user's model chooses.
- ``for_neighbours.py`` is the separate recipe of ``model="neighbours"``, and ``steady.py`` holds what both share.
"""
