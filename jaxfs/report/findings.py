"""What a report is made from."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int

from jaxfs._utils.text import listed
from jaxfs.analysis.assessment import Assessment
from jaxfs.data.targets import CLASSIFICATION
from jaxfs.engine.result import Result
from jaxfs.report.columns import Columns
from jaxfs.report.notices import Notices
from jaxfs.report.population import PopulationLog


@dataclass(frozen=True)
class Findings:
    """The parts of a report, and its title. It needs at least a result, an assessment or a comparison."""

    title: str
    result: Result | None = None
    assessment: Assessment | None = None
    comparison: pd.DataFrame | None = None
    population: PopulationLog | None = None
    substitutes: pd.DataFrame | None = None
    columns: Columns | None = None

    def __post_init__(self) -> None:
        kinds = {"result": Result, "assessment": Assessment, "comparison": pd.DataFrame}
        if all(getattr(self, name) is None for name in kinds):
            raise ValueError("A report needs a result, an assessment or a comparison.")
        for name, kind in (kinds | {"substitutes": pd.DataFrame}).items():
            if not isinstance(given := getattr(self, name), kind | None):
                raise ValueError(f"{name} must be of type {kind.__name__}, not {type(given).__name__}.")
        if (pairs := self.substitutes) is not None and not (
            {"feature", "substitute"} <= set(pairs)
            and set(map(str, pairs["feature"])) <= set(self.feature_names)
        ):
            raise ValueError("substitutes must be what jaxfs.substitutes returned for this selection.")

    @property
    def task(self) -> str:
        if part := self.result or self.assessment:
            return part.task
        assert self.comparison is not None
        return self.comparison.attrs.get("task", CLASSIFICATION)

    @property
    def target(self) -> str | None:
        """The target's name in quotes, if anything recorded it."""
        name = self.assessment.target if self.assessment else None
        if name is None and self.columns:
            name = self.columns.target_name
        return None if name is None else repr(name)

    @property
    def n_rows(self) -> int | None:
        if self.result and self.result.provenance:
            return self.result.provenance.n_rows
        if self.assessment:
            return self.assessment.n_rows
        return self.columns.n_rows if self.columns else None

    @property
    def feature_names(self) -> tuple[str, ...]:
        part = self.result or self.assessment
        return part.feature_names if part else ()

    @property
    def shown(self) -> Bool[np.ndarray, " features"]:
        """The features that the page describes: the result's, or else those that any fold chose."""
        if self.result:
            return self.result.support
        return self.assessment.masks.any(axis=0) if self.assessment else np.zeros(0, bool)

    @cached_property
    def drop_losses(self) -> Float[np.ndarray, " features"]:
        """Each feature's held-out loss when it is dropped, or NaN if that was not measured."""
        # These are by position, since two columns may have one name.
        measured = (self.assessment.refits.drop_losses if self.assessment else None) or {}
        losses = np.full(len(self.feature_names), np.nan)
        losses[list(measured)] = list(measured.values())
        return losses

    @property
    def order(self) -> Int[np.ndarray, " shown"]:
        """The positions of the ``shown`` features, from the largest loss to the least, and then by their folds."""
        shown = np.flatnonzero(self.shown)
        if not self.assessment:
            return shown
        return shown[np.lexsort((-self.assessment.masks[:, shown].sum(axis=0), -self.drop_losses[shown]))]

    @property
    def substitutes_by_feature(self) -> dict[int, list[str]] | None:
        """The names of each feature's substitutes, by its position, or ``None`` if none were looked for."""
        if self.substitutes is None:
            return None
        places, found = {name: place for place, name in enumerate(self.feature_names)}, defaultdict(list)
        for feature, substitute in self.substitutes[["feature", "substitute"]].itertuples(index=False):
            found[places[str(feature)]].append(str(substitute))
        return dict(found)

    @property
    def excluded(self) -> list[Any]:
        """The columns that the user kept out of the selection, as they named them."""
        provenance = self.result.provenance if self.result else None
        return named(provenance.settings, "exclude") if provenance else []

    @cached_property
    def notices(self) -> Notices:
        own = list(self.result.notices if self.result else ())
        from_folds = list(self.assessment.notices if self.assessment else ())
        if self.excluded:
            own.append(f"Excluded on request: {listed(self.excluded)}.")
        if self.comparison is not None:
            from_folds += self.comparison.attrs.get("notices", ())
        return Notices.of(own if self.result else None, from_folds)

    def with_table(self, X: Any, y: Any) -> Self:
        """These findings with the columns that the page plots. Refuse a table that they cannot have come from."""
        if not self.feature_names:
            return self
        columns = Columns.of(X, y, self.feature_names, self.shown, self.task)
        if self.result and columns.n_rows != self.n_rows:
            raise ValueError(
                f"X has {columns.n_rows:,} rows, but the features were selected on {self.n_rows:,}."
            )
        return replace(self, columns=columns)

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """The tables to write as CSV, by name. Each one's index has been made a column."""
        tables = {}
        if result := self.result:
            tables["selected"] = pd.DataFrame({"feature": _as_cells(result.selected)})
            points = result.trade_off.reset_index()
            tables["trade-off"] = points.assign(features=points["features"].map(_as_cells))
            tables["runs"], tables["history"] = result.runs.reset_index(), result.history
        if assessment := self.assessment:
            tables["held-out"] = assessment.summary.reset_index(names="using")
            tables["models"] = assessment.by_model.reset_index()
            tables["folds"] = assessment.folds.reset_index()
            tables["curve"] = assessment.curve.reset_index()
            shares = assessment.frequencies
            tables["frequencies"] = shares.reset_index().assign(feature=_as_cells(shares.index.tolist()))
        if self.comparison is not None:
            tables["comparison"] = self.comparison.reset_index()
        return tables


def named(settings: dict[str, Any], option: str) -> list[Any]:
    """The columns that a recorded option names. The user may have given one alone, or none."""
    value = settings.get(option)
    return value if isinstance(value, list) else [] if value is None else [value]


def _as_cells(labels: Iterable[Hashable]) -> list[float | str]:
    """Labels as a spreadsheet can hold them: a number stays one, and anything else becomes text."""
    return [label if isinstance(label, int | float) else str(label) for label in labels]
