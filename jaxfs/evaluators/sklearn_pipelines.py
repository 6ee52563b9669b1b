"""Takes a ``Pipeline`` apart, and traces the columns that it makes back to those of the table."""

import copy
import re
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Bool, Int
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline

Sources = list[list[int]]

_MARK = re.compile(r"\0(\d+)\0")  # An input's position, in a form that no name or category has.


def steps_of(selector: Any) -> list[Any]:
    """The steps of a pipeline and of those inside it, in order. Anything else is its own only step."""
    if not isinstance(selector, Pipeline):
        return [selector]
    return [
        inner for _, step in selector.steps if step not in (None, "passthrough") for inner in steps_of(step)
    ]


def is_selector(step: Any) -> bool:
    """Whether an unfitted estimator may be a selector.

    One that has no ``get_support`` shows that it is only once it is fitted, by its ``support_``. So it is taken
    for one unless it is plainly a model or a transformer.
    """
    if isinstance(step, type) or not (hasattr(step, "fit") and hasattr(step, "get_params")):
        return False
    is_known = type(step).__module__.startswith("sklearn.") or hasattr(step, "get_feature_names_out")
    return hasattr(step, "get_support") or not (is_known or hasattr(step, "predict"))


def support_of(selector: Any, n_inputs: int) -> Bool[np.ndarray, " inputs"]:
    """The subset of a fitted selector."""
    support = np.asarray(
        selector.get_support() if hasattr(selector, "get_support") else getattr(selector, "support_", ())
    )
    if support.shape != (n_inputs,) or not np.isin(support, (0, 1)).all():
        raise ValueError(
            f"Cannot tell which columns {type(selector).__name__} keeps. A selector needs get_support() or support_, "
            "with a boolean for each column. An earlier step of a Pipeline may have get_feature_names_out() instead."
        )
    return support.astype(bool)


def sources_of(step: Any, n_inputs: int) -> Sources:
    """For each output of a fitted step, the inputs that it is made from.

    Raises:
        ValueError: The step does not name its outputs after its inputs.
    """
    if isinstance(step, Pipeline):
        sources = [[position] for position in range(n_inputs)]
        for inner in steps_of(step):
            sources = [
                [each for made in own for each in sources[made]] for own in sources_of(inner, len(sources))
            ]
        return sources
    if isinstance(step, ColumnTransformer):
        sources = []
        for name, inner, columns in step.transformers_:
            if (outputs := step.output_indices_[name]).stop > outputs.start:
                positions = _positions(step, columns)
                sources += [positions[own].tolist() for own in sources_of(inner, len(positions))]
        return sources
    if is_selector(step):
        return np.flatnonzero(support_of(step, n_inputs))[:, None].tolist()
    return _sources_by_name(step, n_inputs)


def _positions(transformer: ColumnTransformer, columns: Any) -> Int[np.ndarray, " columns"]:
    """Resolve one part's columns, which may be names, positions, a mask or a slice."""
    positions = pd.Series(range(transformer.n_features_in_), getattr(transformer, "feature_names_in_", None))
    keys = [columns.start, columns.stop] if isinstance(columns, slice) else np.ravel(columns)
    by_name = any(isinstance(key, str) for key in keys)
    return np.ravel(positions.loc[columns] if by_name else positions.to_numpy()[columns])


def _sources_by_name(transformer: Any, n_inputs: int) -> Sources:
    """Give each input a mark as its name, and find those marks in the names of the outputs."""
    name = type(transformer).__name__
    if not hasattr(transformer, "get_feature_names_out"):
        raise ValueError(
            f"Cannot trace the columns through {name}, since it has no get_feature_names_out(). If it is a "
            "FunctionTransformer that changes each column in place, give it feature_names_out='one-to-one'."
        )
    # A transformer that knows its inputs' names refuses any others.
    nameless = copy.copy(transformer)
    vars(nameless).pop("feature_names_in_", None)
    names = nameless.get_feature_names_out(
        np.array([f"\0{position}\0" for position in range(n_inputs)], object)
    )
    sources = [list(map(int, _MARK.findall(each))) for each in names]
    # The constant column of PolynomialFeatures is called "1", and is made from no input.
    if not all(own or each == "1" for own, each in zip(sources, names, strict=True)):
        raise ValueError(
            f"{name} makes new features from all the columns, so they cannot be traced to the table's. Use a "
            "Pipeline whose steps keep, drop, scale or encode single columns."
        )
    return sources
