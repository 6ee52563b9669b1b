"""Ridge and logistic regression, fitted for many masks and folds at once.

``evaluator.py`` has the public classes, and ``objective.py`` divides masks into tiles of a fixed shape.
``design.py`` turns features into columns, and ``folds.py`` lists the fits that a validation needs.
``ridge.py`` and ``logistic.py`` each solve one fit, under the contract in ``model.py``.
``from_rows.py`` fits either model from the rows, and ``from_grams.py`` fits ridge from Gram matrices.
``tuned.py`` is the default selector's own ridge, which shares only the design.

All of it works in float64, because a Gram matrix squares the condition number of collinear columns. So its
matrix products name no precision: that matters only to float32, and slows a product with a vector on the CPU.
"""
