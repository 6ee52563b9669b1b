"""A selector's options in the form that ``select`` and the recipes use."""

from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import Any

import numpy as np
from jaxtyping import Bool

from jaxfs.data.dataset import Dataset
from jaxfs.data.screening import Screening, screen
from jaxfs.data.splits import with_seed
from jaxfs.engine.progress import Callback
from jaxfs.engine.result import Result
from jaxfs.evaluators.base import Evaluator, Task
from jaxfs.searches.base import Search
from jaxfs.searches.space import Space
from jaxfs.selection.constraints import Constraints
from jaxfs.selection.stage import Stage
from jaxfs.selection.tasks import make_task

# A recipe is a generator. Given the options, a screened table, what screening found and a seed, it yields each
# stage that it wants run, is sent that stage's result, and returns the result of the whole selection.
Stages = Generator[Stage, Result, Result]
Recipe = Callable[["Config", Dataset, Screening, int], Stages]


@dataclass(frozen=True)
class Config:
    """Checked options, in which names have become objects and column labels have become positions.

    The attributes that are not listed here are the ``FeatureSelector`` options of the same names.

    Attributes:
        space: The subsets that ``constraints`` allow.
        kept: The columns that screening must leave in.
        search_is_named: Whether the user chose the search, rather than leaving it at ``"auto"``.
        settings: The options that decide the result, other than the seed, as a checkpoint records them.
        columns: The options that name columns, in a form that survives JSON.
        names_numeric_labels: Whether the constraints name columns whose labels are numbers.
    """

    recipe: Recipe
    search: Search
    evaluator: Evaluator
    constraints: Constraints
    space: Space
    kept: Bool[np.ndarray, " features"]
    search_is_named: bool
    screen: bool
    cv: Any
    scoring: Any
    n_runs: int
    random_state: Any
    n_jobs: int | None
    progress: bool | None
    callbacks: list[Callback]
    settings: dict[str, Any]
    columns: dict[str, Any]
    names_numeric_labels: bool

    def screening(self, dataset: Dataset) -> Screening:
        """Screen the table, unless the user opted out."""
        allowed = self.space.free | self.space.included
        return screen(dataset, allowed, self.kept) if self.screen else Screening.blank(dataset)

    def task(self, dataset: Dataset, seed: int, evaluator: Evaluator | None = None) -> Task:
        """The folds and the score on these rows. A splitter with no seed of its own takes ``seed``."""
        cv = with_seed(self.cv, seed)
        return make_task(dataset, evaluator or self.evaluator, cv, self.scoring, self.n_jobs, self.n_runs)
