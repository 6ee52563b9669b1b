"""The recipe for a search or an evaluator that the user named: one stage, on all the screened rows."""

from dataclasses import replace

import numpy as np
from jaxtyping import Bool

from jaxfs.data.dataset import Dataset
from jaxfs.data.screening import Screening
from jaxfs.searches.space import Space
from jaxfs.selection.cleaning import made_constant
from jaxfs.selection.config import Config, Stages
from jaxfs.selection.measures import rank_usable
from jaxfs.selection.notices import NO_USABLE_COLUMN, copies_notice, with_notices
from jaxfs.selection.registry import make_evaluator
from jaxfs.selection.stage import Stage


def named_recipe(config: Config, dataset: Dataset, screening: Screening, seed: int) -> Stages:
    """Run the search over the columns that screening left."""
    search, set_aside = config.search, None
    if (space := _space_without(config, screening.set_aside)) is None:
        # The constraints need some of those columns, so they stay in the search but are made constant.
        space, set_aside = config.space, screening.set_aside
        dataset = made_constant(dataset, set_aside)
    task = replace(config.task(dataset, seed), workload=search.work(space).times(config.n_runs))
    usable = space.free | space.included
    ranking = None if search.measure is None else rank_usable(search.measure, dataset, usable, task.n_threads)
    stage = Stage(search, config.evaluator, space, task, ranking, set_aside=set_aside)
    if search.filter is not None:
        second = make_evaluator(search.filter)
        stage = replace(stage, filter=(second, config.task(dataset, seed, second)))

    result = yield stage

    notices = [copies_notice(screening.n_copies, dataset.n_rows)] if screening.n_copies else []
    if screening.set_aside.all():
        notices.append(NO_USABLE_COLUMN)
    return with_notices(result, notices, set_aside)


def _space_without(config: Config, columns: Bool[np.ndarray, " features"]) -> Space | None:
    """The space without these columns, or ``None`` if the options need some of them."""
    if not columns.any():
        return config.space
    try:
        config.search.check(space := config.constraints.space(np.flatnonzero(columns)))
    except ValueError:
        return None
    return space
