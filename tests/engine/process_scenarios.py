"""What each process of test_processes.py does, given its index. All scenarios run in one job, one after another."""

import json
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jax
import numpy as np
from sklearn.feature_selection import SelectKBest
from sklearn.model_selection import KFold

import jaxfs
from jaxfs.engine.result import to_document
from jaxfs.evaluators.base import Evaluator, Objective

rng = np.random.default_rng(0)
X = rng.normal(size=(60, 9))
y = X[:, 0] + X[:, 1] + rng.normal(size=60) / 2 > 0
MASKS = rng.random((1001, 9)) < 0.5  # Neither these masks nor their scores fit in one frame.


class Sines(Evaluator):
    """Scores that use all of a float64, with a hook that sees each batch."""

    hook = None

    def bind(self, task):
        return _Sines()


class _Sines(Objective):
    def score(self, masks, validation=0):
        Sines.hook and Sines.hook(masks)
        return np.array([np.sin(validation + np.sqrt(np.flatnonzero(mask) + 2).sum()) ** 2 for mask in masks])


def document(result):
    return json.loads(json.dumps(to_document(result) | {"seconds": 0}))


def fit(search="forward", evaluator=None, table=X, **options):
    selector = jaxfs.FeatureSelector(search, evaluator or Sines(), **{"random_state": 0} | options)
    return document(selector.fit(table, y).result_)


def assessed(selector, **options):
    report = jaxfs.assess(selector, X, y, cv=2, model="naive_bayes", n_random=2, **options)
    return [report.folds.to_numpy().tolist(), report.frequencies.tolist(), report.seed]


# These give the one-process outcome.


def genetic(index):
    return fit(jaxfs.CHC(population=10, trials=100), n_runs=2, cv=jaxfs.PerRun([2, 3]))


def hybrid(index):
    return fit("hybrid", "naive_bayes")


def stopped_by_a_callback(index):
    return fit(callbacks=lambda progress: progress.generation == 2 or index > 0)


def second_clock_racing(index):
    real = time.monotonic
    time.monotonic = lambda: real() * (1 + 1e9 * index)
    try:
        return fit(jaxfs.Forward(seconds=500))
    finally:
        time.monotonic = real


def subsets(index):
    return [jaxfs.score_subsets(X, y, MASKS[:count], Sines()).tolist() for count in (0, 1, len(MASKS))]


def nested_use(index):
    def use(masks):
        Sines.hook = None
        jaxfs.score_subsets(X, y, MASKS[: index + 1], Sines())

    Sines.hook = use
    return fit()


def assessment(index):
    return assessed(jaxfs.FeatureSelector("forward", Sines()))


def comparison(index):
    methods = {"ours": jaxfs.FeatureSelector("forward", Sines()), "other": SelectKBest(k=2)}
    return jaxfs.compare(methods, X, y, cv=2, model="naive_bayes")["score"].tolist()


def assessment_resumed(index):
    selector, calls = jaxfs.FeatureSelector("forward", Sines()), iter(range(1000))
    Sines.hook = lambda masks: next(calls)
    assessed(selector)
    n_calls, calls = next(calls), iter(range(1000))
    Sines.hook = lambda masks: index == 0 and 1 / (next(calls) - n_calls + 1)  # This fails in the last fold.
    assert outcome(lambda _: assessed(selector, checkpoint="assessment"), index)["error"]
    return assessed(selector, checkpoint="assessment")


ALIKE = [
    genetic,
    hybrid,
    stopped_by_a_callback,
    second_clock_racing,
    subsets,
    nested_use,
    assessment,
    comparison,
    assessment_resumed,
]

# These are refused, or fail, on both processes.


def other_data(index):
    fit(table=X + index)


def other_options(index):
    fit(jaxfs.Forward(trials=50 + index))


def other_seed(index):
    fit(random_state=index)


def other_folds(index):
    fit(cv=KFold(2, shuffle=True, random_state=np.random.RandomState(index)))


def other_masks(index):
    jaxfs.score_subsets(X, y, MASKS[index:], Sines())


def other_data_to_assess(index):
    jaxfs.assess(SelectKBest(k=2), X + index, y)


def other_call(index):
    subsets(index) if index else fit()


def bad_table_on_the_second(index):
    fit(table=X[index:])


def failure_on_the_second(index):
    Sines.hook = lambda masks: 1 / (1 - index)
    fit()


def unwritable_checkpoint(index):
    fit(checkpoint="absent/search")


FAILING = [
    other_data,
    other_options,
    other_seed,
    other_folds,
    other_masks,
    other_data_to_assess,
    other_call,
    bad_table_on_the_second,
    failure_on_the_second,
    unwritable_checkpoint,
]


def shares(index):
    sizes = []
    Sines.hook = lambda masks: sizes.append(len(masks))
    jaxfs.score_subsets(X, y, MASKS, Sines())
    return sizes


def unseeded(index):
    return fit(jaxfs.RandomSearch(trials=20), random_state=None)


def files(index):
    first, again = (
        jaxfs.FeatureSelector("forward", Sines(), checkpoint="search").fit(X, y) for _ in range(2)
    )
    first.result_.save("saved.json")
    return first.result_.seconds == again.result_.seconds, sorted(path.name for path in Path().iterdir())


def ctrl_c(index, pressed_on=(1,)):
    calls = iter(range(1000))
    # Where both get it, they do so in different batches.
    Sines.hook = lambda masks: (
        index in pressed_on and next(calls) == 1 + index and signal.raise_signal(signal.SIGINT)
    )
    selector = jaxfs.FeatureSelector(jaxfs.Backward(size=2), Sines(), random_state=0)
    try:
        selector.fit(X, y)
    except KeyboardInterrupt:
        return document(selector.result_), signal.getsignal(signal.SIGINT) is signal.default_int_handler


def ctrl_c_on_both(index):
    return ctrl_c(index, (0, 1))


def each_alone(index):
    with ThreadPoolExecutor(1) as pool:
        threaded = pool.submit(fit, max_features=1 + index).result()
    with jaxfs.this_process_only():
        return threaded, fit(max_features=1 + index)


def outcome(scenario, index):
    try:
        return json.loads(json.dumps(scenario(index)))
    except Exception as error:
        return {"error": f"{type(error).__name__}: {error}"}
    finally:
        Sines.hook = None


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job starts with Ctrl-C ignored.
    jax.distributed.initialize(cluster_detection_method="slurm")
    scenarios = *FAILING, *ALIKE, shares, unseeded, files, ctrl_c, ctrl_c_on_both, each_alone
    outcomes = {
        scenario.__name__: outcome(scenario, int(os.environ["SLURM_PROCID"])) for scenario in scenarios
    }
    Path("outcomes.json").write_text(json.dumps(outcomes))
