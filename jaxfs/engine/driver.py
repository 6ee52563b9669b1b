"""The one loop that runs any search: history, progress, callbacks and Ctrl-C."""

import time
from collections.abc import Sequence

import numpy as np

from jaxfs.engine.progress import Callback, Progress, ProgressBar
from jaxfs.engine.stepper import Stepper, Trace
from jaxfs.searches.base import Standing, Stop

_SECONDS_PER_CALL = 0.1  # long enough to hide a call's overhead, short enough for the bar and Ctrl-C
_MAX_STEPS = 4096


def drive(
    stepper: Stepper, callbacks: Sequence[Callback], bar: ProgressBar, unit: float = 1.0
) -> tuple[Standing, Trace]:
    """Advance until every run has stopped. The bar and the callbacks see each score multiplied by ``unit``.

    Ctrl-C ends the runs as ``Stop.INTERRUPTED``, and the caller must raise it again once it has stored the
    result. Before the first generation there is nothing to keep, and it passes through.
    """
    standing, traces, max_steps, reason = None, [], 1, Stop.RUNNING
    try:
        while True:
            started = time.perf_counter()
            standing, trace = stepper.advance(max_steps)
            traces.append(trace)
            # Callbacks see every generation, so that where one stops a search does not depend on the clock.
            if not callbacks:
                quick = time.perf_counter() - started < _SECONDS_PER_CALL / 2
                max_steps = min(4 * max_steps, _MAX_STEPS) if quick else max_steps
            bar.update(standing, unit)
            shares = stepper.shares() if callbacks else None
            if any([callback(Progress.of(standing, shares, unit)) for callback in callbacks]):  # noqa: C419 - call them all
                reason = Stop.CALLBACK
                break
            if np.all(standing.stop):
                break
    except KeyboardInterrupt:
        if standing is None or not traces or np.all(standing.stop) or not np.any(standing.mask, axis=1).all():
            raise
        reason = Stop.INTERRUPTED
    finally:
        bar.close()
    stop = np.where(np.equal(standing.stop, Stop.RUNNING), reason, standing.stop)
    return standing._replace(stop=stop), Trace(*map(np.concatenate, zip(*traces, strict=True)))
