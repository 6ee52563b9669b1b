"""``FeatureSelector(model=m)`` beside RFECV around the same model, which also judges both."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import product

import numpy as np
from joblib import Parallel, delayed
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

from experiments.quality.methods import default, rfecv
from experiments.quality.records import one_quiet_thread, timed
from experiments.quality.splits import Split
from experiments.quality.tables import markdown_header, markdown_row

MODELS = "lightgbm", "forest"
_N_TREES = 100


def own_model(models: Sequence[str], tables: Sequence[str], n_splits: int, n_jobs: int) -> Iterator[str]:
    yield "Each cell: the model's held-out points / percent of the features kept / CPU seconds."
    for model in models:
        yield ""
        yield from markdown_header(model, "all features", "jaxfs", "RFECV")
        jobs = (delayed(_measure)(model, table, seed) for table, seed in product(tables, range(n_splits)))
        results, means = Parallel(n_jobs, return_as="generator")(jobs), []
        for table in tables:
            means.append(np.mean([next(results) for _ in range(n_splits)], axis=0))
            yield _row(table, means[-1])
        yield _row("**mean**", np.mean(means, axis=0))
        next(results, None)  # joblib warns of a generator that is not run to its end.


def _measure(name: str, table: str, seed: int) -> list[float]:
    split = Split.draw(table, seed)
    model = split.booster()
    if name == "forest":
        forest = RandomForestClassifier if split.has_classes else RandomForestRegressor
        split, model = split.as_numeric(), forest(_N_TREES, random_state=0)
    with one_quiet_thread():
        figures = [split.trees(model, np.ones(split.n_features, bool))]
        for method in default, rfecv:
            mask, seconds = timed(partial(method, model=model), split, seed)
            figures += [split.trees(model, mask), 100 * mask.mean(), seconds]
    return figures


def _row(title: str, figures: np.ndarray) -> str:
    cells = (
        f"{score:.2f} / {kept:.0f} / {seconds:.1f}" for score, kept, seconds in figures[1:].reshape(2, 3)
    )
    return markdown_row(title, f"{figures[0]:.2f}", *cells)
