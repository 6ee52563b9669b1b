"""The one way to select features. ``fit``, ``assess``, ``compare`` and the command line all come here.

The file reads in the order that a table travels:

1. ``select`` is given an encoded table and a list of resamples. ``fit`` gives one, and ``assess`` gives one for
   each outer fold.
2. ``_select_on`` screens one resample, and follows the recipe, which ranks the features and asks for stages.
3. ``_run_stage`` binds the evaluator to its task, which places the work on the CPU or on an accelerator. The
   driver then passes the search's masks to the evaluator's kernel, and their scores back, until every run stops.

Everything that learns from the rows happens after step 1, so no resample can learn from rows outside it.
"""

from collections.abc import Generator, Iterator, Sequence
from dataclasses import replace
from itertools import chain, count

from jaxfs.data.dataset import Dataset
from jaxfs.data.screening import Screening
from jaxfs.engine.checkpoint import Checkpoint
from jaxfs.engine.driver import drive
from jaxfs.engine.labels import labels_of
from jaxfs.engine.progress import ProgressBar
from jaxfs.engine.result import Result, from_document, to_document
from jaxfs.engine.sharing import run_shared
from jaxfs.evaluators.base import Objective
from jaxfs.selection.batching import run_batch, suits_batching
from jaxfs.selection.config import Config
from jaxfs.selection.job import Job, Resample
from jaxfs.selection.notices import with_notices
from jaxfs.selection.running import Objectives, Runs
from jaxfs.selection.stage import Stage

# A selection yields each stage to run, and is sent that stage's result. Its last step is its own result.
_Step = tuple[Job, Stage] | Result
_Selection = Generator[_Step, Result, None]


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
    # Resamples that were begun one by one, perhaps on another device, go on so.
    may_batch = not any(resample.checkpoint.has_work for resample in resamples)
    selections = (_select_on(Job.of(config, dataset, each), screening) for each in resamples)
    started: Iterator[tuple[_Selection, _Step]] = ((selection, next(selection)) for selection in selections)
    if may_batch:
        started = _batch_first_stages(started, len(resamples), dataset, batch_checkpoint or Checkpoint())
    for selection, step in started:
        while not isinstance(step, Result):
            step = selection.send(_run_stage(*step))
        selection.close()
        yield replace(step, feature_labels=labels_of(dataset.frame))
        if step.interrupted:
            return


def _select_on(job: Job, found: Screening | None) -> _Selection:
    """Screen one resample and follow the recipe, unless the checkpoint has the result already."""
    config, checkpoint = job.config, job.checkpoint
    if (outcome := checkpoint.outcome) is not None:
        yield from_document(outcome)
        return
    if found is None or not config.screen:
        screening = config.screening(job.dataset)
    else:
        screening = replace(found.take(job.rows), set_aside=found.set_aside & config.space.free)

    recipe = config.recipe(config, screening.apply(job.dataset), screening, job.seed)
    stage = next(recipe)
    for index in count():
        result = yield job.for_stage(index, stage, screening), stage
        try:
            stage = recipe.send(result)
        except StopIteration as end:
            result = end.value
            break
        if result.interrupted:
            break

    result = with_notices(result, screening.notices)
    # Callbacks may have cut the search short, and would want to see it again.
    if checkpoint and not (config.callbacks or result.interrupted):
        checkpoint.finish(to_document(result))
    yield result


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
    started: Iterator[tuple[_Selection, _Step]],
    n_resamples: int,
    dataset: Dataset,
    checkpoint: Checkpoint,
) -> Iterator[tuple[_Selection, _Step]]:
    """Take every selection past its first stage in one batch, if that suits them. Otherwise start only one."""
    first = next(started)
    if isinstance(first[1], Result) or not suits_batching(*first[1], n_resamples):
        return chain([first], started)
    every = [first, *started]
    work = [step for _, step in every if not isinstance(step, Result)]
    if (results := run_batch(work, dataset, checkpoint)) is None:
        return iter(every)
    if any(result.interrupted for result in results):
        raise KeyboardInterrupt  # A batch resumes only whole, so none of its results may be stored.
    pairs = zip(every, results, strict=True)
    advanced = [(selection, selection.send(result)) for (selection, _), result in pairs]
    checkpoint.finish(True)  # This drops the batch's state.
    return iter(advanced)
