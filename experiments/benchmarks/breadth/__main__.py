"""Times every search, evaluator and ranking, assess and the commands, each beside a peer that does the same job.

A cold time is a new process's first call. It includes starting JAX's back end, JAX's compiling, loading Numba's
code from its disk cache, and starting workers. It leaves out imports, making the table and Numba's compiling. A warm
time is the median of up to five more calls. A command is timed as a whole process, with empty caches and then filled
ones, beside a script that reads the same CSV file.

Peers get plain arrays, which are imputed and scaled before the clock starts. A peer is tried on one core and on
all, and its better time counts. Where no package does a job, the peer is a plain loop over the distinct subsets that
our search scored. The loop is timed on one core, is credited with perfect use of the others, and is charged nothing
for searching or ranking. The plain NumPy peers use bins of equal width, where we search for cuts by the class.

On a GPU, compiling takes most of the time, so run several jobs --at-once, or name only some.
"""

import argparse
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec

from joblib import cpu_count

from experiments.benchmarks.breadth import report
from experiments.benchmarks.breadth.jobs import FAMILIES, Job
from experiments.benchmarks.breadth.processes import Row, run_job
from experiments.benchmarks.breadth.tables import KINDS
from experiments.benchmarks.timing import python

# OMP_NUM_THREADS is left out, since each of joblib's workers would use that many threads.
_THREAD_LIMITS = "LOKY_MAX_CPU_COUNT", "NUMBA_NUM_THREADS"
# A forced BLAS kernel would slow the peers, and a compilation cache would hide our compiling.
_UNFAIR = "OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "JAX_COMPILATION_CACHE_DIR"


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m experiments.benchmarks.breadth",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("names", nargs="*", metavar="TEXT", help=f"a family ({', '.join(FAMILIES)}), or part of a job's name")
    add("--seed", type=int, default=0, help="the seed of the generated tables")
    add(
        "--at-once",
        type=int,
        default=1,
        metavar="N",
        help="how many jobs to run together, dividing the cores",
    )
    add("--list", action="store_true", help="name the jobs, and time nothing")
    options = parser.parse_args()
    chosen = [
        (family, job)
        for family, jobs in FAMILIES.items()
        for job in jobs
        if not options.names or any(text == family or text in job.name for text in options.names)
    ]
    if not chosen:
        parser.error("no job matches; see --list")
    if not 1 <= options.at_once <= cpu_count():
        parser.error(f"--at-once must be from 1 to {cpu_count()}, the number of cores")
    if options.list:
        print(*(f"{family}: {job.name}" for family, job in chosen), sep="\n")
        return

    started = time.perf_counter()
    _share_machine(options.at_once)
    print(python("-c", "from experiments.benchmarks.timing import machine; print(machine())").strip(), end="")
    print(f", {options.at_once} at once, seed {options.seed}\n")
    print("Tables:", "; ".join(f"{name} {kind}" for name, kind in KINDS.items()))
    absent = {job.name: job.peer.needs for _, job in chosen if job.peer and not find_spec(job.peer.needs)}
    chosen = [(family, job) for family, job in chosen if job.name not in absent]
    rows = _run(chosen, options.seed, options.at_once)
    print(*report.findings(rows), sep="\n")
    for name, module in absent.items():
        print(f"\nSkipped, since {module} is not installed: {name}")
    print(f"\n{len(rows)} jobs in {time.perf_counter() - started:.0f} s")
    if len(rows) < len(chosen):
        sys.exit(f"{len(chosen) - len(rows)} failed")


def _run(chosen: list[tuple[str, Job]], seed: int, n_at_once: int) -> list[Row]:
    """Print each row as it comes. A job that fails costs only its own row."""
    rows, last_family, pool = [], None, ThreadPoolExecutor(n_at_once)
    try:
        for family, future in [(family, pool.submit(run_job, job, seed)) for family, job in chosen]:
            if family != last_family:
                print(report.heading(last_family := family))
            if (error := future.exception()) is not None:
                print(error, file=sys.stderr)
                continue
            rows.append(future.result())
            print(report.line(rows[-1]), flush=True)
    finally:
        pool.shutdown(cancel_futures=True)
    return rows


def _share_machine(n_at_once: int) -> None:
    """Divide the cores among the jobs, through environment variables that their processes inherit."""
    for name in _UNFAIR:
        os.environ.pop(name, None)
    os.environ.update(dict.fromkeys(_THREAD_LIMITS, str(cpu_count() // n_at_once)))
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"


if __name__ == "__main__":
    main()
