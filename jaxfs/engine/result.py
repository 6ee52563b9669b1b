"""What a search found."""

import math
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float

from jaxfs._utils.files import FilePath
from jaxfs._utils.text import html_facts, score_text
from jaxfs.engine.processes import is_first_process
from jaxfs.engine.provenance import Provenance
from jaxfs.engine.stepper import Trace
from jaxfs.engine.trade_off import TradeOff
from jaxfs.searches.base import Standing, Stop

_SCORE_DIGITS = 7  # what a float32 loss holds


def score_of(loss: Float[np.ndarray, "*shape"], unit: float = 1.0) -> Float[np.ndarray, "*shape"]:
    """The score that a search's loss stands for, to the digits that the loss holds."""
    return ((1 - np.asarray(loss, np.float64)) * unit).round(_SCORE_DIGITS - round(math.log10(unit)))


def best_run(
    masks: Bool[np.ndarray, "runs features"],
    losses: Float[np.ndarray, " runs"],
    size_penalty: float,
    costs: Float[np.ndarray, " features"] | None,
    cost_penalty: float,
) -> int:
    shares, charges = masks.mean(axis=1), 0 if costs is None else cost_penalty * (masks @ costs)
    return int(np.lexsort((shares, losses + size_penalty * shares + charges))[0])


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """The best subset of one or more independent runs, and how they got there.

    Its scores are the search's own, on the rows that it chose by. They are optimistic about new rows.

    Attributes:
        standing: Each run's answer, as arrays with a leading axis of runs.
        scoring: The score's name.
        seed: The ``random_state`` that repeats this result, drawn afresh if none was given.
        backend: What computed the scores, such as ``"cpu"``, ``"xla"`` or ``"hopper"``.
        size_penalty: The search's, by which its runs are compared.
        notices: What was set aside, sampled or found suspicious, in plain sentences.
        costs: Each feature's cost, if any were given.
        cost_penalty: The selector's, by which runs are compared too.
        best_subsets: What ``trade_off`` shows, in compact form.
        provenance: The settings, the data's fingerprint, the device and the versions.
        feature_labels: The table's column labels, unless they are all text and so equal ``feature_names``.
        score_unit: The losses in ``standing`` and ``trace`` are ``1 - score / score_unit``. It is 1 for a
            named score.
    """

    standing: Standing
    trace: Trace
    feature_names: tuple[str, ...]
    scoring: str
    seed: int
    backend: str
    seconds: float
    size_penalty: float = 0.0
    notices: tuple[str, ...] = ()
    costs: Float[np.ndarray, " features"] | None = None
    cost_penalty: float = 0.0
    best_subsets: TradeOff | None = None
    provenance: Provenance | None = None
    feature_labels: tuple[Hashable, ...] | None = None
    score_unit: float = 1.0

    @property
    def masks(self) -> Bool[np.ndarray, "runs features"]:
        """Each run's subset."""
        return np.asarray(self.standing.mask)

    @cached_property
    def best_run(self) -> int:
        """The run with the best penalised score; on a tie, the first with the fewest features."""
        losses, unit = np.asarray(self.standing.loss), self.score_unit
        return best_run(self.masks, losses, self.size_penalty / unit, self.costs, self.cost_penalty / unit)

    @property
    def support(self) -> Bool[np.ndarray, " features"]:
        """The best run's subset."""
        return self.masks[self.best_run]

    @property
    def selected(self) -> list[Any]:
        """The column labels of its features, so that ``X[result.selected]`` holds them."""
        labels = self.feature_labels or self.feature_names
        return [labels[index] for index in np.flatnonzero(self.support)]

    @property
    def selected_names(self) -> list[str]:
        """Those labels as text."""
        return [self.feature_names[index] for index in np.flatnonzero(self.support)]

    @property
    def score(self) -> float:
        """Its score, without any size penalty."""
        return float(score_of(np.asarray(self.standing.loss)[self.best_run], self.score_unit))

    @property
    def cost(self) -> float | None:
        """Its features' total cost, if costs were given."""
        return None if self.costs is None else float(self.costs[self.support].sum())

    @property
    def trials(self) -> int:
        """The trials of all runs together."""
        return int(np.sum(self.standing.trials))

    @property
    def interrupted(self) -> bool:
        """Whether Ctrl-C cut the search short."""
        return bool(np.equal(self.standing.stop, Stop.INTERRUPTED).any())

    @property
    def runs(self) -> pd.DataFrame:
        """A row for each run: its score, size, trials, generations and reason for stopping."""
        columns = {
            "score": score_of(np.asarray(self.standing.loss), self.score_unit),
            "size": self.masks.sum(axis=1),
            "trials": self.standing.trials,
            "generations": self.standing.generations,
            "stop": [Stop(code).name.lower() for code in np.asarray(self.standing.stop)],
        }
        return pd.DataFrame(columns).rename_axis("run")

    @property
    def history(self) -> pd.DataFrame:
        """A row for each run and generation: the trials so far, and the best subset's score and size."""
        generation, trials, loss, size = (np.asarray(column).T for column in self.trace)
        fresh = np.diff(generation, prepend=-1) > 0
        score = score_of(loss, self.score_unit)
        columns = {"generation": generation, "trials": trials, "score": score, "size": size}
        return pd.DataFrame(
            {"run": fresh.nonzero()[0], **{name: each[fresh] for name, each in columns.items()}}
        )

    @property
    def trade_off(self) -> pd.DataFrame:
        """A row for the best subset that any run saw at each size, or at each cost if there are costs.

        ``selected`` marks the answer, which always stands for its own size or cost. ``smallest`` marks the
        first subset within one standard error of the best score.
        """
        assert self.best_subsets is not None
        return self.best_subsets.table(self.feature_labels or self.feature_names)

    def save(self, path: FilePath) -> None:
        """Write a JSON file, whole or not at all, that ``jaxfs.load_result`` reads back.

        Under ``jax.distributed`` only the first process writes.
        """
        from jaxfs.engine.result_file import save_result  # which imports this module

        if is_first_process():
            save_result(self, path)

    def _repr_html_(self) -> str:
        lead = "Best when interrupted" if self.interrupted else "Selected"
        facts = {
            f"{lead}: {len(self.selected):,} of {len(self.support):,}": self.selected_names,
            **({} if self.cost is None else {"Cost": f"{self.cost:g}"}),
            f"The search's own {self.scoring} (optimistic)": self.score,
            "Trials": f"{self.trials:,} in {self.seconds:.1f} s on {self.backend}",
            "Runs": len(self.masks),
            "Seed": self.seed,
        }
        return html_facts([*facts.items(), *(("Notice", notice) for notice in self.notices)])

    def __repr__(self) -> str:
        return (
            f"Result({self.support.sum()} of {len(self.support)} features, optimistic {self.scoring} "
            f"{score_text(self.score)}, {self.trials:,} trials on {self.backend}{', interrupted' * self.interrupted})"
        )
