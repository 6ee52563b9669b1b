"""What a report is made from."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass

import pandas as pd

from jaxfs.analysis.assessment import Assessment
from jaxfs.data.targets import CLASSIFICATION
from jaxfs.engine.result import Result
from jaxfs.report.population import PopulationLog


@dataclass(frozen=True)
class Findings:
    """The parts of a report, and its title. It needs at least a result, an assessment or a comparison."""

    result: Result | None
    assessment: Assessment | None
    comparison: pd.DataFrame | None
    population: PopulationLog | None
    title: str

    def __post_init__(self) -> None:
        kinds = {"result": Result, "assessment": Assessment, "comparison": pd.DataFrame}
        if all(getattr(self, name) is None for name in kinds):
            raise ValueError("A report needs a result, an assessment or a comparison.")
        for name, kind in kinds.items():
            if not isinstance(given := getattr(self, name), kind | None):
                raise ValueError(f"{name} must be of type {kind.__name__}, not {type(given).__name__}.")

    @property
    def task(self) -> str:
        if part := self.result or self.assessment:
            return part.task
        assert self.comparison is not None
        return self.comparison.attrs.get("task", CLASSIFICATION)

    @property
    def notices(self) -> list[str]:
        own = [notice for part in (self.result, self.assessment) if part for notice in part.notices]
        compared = () if self.comparison is None else self.comparison.attrs.get("notices", ())
        return list(dict.fromkeys([*own, *compared]))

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
            shares = assessment.frequencies
            tables["frequencies"] = shares.reset_index().assign(feature=_as_cells(shares.index.tolist()))
        if self.comparison is not None:
            tables["comparison"] = self.comparison.reset_index()
        return tables


def _as_cells(labels: Iterable[Hashable]) -> list[float | str]:
    """Labels as a spreadsheet can hold them: a number stays one, and anything else becomes text."""
    return [label if isinstance(label, int | float) else str(label) for label in labels]
