"""The one loop that runs any search: history, progress, callbacks and Ctrl-C."""

import time
from collections.abc import Sequence

import numpy as np

from jaxfs.engine.progress import Callback, Progress, ProgressBar
from jaxfs.engine.stepper import Stepper, Trace
from jaxfs.searches.base import Standing, Stop

# This is long enough to hide a call's overhead, and short enough for the progress bar and Ctrl-C to respond.
_SECONDS_PER_CALL = 0.1
_MAX_STEPS = 4096


def drive(
    stepper: Stepper, callbacks: Sequence[Callback], bar: ProgressBar, unit: float = 1.0
) -> tuple[Standing, Trace]:
    """Advance until every run has stopped, and return their last status and their history.

    Ctrl-C ends the runs as ``Stop.INTERRUPTED``, and the caller must raise ``KeyboardInterrupt`` again once it
    has stored the result. Until every run has a subset there is no result, so the exception is not caught.

    Args:
        unit: What scores are multiplied by before the progress bar and the callbacks see them.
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
            # Every callback is called, even after one has asked to stop.
            wants_stop = [callback(Progress.of(standing, shares, unit)) for callback in callbacks]
            if any(wants_stop):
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
