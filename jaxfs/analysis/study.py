"""Sets up the folds, the final model and the metric of an assessment, and assesses selectors on them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from time import perf_counter
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from jaxtyping import Bool, Int

from jaxfs._utils.threads import count_threads
from jaxfs.analysis.assessment import SCORES, Assessment, replace_failures
from jaxfs.analysis.baseline import Baseline
from jaxfs.analysis.cohort import Cohort
from jaxfs.analysis.final_model import FinalModel, as_begun, for_task, recorded
from jaxfs.analysis.fold_selection import FoldSelections
from jaxfs.analysis.judging import Judge
from jaxfs.analysis.outer_folds import OuterFolds, check_r2, find_blocks, outer_folds, scorable_folds
from jaxfs.analysis.paths import Path
from jaxfs.analysis.refits import Refits
from jaxfs.analysis.uncertainty import PAIRED, Uncertainty
from jaxfs.data.chronology import order_in_time
from jaxfs.data.dataset import Dataset
from jaxfs.data.screening import Screening, screen
from jaxfs.data.splits import Fold
from jaxfs.engine.checkpoint import Checkpoint
from jaxfs.engine.labels import labels_of
from jaxfs.engine.provenance import digest, fingerprint
from jaxfs.estimators.selector import FeatureSelector
from jaxfs.evaluators.base import Task
from jaxfs.evaluators.sklearn_model import has_own_scale
from jaxfs.evaluators.sklearn_pipelines import steps_of
from jaxfs.metrics.base import FoldTargets, ProportionMetric
from jaxfs.metrics.registry import find_metric, resolve_scoring
from jaxfs.selection.columns import kept_columns, recorded_columns
from jaxfs.selection.constraints import Constraints
from jaxfs.selection.options import selector_as_begun, settings_of
from jaxfs.selection.seeds import resolve_seed

_MARGIN = 0.02  # A subset that loses less than this, of a score that is about 1 in size, is no worse.


class _Record(NamedTuple):
    """What one selector did in the outer folds.

    Attributes:
        scores: For each fold, what each judge's ``score_fold`` returned.
        merits: Each judge's score within training rows.
    """

    masks: Bool[np.ndarray, "folds features"]
    paths: list[Path]
    scores: list[list[dict[str, Any]]]
    merits: list[float]
    seconds: float
    notices: list[str]
    checkpoint: Checkpoint


@dataclass(frozen=True)
class Study:
    """Everything that the selectors under assessment share.

    Attributes:
        times: Each row's rank in time, if the user gave times.
        fingerprints: Those of the table, with its groups and weights and without them.
        on_test: Whether the held-out rows are a second table. Only the judges have those.
    """

    task: Task
    screening: Screening
    folds: OuterFolds
    baseline: Baseline
    times: Int[np.ndarray, " rows"] | None
    judges: list[Judge]
    seed: int
    notices: list[str]
    fingerprints: tuple[str, ...]
    on_test: bool

    @classmethod
    def of(
        cls,
        selectors: list[Any],
        dataset: Dataset,
        cv: Any,
        models: list[FinalModel],
        scoring: Any,
        time: Any,
        random_state: Any,
        keep: Any,
        checkpoint: Checkpoint,
        cohort: Cohort | None = None,
    ) -> Self:
        """Screen the table and make the folds. Refuse a checkpoint that was made with other data or options.

        With a ``cohort`` there is one fold, which trains on the table and predicts the cohort.
        """
        models = as_begun(models, checkpoint.fact("model"))
        fingerprints = [fingerprint(dataset)]
        if dataset.groups is not None or (dataset.weights != 1).any():
            fingerprints.append(fingerprint(replace(dataset, groups=None, weights=np.ones(dataset.n_rows))))
        if checkpoint.verifies:
            settings = {
                str(index): _settings(selector_as_begun(selector, checkpoint))
                for index, selector in enumerate(selectors)
            }
            checkpoint.verify_table(
                dataset,
                fingerprints[0],
                model=recorded(models),
                scoring=scoring,
                selector=settings,
                keep=keep,
            )
        seed, (screening, columns) = resolve_seed(random_state, checkpoint), _screen(selectors, dataset, keep)
        if checkpoint.verifies:
            own = [each for each in selectors if isinstance(each, FeatureSelector)]
            checkpoint.verify(columns=[recorded_columns(each, each.search, dataset.columns) for each in own])
        dataset = screening.apply(dataset)
        times = None if time is None else order_in_time(time, dataset.n_rows)
        blocks, copy_notices = find_blocks(dataset, columns)
        # The rows of a group, or the copies of a row, count as one observation.
        judged = replace(dataset, related=blocks)
        if cohort is None:
            folds, fold_notices = outer_folds(cv, dataset, blocks, times, seed)
        else:
            (judged, fold_notices), copy_notices = cohort.after(judged, columns), []
            rows = np.flatnonzero(judged.weights)
            folds = OuterFolds([Fold(rows[rows < dataset.n_rows], rows[rows >= dataset.n_rows])], rows)
        # Without a cohort there is no fact, so that older checkpoints resume. The folds then tell the two apart.
        if cohort is not None and checkpoint.verifies:
            checkpoint.verify(test=fingerprint(replace(judged, groups=judged.related)))
        if scoring == "auto" and isinstance(last_step := steps_of(selectors[0])[-1], FeatureSelector):
            scoring = last_step.scoring
        scoring = resolve_scoring(scoring, dataset)
        folds, unscored_notices = scorable_folds(judged, folds, scoring)
        checkpoint.verify(time=None if times is None else digest([times]))
        checkpoint.restart_if_outdated(screening.changes_rows or bool(screening.set_aside.any()))
        checkpoint.verify_folds(folds, may_be_outdated=dataset.groups is not None)
        notices = [*copy_notices, *screening.notices, *fold_notices, *unscored_notices, *checkpoint.notices()]
        n_threads = count_threads(getattr(selectors[0], "n_jobs", None))
        task = Task(dataset, (), scoring, n_threads)
        models, model_notices = for_task(models, task)
        baseline = Baseline(dataset, columns)
        notices += [*baseline.notices(), *_sampling_notices(models, dataset, folds), *model_notices]
        if task.scoring == "r2":
            notices += check_r2(judged, folds)
        judges = [Judge(model, replace(task, dataset=judged), baseline, seed, len(folds)) for model in models]
        on_test = cohort is not None
        return cls(
            task, screening, folds, baseline, times, judges, seed, notices, tuple(fingerprints), on_test
        )

    def assess(
        self, selectors: list[tuple[Any, Checkpoint]], n_random: int, refits: bool
    ) -> list[Assessment]:
        """Assess each selector, keeping its progress in its checkpoint. They all get the same headline model.

        Args:
            refits: Whether to keep a copy of the table, for ``curve`` and ``drop_losses``.
        """
        records = [self._run(selector, checkpoint, n_random) for selector, checkpoint in selectors]
        merits = np.max([each.merits for each in records], axis=0)
        headline = self.judges[merits.argmax()]
        assessments = [self._assessment(each, headline, n_random) for each in records]
        if not refits:
            return assessments
        detached = headline.detached()
        return [
            replace(each, refits=Refits(detached, self.folds, each.masks, record.paths, each.uncertainty))
            for each, record in zip(assessments, records, strict=True)
        ]

    def score(self, selector: Any, checkpoint: Checkpoint) -> float:
        """The ``score`` that ``assess`` would give this selector, without the work for its other figures."""
        masks = np.array(list(self._selections(selector, checkpoint)))
        return self.judges[np.argmax(self._merits(masks[0]))].mean_score(self.folds, masks)

    def _selections(self, selector: Any, checkpoint: Checkpoint) -> FoldSelections:
        selector = selector_as_begun(selector, checkpoint)
        return FoldSelections(
            selector, self.task.dataset, self.screening, self.folds.trains, self.times, self.seed, checkpoint
        )

    def _run(self, selector: Any, checkpoint: Checkpoint, n_random: int) -> _Record:
        """Select in each outer fold, and score the subset on that fold's queries by each final model."""
        checkpoint.verify(n_random=n_random)
        by_fold = self._selections(selector, checkpoint)
        selections = iter(by_fold)
        masks, scores, seconds = [], [], 0.0
        for index, fold in enumerate(self.folds):
            started = perf_counter()
            masks.append(mask := np.array(next(selections)))
            elapsed = checkpoint.part(f"seconds{index}").once(partial(float, perf_counter() - started))
            seconds += elapsed / len(self.folds)
            scores.append(
                checkpoint.part(f"judged{index}").once(partial(self._score_fold, index, fold, mask))
            )
        merits = checkpoint.part("merits").once(partial(self._merits, masks[0]))
        notices = list(by_fold.notices(self.notices))
        return _Record(np.array(masks), by_fold.paths, scores, merits, seconds, notices, checkpoint)

    def _score_fold(
        self, index: int, fold: Fold, mask: Bool[np.ndarray, " features"]
    ) -> list[dict[str, Any]]:
        return [judge.score_fold(index, fold, mask) for judge in self.judges]

    def _merits(self, mask: Bool[np.ndarray, " features"]) -> list[float]:
        """How well each final model does within the first fold's training rows, given that fold's subset."""
        if len(self.judges) == 1:
            return [0.0]
        return [judge.score_within(self.folds.trains[0], mask, self.times) for judge in self.judges]

    def _assessment(self, record: _Record, headline: Judge, n_random: int) -> Assessment:
        random = [
            record.checkpoint.part(f"random{index}").once(
                partial(headline.score_random, index, fold, mask.sum(), n_random)
            )
            for index, (fold, mask) in enumerate(zip(self.folds, record.masks, strict=True))
            if n_random
        ]
        by_model = [
            self._by_one_model(record, judge, scores, random if judge is headline else [])
            for judge, scores in zip(self.judges, zip(*record.scores, strict=True), strict=True)
        ]
        notices = dict.fromkeys(chain(self.notices, record.notices, *(each.notices for each in by_model)))
        first = by_model.pop([judge is headline for judge in self.judges].index(True))
        return replace(first, others=tuple(by_model), notices=tuple(notices))

    def _by_one_model(
        self, record: _Record, judge: Judge, scores: Sequence[dict[str, Any]], random: list[float]
    ) -> Assessment:
        dataset, name = self.task.dataset, judge.model.name
        folds = pd.DataFrame([each["scores"] for each in scores], columns=PAIRED).assign(
            random_score=random or np.nan,
            size=record.masks.sum(axis=1),
            train_rows=list(map(len, self.folds.trains)),
            query_rows=list(map(len, self.folds.queries)),
        )
        folds, failures = replace_failures(folds[[*SCORES, *folds.columns[-3:]]], name, dataset.target.task)
        means = folds[list(PAIRED)].mean()
        task = judge.held_out(self.folds)
        # A score in units of its own is measured against that of no features.
        unit = float(means[["score", "majority_score"]].abs().max() or 1) if has_own_scale(task) else 1.0
        uncertainty = Uncertainty(
            np.array([each["covariance"] for each in scores]),
            sum(each["freedom"] for each in scores),
            _effective_size(task),
            unit,
            # A test table scores the very model that was fitted, so the choice of training rows adds nothing.
            0.0 if self.on_test else folds["query_rows"].sum() / folds["train_rows"].sum(),
        )
        errors = dict(zip(PAIRED[:2], task.standard_errors(means.to_numpy()[:2]).tolist(), strict=True))
        return Assessment(
            folds.rename_axis("fold"),
            record.masks,
            record.seconds,
            errors,
            dataset.schema.names,
            str(task.scoring),
            name,
            self.seed,
            tuple(failures),
            labels_of(dataset.columns),
            dataset.target.task,
            uncertainty=uncertainty,
            margin=_MARGIN * unit,
            keeps_all=bool(record.masks[:, judge.columns].all()),
            fingerprints=self.fingerprints,
            on_test=self.on_test,
            n_rows=dataset.n_rows,
        )


def _effective_size(task: Task) -> float:
    """How many independent rows of equal weight the held-out rows are worth, for this metric."""
    truth = FoldTargets.of(task.dataset, task.validations[0])
    metric = find_metric(task.scoring)
    return metric.effective_size(truth) if isinstance(metric, ProportionMetric) else truth.effective_size


def _sampling_notices(models: list[FinalModel], dataset: Dataset, folds: OuterFolds) -> list[str]:
    n_rows = max(map(len, chain(folds.trains, folds.queries)))
    names_by_limit = defaultdict(list)
    for model in models:
        if (limit := model.max_rows(dataset)) < n_rows:
            names_by_limit[limit].append(model.name)
    return [
        f"{' and '.join(names)} {'is' if len(names) == 1 else 'are'} trained and scored on samples of up to "
        f"{limit:,} rows a fold."
        for limit, names in names_by_limit.items()
    ]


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
    labels = dataset.columns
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
