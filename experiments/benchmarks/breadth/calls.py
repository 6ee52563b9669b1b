"""Our side of a job: one call of a public function, or one command."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from jaxtyping import Bool, Float

import jaxfs
from experiments.benchmarks.breadth.packages import FOLDS, nearest_model
from jaxfs.evaluators.base import Evaluator, Objective, Task
from jaxfs.selection.registry import EVALUATORS, SEARCHES, make_evaluator

Masks = Bool[np.ndarray, "masks features"]


@dataclass(frozen=True)
class Fit:
    """``FeatureSelector.fit``. The evaluator may name one of scikit-learn's linear models."""

    search: str = "auto"
    evaluator: str = "auto"
    options: Mapping[str, Any] = field(default_factory=dict)

    def __str__(self) -> str:
        names = ":".join(name for name in (self.search, self.evaluator) if name != "auto") or "default"
        return " ".join([names, *(f"{name}={value}" for name, value in self.options.items())])

    def __call__(self, X: Any, y: Any) -> object:
        return self.selector().fit(X, y)

    def selector(self) -> jaxfs.FeatureSelector:
        selector = jaxfs.FeatureSelector(self.search, random_state=0, progress=False)
        if self.evaluator != "auto":
            selector.set_params(evaluator=_evaluator(self.evaluator), cv=FOLDS, scoring="accuracy")
        own = SEARCHES[self.search]().get_params()
        return selector.set_params(
            **{f"search__{name}" if name in own else name: value for name, value in self.options.items()}
        )

    def subsets(self, X: Any, y: Any) -> dict[str, Masks]:
        """The distinct subsets that the search scores, by evaluator."""
        selector = self.selector()
        recorders = {self.evaluator: _Recorder(make_evaluator(selector.evaluator))}
        if (name := SEARCHES[self.search]().filter) is not None:
            recorders[name] = _Recorder(make_evaluator(name))
            selector.set_params(search__filter=recorders[name])
        selector.set_params(evaluator=recorders[self.evaluator]).fit(X, y)
        return {name: recorder.subsets() for name, recorder in recorders.items()}


@dataclass(frozen=True)
class Subsets:
    """``score_subsets``, on random masks of about ``size`` features."""

    evaluator: str
    count: int
    size: int

    def __str__(self) -> str:
        return f"{self.evaluator}, {self.count:,} subsets of {self.size}"

    def __call__(self, X: Any, y: Any) -> object:
        masks = self.subsets(X, y)[self.evaluator]
        return jaxfs.score_subsets(X, y, masks, _evaluator(self.evaluator), FOLDS)

    def subsets(self, X: Any, y: Any) -> dict[str, Masks]:
        masks = np.tile(np.arange(X.shape[1]) < self.size, (self.count, 1))
        return {self.evaluator: np.random.default_rng(0).permuted(masks, axis=1)}


@dataclass(frozen=True)
class Measure:
    """``score_features``."""

    measure: str

    def __str__(self) -> str:
        return self.measure

    def __call__(self, X: Any, y: Any) -> object:
        return jaxfs.score_features(X, y, self.measure)


@dataclass(frozen=True)
class Assess:
    """``assess``."""

    fit: Fit

    def __str__(self) -> str:
        return f"assess {self.fit}"

    def __call__(self, X: Any, y: Any) -> object:
        return jaxfs.assess(self.fit.selector(), X, y, FOLDS)


@dataclass(frozen=True)
class Command:
    """A ``jaxfs`` command line, without its file and target."""

    line: str

    def __str__(self) -> str:
        return f"jaxfs {self.line}"


def _evaluator(name: str) -> Any:
    return name if name in EVALUATORS else nearest_model(name)


class _Recorder(Evaluator):
    """Records the masks that another evaluator is given. It is never timed."""

    def __init__(self, evaluator: Evaluator) -> None:
        self.evaluator = evaluator
        self._batches: list[Bool[np.ndarray, "masks features"]] = []
        self.__dict__.update(monotone=evaluator.monotone, default_cv=evaluator.default_cv)

    def __sklearn_clone__(self) -> "_Recorder":
        return self

    def bind(self, task: Task) -> Objective:
        objective, batches = self.evaluator.bind(task), self._batches

        class RecordingObjective(Objective):
            def score(self, masks: Masks, validation: int = 0) -> Float[np.ndarray, " masks"]:
                batches.append(masks[masks.any(axis=1)])
                return objective.score(masks, validation)

        return RecordingObjective()

    def subsets(self) -> Masks:
        masks = np.concatenate(self._batches)
        packed = np.packbits(masks, axis=1)
        return masks[np.unique(packed.view(f"V{packed.shape[1]}").ravel(), return_index=True)[1]]
