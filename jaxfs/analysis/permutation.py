"""The permutation test: the held-out score that the same procedure gets when the target has no link to the features."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from jaxfs.analysis.assessment import Assessment
from jaxfs.analysis.shuffling import Shuffler
from jaxfs.analysis.study import Study
from jaxfs.data.dataset import Dataset
from jaxfs.engine.checkpoint import Checkpoint
from jaxfs.engine.progress import counting

FIXED_FOLDS = (
    "The folds that you listed are the same for every permutation. If they were stratified by the target, the "
    "p-value is too small: give a fold count or a splitter instead."
)


def with_permutations(
    assessment: Assessment,
    study: Study,
    selector: Any,
    dataset: Dataset,
    set_up: Callable[[Dataset, Checkpoint], Study],
    n_permutations: int,
    checkpoint: Checkpoint,
) -> Assessment:
    """Add the scores of permuted targets to the assessment that this study gave.

    Args:
        dataset: The table as it was before screening.
        set_up: Screens a table and makes its folds, with the options that ``study`` was made with. Folds that
            were stratified on the true target would handicap a permuted one, and so make the p-value too small.
    """
    headline = next(judge for judge in study.judges if judge.model.name == assessment.model)
    judged = headline.task.dataset
    if study.on_test:
        # Nothing was learnt from the test rows, so only their scoring is repeated. They have no times of their own.
        rows, times = study.folds.queries[0], None if study.times is None else np.arange(judged.n_rows)
    else:
        rows, times = np.flatnonzero(judged.weights), study.times
    shuffler = Shuffler.of(judged, headline.columns, rows, times)

    def score(index: int, part: Checkpoint) -> float | str:
        """One permutation's score, or else why it has none."""
        permuted = shuffler.permute(judged if study.on_test else dataset, study.seed, index)
        try:
            if study.on_test:
                judge = replace(headline, task=replace(headline.task, dataset=permuted))
                return judge.mean_score(study.folds, assessment.masks)
            return set_up(permuted, part).score(selector, part)
        except ValueError as error:
            return str(error)

    outcomes = []
    with counting(getattr(selector, "progress", None), n_permutations, "permutations") as count:
        for index in range(n_permutations):
            part = checkpoint.part(f"permutation{index}")
            outcomes.append(part.once(partial(score, index, part.part("run"))))
            count()
    notices = []
    if errors := [each for each in outcomes if isinstance(each, str)]:
        notices.append(
            f"{len(errors):,} of {n_permutations:,} permutations could not be assessed, and count as scoring as well "
            f"as the true target, which raises the p-value. The first said: {errors[0]}"
        )
    target = "the test table's target" if study.on_test else "the target"
    return replace(
        assessment,
        permuted_scores=tuple(math.nan if isinstance(each, str) else each for each in outcomes),
        permuted=f"{target} {shuffler.description}",
        notices=(*assessment.notices, *notices),
    )
