"""Times one library job in this process, and prints its figures as JSON.

python -m experiments.benchmarks.breadth.worker NAME SEED [--first-call]
"""

import argparse
import importlib
import json
import time
import warnings
from functools import partial
from typing import Any

import numpy as np
from joblib.externals.loky import get_reusable_executor
from numba.core.event import install_recorder
from threadpoolctl import threadpool_limits

from experiments.benchmarks.breadth import loops
from experiments.benchmarks.breadth.calls import Masks, Subsets
from experiments.benchmarks.breadth.jobs import JOBS, Job
from experiments.benchmarks.breadth.packages import Package
from experiments.benchmarks.breadth.tables import KINDS, Arrays, generate
from experiments.benchmarks.timing import Timing, seconds_of, warm_seconds
from jaxfs._utils.threads import count_threads

_ENOUGH_SECONDS = 0.5
_LONG_SECONDS = 3  # A peer that takes longer on one core would be no faster in a second call.
_LOOP_SECONDS = 0.6
_IMPORTS = "jaxfs.analysis.nested", "jaxfs.estimators.score_features"


def time_job(job: Job, seed: int, first_call_only: bool = False) -> dict[str, Any]:
    """The job's figures. If Numba had to compile, only the first call is timed."""
    X, y = generate(KINDS[job.table], seed)
    if job.same_model:
        X = Arrays.of(X, y).X  # The model then has the same work on both sides.
    call = partial(job.ours, X, y)
    with install_recorder("numba:compile") as compiles:
        cold = seconds_of(call)
    if first_call_only and compiles.buffer:
        return {"first_ever": cold}
    ours = Timing(cold, warm_seconds(call, _ENOUGH_SECONDS))
    if job.same_model:
        get_reusable_executor().shutdown()  # The peer must start its own workers, as we did.
    theirs, scaled = time_peer(job, X, y)
    return {"ours": ours, "theirs": theirs, "scaled": scaled}


def time_peer(job: Job, X: Any, y: Any) -> tuple[Timing, bool]:
    """The peer's seconds for the whole job, and whether they were scaled up from a share of it."""
    arrays, peer = Arrays.of(X, y), job.peer
    if peer is None:
        times, scaled = zip(
            *(_time_loop(arrays, *each) for each in job.ours.subsets(X, y).items()), strict=True
        )
        return Timing(sum(times), sum(times)), any(scaled)
    importlib.import_module(peer.needs)
    masks = job.ours.subsets(X, y).values() if isinstance(job.ours, Subsets) else ()
    timing, outcome = _time_package(peer, arrays, *masks)
    share = (
        peer.share
        if peer.n_scored is None
        else peer.n_scored(outcome) / len(*job.ours.subsets(X, y).values())
    )
    # What only the first call pays, such as starting workers, does not grow with the job.
    return Timing(timing.cold - timing.warm + timing.warm / share, timing.warm / share), share != 1


def _time_package(peer: Package, arrays: Arrays, *masks: Masks) -> tuple[Timing, Any]:
    """The fastest first call and the fastest of all calls, over the peer's settings of ``n_jobs``."""
    firsts, laters, outcomes = [], [], []
    for n_jobs in peer.n_jobs:

        def call(n_jobs: int = n_jobs) -> None:
            outcomes.append(peer.run(arrays, n_jobs, *masks))

        firsts.append(seconds_of(call))
        if (
            n_jobs != 1
            or (len(peer.n_jobs) == 1 and firsts[-1] < _LONG_SECONDS)
            or firsts[-1] < _ENOUGH_SECONDS
        ):
            laters.append(warm_seconds(call, _ENOUGH_SECONDS / 2))
    return Timing(min(firsts), min(firsts + laters)), outcomes[0]


def _time_loop(arrays: Arrays, evaluator: str, masks: Masks) -> tuple[float, bool]:
    """Scores subsets in random order on one core, and credits the loop with perfect use of the others."""
    started = time.perf_counter()
    score = loops.scorer(evaluator, arrays)
    preparing = time.perf_counter() - started
    order, n_scored = np.random.default_rng(0).permutation(len(masks)), 0
    with threadpool_limits(1):
        started = time.perf_counter()
        while n_scored < len(masks) and time.perf_counter() - started < _LOOP_SECONDS:
            score(masks[order[n_scored]])
            n_scored += 1
        scoring = (time.perf_counter() - started) * len(masks) / n_scored
    return preparing + scoring / min(count_threads(None), len(masks)), n_scored < len(masks)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=JOBS, metavar="NAME")
    parser.add_argument("seed", type=int)
    parser.add_argument(
        "--first-call", action="store_true", help="stop after the first call if Numba had to compile"
    )
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    for module in _IMPORTS:
        importlib.import_module(module)
    threadpool_limits(count_threads(None))
    print(json.dumps(time_job(JOBS[options.name], options.seed, options.first_call)))


if __name__ == "__main__":
    main()
