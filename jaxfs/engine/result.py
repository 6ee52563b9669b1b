"""What a search found, in memory and as a JSON document."""

import json
import math
from collections.abc import Hashable
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float

from jaxfs._utils.files import FilePath, check_format, write_atomically
from jaxfs._utils.text import html_facts, score_text, shortfalls_text
from jaxfs.engine.labels import label_from_json, label_to_json
from jaxfs.engine.processes import is_first_process
from jaxfs.engine.provenance import Provenance, plain
from jaxfs.engine.stepper import Trace
from jaxfs.engine.trade_off import TradeOff
from jaxfs.searches.base import Standing, Stop

FORMAT = 1
_KIND = "jaxfs result"
_SCALARS = {
    "scoring": str,
    "seed": int,
    "backend": str,
    "seconds": float,
    "size_penalty": float,
    "cost_penalty": float,
}
_SCORE_DIGITS = 7  # A float32 loss holds about this many digits.


def score_of(loss: Float[np.ndarray, "*shape"], unit: float = 1.0) -> Float[np.ndarray, "*shape"]:
    """Convert a search's loss to a score, rounded to the digits that the loss holds."""
    return ((1 - np.asarray(loss, np.float64)) * unit).round(_SCORE_DIGITS - round(math.log10(unit)))


def best_run(
    masks: Bool[np.ndarray, "runs features"],
    losses: Float[np.ndarray, " runs"],
    size_penalty: float,
    costs: Float[np.ndarray, " features"] | None,
    cost_penalty: float,
) -> int:
    """The index of the run with the lowest penalised loss. A tie goes to the first with the fewest features."""
    shares, charges = masks.mean(axis=1), 0 if costs is None else cost_penalty * (masks @ costs)
    return int(np.lexsort((shares, losses + size_penalty * shares + charges))[0])


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """What a search found: the best subset of one or more independent runs, and their history.

    A fitted ``FeatureSelector`` has one as ``result_``. Its scores come from the rows that the search chose by,
    so they are optimistic about new rows. Use ``assess`` for an honest estimate.

    Start with the properties ``selected``, ``score``, ``runs``, ``history`` and ``trade_off``.

    Attributes:
        standing: Each run's final subset, loss and counts, as arrays. ``runs`` shows them as a table.
        trace: Each run's progress, as arrays. ``history`` shows it as a table.
        feature_names: The name of every column, as text.
        scoring: The name of the metric, or of the evaluator if that is a filter.
        seed: The ``random_state`` that repeats this result. If none was given, it is the one that was drawn.
        backend: What computed the scores, such as ``"cpu"``, ``"xla"`` or ``"hopper"``.
        seconds: How long the selection took.
        size_penalty: The search's penalty for size, which counts when runs are compared.
        notices: Sentences about anything that was set aside, sampled or found suspicious.
        costs: Each feature's cost, if any were given.
        cost_penalty: The selector's penalty for cost, which also counts when runs are compared.
        best_subsets: The best subset at each size or cost, as arrays. ``trade_off`` shows them as a table.
        provenance: The settings, a fingerprint of the data, the device and the versions of the libraries.
        feature_labels: The table's column labels, or ``None`` if they are all text and so equal ``feature_names``.
        task: Whether the target was taken for ``"classification"`` or ``"regression"``.
        model: Under the default, whose score ``score`` is: the family that scored best, or your own model.
        shortfalls: Under the default, what each family gives up against its own best size, in the inner folds.
            It is in the units of ``allowed_loss``, and exceeds that only if the constraints leave no choice.
        score_unit: The losses in ``standing`` and ``trace`` are ``1 - score / score_unit``. It is 1 unless the
            scores have a scale of their own, as those of a user's scorer may.

    Example:
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True, as_frame=True)
        >>> result = jaxfs.FeatureSelector("forward", "cfs").fit(X, y).result_
        >>> result.selected
        ['petal length (cm)', 'petal width (cm)']
        >>> result.trade_off["score"].round(2).to_dict()
        {1: 0.87, 2: 0.89, 3: 0.83}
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
    task: str = "classification"
    model: str | None = None
    shortfalls: dict[str, float] | None = None

    @property
    def masks(self) -> Bool[np.ndarray, "runs features"]:
        """Each run's subset, as a row of booleans."""
        return np.asarray(self.standing.mask)

    @cached_property
    def best_run(self) -> int:
        """The index of the run with the best penalised score. A tie goes to the first with the fewest features."""
        losses, unit = np.asarray(self.standing.loss), self.score_unit
        return best_run(self.masks, losses, self.size_penalty / unit, self.costs, self.cost_penalty / unit)

    @property
    def support(self) -> Bool[np.ndarray, " features"]:
        """The selected subset, which is the best run's, as a mask."""
        return self.masks[self.best_run]

    @property
    def selected(self) -> list[Any]:
        """The column labels of the selected features, so that ``X[result.selected]`` holds them."""
        labels = self.feature_labels or self.feature_names
        return [labels[index] for index in np.flatnonzero(self.support)]

    @property
    def selected_names(self) -> list[str]:
        """The names of the selected features, as text."""
        return [self.feature_names[index] for index in np.flatnonzero(self.support)]

    @property
    def score(self) -> float:
        """The score of the selected subset, without any penalty for size or cost."""
        return float(score_of(np.asarray(self.standing.loss)[self.best_run], self.score_unit))

    @property
    def cost(self) -> float | None:
        """The total cost of the selected features, or ``None`` if no costs were given."""
        return None if self.costs is None else float(self.costs[self.support].sum())

    @property
    def trials(self) -> int:
        """How many subsets were scored, over all runs."""
        return int(np.sum(self.standing.trials))

    @property
    def interrupted(self) -> bool:
        """Whether Ctrl-C cut the search short."""
        return bool(np.equal(self.standing.stop, Stop.INTERRUPTED).any())

    @property
    def runs(self) -> pd.DataFrame:
        """A table with a row for each run: its ``score``, ``size``, ``trials``, ``generations`` and ``stop``.

        ``stop`` says why the run ended: ``"trials"``, ``"generations"``, ``"time"``, ``"good_enough"``,
        ``"converged"``, ``"stalled"`` (no recent progress), ``"exhausted"`` (nothing left to try),
        ``"callback"`` or ``"interrupted"``.
        """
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
        """A table with a row for each ``run`` and ``generation``.

        It gives the ``trials`` so far, and the ``score`` and ``size`` of the run's best subset at that point.
        """
        generation, trials, loss, size = (np.asarray(column).T for column in self.trace)
        fresh = np.diff(generation, prepend=-1) > 0
        score = score_of(loss, self.score_unit)
        columns = {"generation": generation, "trials": trials, "score": score, "size": size}
        return pd.DataFrame(
            {"run": fresh.nonzero()[0], **{name: each[fresh] for name, each in columns.items()}}
        )

    @property
    def trade_off(self) -> pd.DataFrame:
        """A table of the best subset that any run saw at each size, or at each cost if there are costs.

        Each row has the subset's ``features``, ``score`` and ``standard_error``. ``selected`` marks the selected
        subset, which always takes the row of its own size or cost. ``smallest`` marks the first row that is
        within one standard error of the best score.
        """
        assert self.best_subsets is not None
        return self.best_subsets.table(self.feature_labels or self.feature_names)

    def save(self, path: FilePath) -> None:
        """Write the result as a JSON file that ``load_result`` reads back.

        The file is written whole or not at all. Under ``jax.distributed`` only the first process writes.

        Args:
            path: The file to write. An existing file is replaced.
        """
        # A line for each key keeps the answer readable at the top, and the history compact.
        lines = (
            f"  {json.dumps(key)}: {json.dumps(value, allow_nan=False)}"
            for key, value in to_document(self).items()
        )
        if is_first_process():
            write_atomically(path, "{\n" + ",\n".join(lines) + "\n}\n")

    def _repr_html_(self) -> str:
        lead = "Best when interrupted" if self.interrupted else "Selected"
        facts = {
            f"{lead}: {len(self.selected):,} of {len(self.support):,}": self.selected_names,
            **({} if self.cost is None else {"Cost": f"{self.cost:g}"}),
            **({"Rows": f"{self.provenance.n_rows:,}"} if self.provenance else {}),
            f"The search's own {self.scoring}{f', by {self.model}' if self.model else ''} (optimistic)": self.score,
            **({"Each family gives up": shortfalls_text(self.shortfalls)} if self.shortfalls else {}),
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


def load_result(path: FilePath) -> Result:
    """Read a result from a JSON file. Unlike a pickle, the file cannot run code.

    Args:
        path: A file that ``Result.save`` wrote.

    Returns:
        The saved result.

    Raises:
        ValueError: The file is damaged, is not a result, or is in a newer format.

    Example:
        >>> from tempfile import TemporaryDirectory
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True)
        >>> with TemporaryDirectory() as folder:
        ...     jaxfs.FeatureSelector("forward", "cfs").fit(X, y).result_.save(f"{folder}/iris.json")
        ...     jaxfs.load_result(f"{folder}/iris.json").selected
        ['x2', 'x3']
    """
    try:
        document = json.loads(Path(path).expanduser().read_bytes())
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is damaged, or is not a jaxfs result: it is not valid JSON.") from error
    check_format(document, _KIND, FORMAT, path)
    try:
        return from_document(document)
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise ValueError(f"{path} is a damaged jaxfs result ({type(error).__name__}: {error}).") from error


def to_document(result: Result) -> dict[str, Any]:
    assert result.provenance is not None
    assert result.best_subsets is not None
    standing, best = result.standing, result.best_subsets
    head = {
        "kind": _KIND,
        "format": FORMAT,
        "selected": result.selected_names,
        "score": result.score,
        **{name: getattr(result, name) for name in _SCALARS},
        "task": result.task,
        **({} if result.model is None else {"model": result.model, "shortfalls": result.shortfalls}),
        "notices": result.notices,
    }
    body: dict[str, Any] = {
        "feature_names": result.feature_names,
        "costs": result.costs,
        "runs": {
            "features": list(map(np.flatnonzero, result.masks)),
            "loss": standing.loss,
            "trials": standing.trials,
            "generations": standing.generations,
            "stop": result.runs["stop"].tolist(),
        },
        "trade_off": {
            "by": best.points.name,
            "points": best.points,
            "score": best.scores,
            "standard_error": best.standard_errors,
            "selected": best.selected,
            "features": best.subsets(),
        },
        "history": result.trace._asdict(),
    }
    if result.feature_labels is not None:
        body["feature_labels"] = list(map(label_to_json, result.feature_labels))
    if result.score_unit != 1:
        body["score_unit"] = result.score_unit
    return plain(head) | asdict(result.provenance) | plain(body)


def from_document(document: dict[str, Any]) -> Result:
    names, runs, best = tuple(map(str, document["feature_names"])), document["runs"], document["trade_off"]
    standing = Standing(
        _masks(runs["features"], len(names)),
        np.array(runs["loss"], float),
        np.array(runs["trials"], int),
        np.array(runs["generations"], int),
        np.array([Stop[name.upper()] for name in runs["stop"]]),
    )
    trace = Trace(
        *(
            np.array(document["history"][name], float if name == "loss" else np.int32)
            for name in Trace._fields
        )
    )
    trade_off = TradeOff(
        pd.Index(best["points"], name=best["by"]),
        np.array([np.packbits(_masks([subset], len(names))) for subset in best["features"]]),
        np.array(best["score"], float),
        np.array(best["standard_error"], float),
        int(best["selected"]),
    )
    labels = tuple(map(label_from_json, document.get("feature_labels", ())))
    if labels and len(labels) != len(names):
        raise ValueError("'feature_labels' does not hold one label for each feature")
    result = Result(
        standing,
        trace,
        names,
        **{name: kind(document[name]) for name, kind in _SCALARS.items()},
        notices=tuple(map(str, document["notices"])),
        costs=None if document["costs"] is None else np.array(document["costs"], float),
        best_subsets=trade_off,
        provenance=Provenance(**{name: document[name] for name in Provenance.__annotations__}),
        feature_labels=labels or None,
        score_unit=float(document.get("score_unit", 1)),
        task=str(document.get("task", "classification")),
        model=document.get("model"),
        shortfalls=document.get("shortfalls"),
    )
    # Build the tables now, so that columns that do not fit together fail here rather than on first use.
    if any(table.empty for table in (result.runs, result.history, result.trade_off)):
        raise ValueError("a table is empty")
    if result.selected_names != document["selected"]:
        raise ValueError("'selected' is not the best run's subset")
    return result


def _masks(subsets: list[list[int]], n_features: int) -> Bool[np.ndarray, "subsets features"]:
    masks = np.zeros((len(subsets), n_features), bool)
    for mask, features in zip(masks, subsets, strict=True):
        mask[features] = True
    return masks
