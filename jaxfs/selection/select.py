"""The one way to select features. ``fit``, ``assess``, ``compare`` and the command line all come here.

The file reads in the order that a table travels:

1. ``select`` is given a table that ``Dataset.of`` has encoded, and a list of resamples. ``fit`` gives one
   resample, and ``assess`` gives one for each outer fold.
2. A ``_Selection`` screens one resample and starts the recipe, which ranks the features and asks for a stage.
   Of a large sparse table, the recipe gets only a dense ``Shortlist``.
3. ``select`` hands that stage to ``_run_stage``. It binds the evaluator to its task, on the CPU or on an
   accelerator. The driver then passes the search's masks to the evaluator's kernel, and their scores back.
4. The stage's result goes back to the recipe, which asks for another stage or returns the final result.

Everything that learns from the rows happens after step 1, so no resample can learn from rows outside it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, count

from jaxfs.data.dataset import Dataset
from jaxfs.data.screening import Screening
from jaxfs.data.sparse_dataset import SparseDataset
from jaxfs.engine.checkpoint import Checkpoint
from jaxfs.engine.driver import drive
from jaxfs.engine.labels import labels_of
from jaxfs.engine.progress import ProgressBar
from jaxfs.engine.provenance import digest
from jaxfs.engine.result import Result, from_document, to_document
from jaxfs.engine.sharing import run_shared
from jaxfs.evaluators.base import Objective
from jaxfs.selection.batching import run_batch, suits_batching
from jaxfs.selection.config import Config
from jaxfs.selection.job import Job, Resample
from jaxfs.selection.notices import with_notices
from jaxfs.selection.running import Objectives, Runs
from jaxfs.selection.shortlist import Shortlist
from jaxfs.selection.stage import Stage


def select(
    config: Config,
    dataset: Dataset,
    resamples: Sequence[Resample],
    screening: Screening | None = None,
    batch_checkpoint: Checkpoint | None = None,
) -> Iterator[Result]:
    """Select features on each resample, and yield the results in order.

    Resamples are taken one at a time, as their results are asked for, unless they run as one batch. After
    Ctrl-C the last result is marked ``interrupted``, and the caller must raise ``KeyboardInterrupt`` again.

    Args:
        screening: What screening found in the whole table, if the caller had to know that to split it.
            Otherwise each resample is screened here.
        batch_checkpoint: Where resamples that run as one batch keep their shared state.
    """
    selections: Iterator[_Selection] = (
        _Selection(Job.of(config, dataset, each), screening) for each in resamples
    )
    # Resamples that were begun one by one, perhaps on another device, continue one by one.
    is_begun = any(resample.checkpoint.has_work for resample in resamples)
    if not (is_begun or isinstance(dataset, SparseDataset)):
        selections = _batch_first_stages(
            selections, len(resamples), dataset, batch_checkpoint or Checkpoint()
        )
    # ``map`` lets go of each selection's table before the next one is made.
    for result in map(_Selection.run, selections):
        yield replace(result, feature_labels=labels_of(dataset.columns))
        if result.interrupted:
            return


class _Selection:
    """One resample's progress through its recipe.

    Attributes:
        next_stage: The stage that the recipe is waiting for, and the job to run it as.
        result: The final result, or ``None`` until the recipe has ended.
    """

    next_stage: tuple[Job, Stage]
    result: Result | None = None
    _shortlist: Shortlist | None = None

    def __init__(self, job: Job, found: Screening | None) -> None:
        self._job, config = job, job.config
        if (outcome := job.checkpoint.outcome) is not None:
            self.result = from_document(outcome)
            return
        if found is None or not config.screen:
            self._screening = config.screening(job.dataset)
        else:
            self._screening = replace(found.take(job.rows), set_aside=found.set_aside & config.space.free)
        if isinstance(job.dataset, SparseDataset):
            self._job = job = self._narrow(job, Shortlist.of(config, job.dataset, self._screening))
        self._recipe = config.recipe(
            job.config, self._screening.apply(job.dataset), self._screening, job.seed
        )
        self._stage_numbers = count()
        self._wait_for(next(self._recipe))

    def run(self) -> Result:
        """Run the stages that are left, and return the final result."""
        while self.result is None:
            self.advance(_run_stage(*self.next_stage))
        return self.result

    def advance(self, result: Result) -> None:
        """Give the recipe the result of the stage that it asked for."""
        try:
            stage = self._recipe.send(result)
        except StopIteration as end:
            self._finish(end.value)
            return
        if result.interrupted:
            self._finish(result)
        else:
            self._wait_for(stage)

    def _narrow(self, job: Job, shortlist: Shortlist) -> Job:
        """The job on the shortlisted columns alone. Stored scores are valid only for the same shortlist."""
        job.checkpoint.verify(shortlist=digest([shortlist.features]))
        dataset = shortlist.narrow_table(self._screening)
        self._shortlist, self._screening = shortlist, shortlist.narrow_screening(self._screening)
        return replace(job, config=shortlist.narrow_config(), dataset=dataset)

    def _wait_for(self, stage: Stage) -> None:
        self.next_stage = self._job.for_stage(next(self._stage_numbers), stage, self._screening), stage

    def _finish(self, result: Result) -> None:
        result = result if self._shortlist is None else self._shortlist.widen(result)
        self.result, job = with_notices(result, self._screening.notices), self._job
        # A callback may have stopped the search early. So it is not stored as finished, and the next fit
        # replays it to the callbacks.
        if job.checkpoint and not (job.config.callbacks or result.interrupted):
            job.checkpoint.finish(to_document(self.result))


def _run_stage(job: Job, stage: Stage) -> Result:
    """Make all the runs of one search, until they stop or until Ctrl-C."""

    def run(searched: Objective, reported: Objective | None, second: Objective | None) -> Result:
        runs = Runs.of(job, stage, Objectives(searched, reported, second))
        stepper, bar = runs.stepper(), ProgressBar(job.config.progress, stage.search.trials)
        standing, trace = drive(stepper, job.config.callbacks, bar, runs.unit)
        return runs.result(stepper.finish(standing), trace, stepper.best_by_size())

    # Under ``jax.distributed`` the first process runs the search, and all of them score its masks.
    return run_shared(run, Objectives.bind(stage), to_document, from_document)


def _batch_first_stages(
    selections: Iterator[_Selection], n_resamples: int, dataset: Dataset, checkpoint: Checkpoint
) -> Iterator[_Selection]:
    """Run the first stages of all the selections as one batch, if they suit that. Otherwise start only the first."""
    first = next(selections)
    if not suits_batching(*first.next_stage, n_resamples):
        return chain([first], selections)
    started = [first, *selections]
    if results := run_batch([each.next_stage for each in started], dataset, checkpoint):
        if any(result.interrupted for result in results):
            raise KeyboardInterrupt  # A batch can only resume as a whole, so none of its results may be stored.
        for selection, result in zip(started, results, strict=True):
            selection.advance(result)
        checkpoint.finish(True)  # This drops the batch's state.
    return iter(started)
