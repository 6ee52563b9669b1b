"""Sets up the folds, the final model and the metric of an assessment, and assesses selectors on them."""

from dataclasses import dataclass, replace
from functools import partial
from time import perf_counter
from typing import Any, Self

import numpy as np
import pandas as pd
from jaxtyping import Bool, Int

from jaxfs._utils.threads import count_threads
from jaxfs.analysis.assessment import SCORES, Assessment, replace_failures
from jaxfs.analysis.final_model import FinalModel
from jaxfs.analysis.fold_selection import FoldSelections
from jaxfs.analysis.outer_folds import OuterFolds, check_r2, find_blocks, outer_folds
from jaxfs.data.chronology import order_in_time
from jaxfs.data.dataset import Dataset
from jaxfs.data.screening import Screening, screen
from jaxfs.data.splits import Fold, Validation
from jaxfs.engine.checkpoint import Checkpoint
from jaxfs.engine.labels import labels_of
from jaxfs.engine.provenance import digest, fingerprint
from jaxfs.estimators.selector import FeatureSelector
from jaxfs.evaluators.base import Task
from jaxfs.evaluators.sklearn_pipelines import steps_of
from jaxfs.metrics.registry import resolve_scoring
from jaxfs.selection.columns import kept_columns, recorded_columns
from jaxfs.selection.constraints import Constraints
from jaxfs.selection.options import settings_of
from jaxfs.selection.seeds import resolve_seed


@dataclass(frozen=True)
class Study:
    """Everything that the selectors under assessment share.

    Attributes:
        blocks: Each row's block. The rows of a group, or the copies of a row, count as one observation.
        columns: The features that the baseline of "all features" uses.
        times: Each row's rank in time, if the user gave times.
    """

    task: Task
    screening: Screening
    folds: OuterFolds
    blocks: Int[np.ndarray, " rows"]
    columns: Bool[np.ndarray, " features"]
    times: Int[np.ndarray, " rows"] | None
    model: FinalModel
    seed: int
    notices: list[str]

    @classmethod
    def of(
        cls,
        selectors: list[Any],
        dataset: Dataset,
        cv: Any,
        model: FinalModel,
        scoring: Any,
        time: Any,
        random_state: Any,
        keep: Any,
        checkpoint: Checkpoint,
    ) -> Self:
        """Screen the table and make the folds. Refuse a checkpoint that was made with other data or options."""
        if checkpoint.verifies:
            settings = {str(index): _settings(selector) for index, selector in enumerate(selectors)}
            nameless = replace(model, name="")  # The name is for messages, and may change between versions.
            checkpoint.verify_table(
                dataset, fingerprint(dataset), model=nameless, scoring=scoring, selector=settings, keep=keep
            )
        seed, (screening, columns) = resolve_seed(random_state, checkpoint), _screen(selectors, dataset, keep)
        if checkpoint.verifies:
            own = [each for each in selectors if isinstance(each, FeatureSelector)]
            checkpoint.verify(
                columns=[recorded_columns(each, each.search, dataset.frame.columns) for each in own]
            )
        dataset = screening.apply(dataset)
        times = None if time is None else order_in_time(time, dataset.n_rows)
        blocks, copy_notices = find_blocks(dataset, columns)
        folds, fold_notices = outer_folds(cv, dataset, blocks, times, seed)
        checkpoint.verify(time=None if times is None else digest([times]))
        checkpoint.restart_if_outdated(screening.changes_rows or bool(screening.set_aside.any()))
        checkpoint.verify_folds(folds, may_be_outdated=dataset.groups is not None)
        notices = [*copy_notices, *screening.notices, *fold_notices, *checkpoint.notices()]
        if max(map(len, folds.trains)) > (max_rows := model.max_rows(dataset)):
            notices.append(
                f"{model.name} is trained and scored on samples of up to {max_rows:,} rows a fold."
            )
        if scoring == "auto" and isinstance(last_step := steps_of(selectors[0])[-1], FeatureSelector):
            scoring = last_step.scoring
        n_threads = count_threads(getattr(selectors[0], "n_jobs", None))
        task = Task(dataset, (), resolve_scoring(scoring, dataset), n_threads)
        if task.scoring == "r2":
            notices += check_r2(dataset, folds)
        return cls(task, screening, folds, blocks, columns, times, model, seed, notices)

    def assess(self, selector: Any, n_random: int, checkpoint: Checkpoint) -> Assessment:
        """Select in each outer fold, and score the subset on that fold's queries."""
        checkpoint.verify(n_random=n_random)
        dataset = self.task.dataset
        by_fold = FoldSelections(
            selector, dataset, self.screening, self.folds.trains, self.times, self.seed, checkpoint
        )
        selections = iter(by_fold)
        masks, rows, seconds = [], [], 0.0
        for index, fold in enumerate(self.folds):
            started = perf_counter()
            masks.append(mask := np.array(next(selections)))
            elapsed = checkpoint.part(f"seconds{index}").once(partial(float, perf_counter() - started))
            seconds += elapsed / len(self.folds)
            scores = checkpoint.part(f"scores{index}").once(
                partial(self._scores, index, fold, mask, n_random)
            )
            rows.append((*scores, mask.sum(), *map(len, fold)))
        folds = pd.DataFrame(rows, columns=[*SCORES, "size", "train_rows", "query_rows"])
        folds, failures = replace_failures(folds, self.model.name, dataset.target.task)
        means = folds[["score", "baseline_score"]].mean()
        blocked = replace(dataset, related=self.blocks)
        validation = Validation(tuple(Fold(np.arange(0), query) for query in self.folds.queries))
        errors = replace(self.task, dataset=blocked, validations=[validation]).standard_errors(
            means.to_numpy()
        )
        return Assessment(
            folds.rename_axis("fold"),
            np.array(masks),
            seconds,
            dict(zip(means.index, errors.tolist(), strict=True)),
            dataset.schema.names,
            str(self.task.scoring),
            self.model.name,
            self.seed,
            (*self.notices, *by_fold.notices(self.notices), *failures),
            labels_of(dataset.columns),
            dataset.target.task,
        )

    def _scores(
        self, index: int, fold: Fold, mask: Bool[np.ndarray, " features"], n_random: int
    ) -> list[float]:
        """One fold's scores, in the order of ``SCORES``."""
        # The model has its own generator, so that every method is scored on the same sample of a tall table.
        subset_rng, model_rng = np.random.default_rng([self.seed, index]).spawn(2)
        drawn = np.zeros((n_random, len(mask)), bool)
        for each in drawn:
            each[subset_rng.permutation(np.flatnonzero(self.columns))[: mask.sum()]] = True
        # A column that was set aside is in a subset only to meet its constraints, and must not be scored.
        masks = np.vstack([mask & self.columns, self.columns, np.zeros_like(mask), drawn])
        score, baseline, majority, *random = self.model.score(self.task, fold, masks, model_rng)
        # Random subsets on which the model failed are left out, unless it failed on them all.
        random = [each for each in random if each > -np.inf] or random
        return list(map(float, (score, baseline, np.mean(random) if random else np.nan, majority)))


def _settings(selector: Any) -> Any:
    if not isinstance(selector, FeatureSelector):
        return selector
    return settings_of(selector) | {"random_state": selector.random_state}


def _screen(
    selectors: list[Any], dataset: Dataset, keep: Any
) -> tuple[Screening, Bool[np.ndarray, " features"]]:
    """Screen the table once for all selectors and folds, and find the features that the baseline uses.

    The baseline leaves out a column that every selector excludes, since the user may know it to be a leak.
    """
    labels = dataset.frame.columns
    own = [each if isinstance(each, FeatureSelector) else FeatureSelector() for each in selectors]
    spaces = [Constraints.of(each, labels).space() for each in own]
    allowed = np.any([space.free | space.included for space in spaces], axis=0)
    included = np.array([space.included for space in spaces])
    kept = np.any([kept_columns(each, labels) for each in (keep, *(each.keep for each in own))], axis=0)
    is_screened = any(each.screen for each in own)
    screening = (
        screen(dataset, allowed, kept | included.all(axis=0)) if is_screened else Screening.blank(dataset)
    )
    columns = included.any(axis=0) | allowed & ~screening.set_aside
    if not columns.any():
        raise ValueError(" ".join([*screening.notices, "That leaves no feature to assess."]))
    return screening, columns
