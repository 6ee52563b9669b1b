"""Times jaxfs beside the best alternatives, called its peers, on whatever device JAX finds.

python -m experiments.benchmarks [SUITE ...]

These suites time a few methods closely, mostly on public data. experiments.benchmarks.breadth covers every method.
"""

import argparse
import importlib

from experiments.benchmarks.timing import Job, machine, measure
from experiments.peak_memory import peak_gigabytes
from jaxfs._utils.options import check_choice

SUITES = ("kernel", "votes", "fits", "wrappers", "linear", "boosting", "measures", "searches", "files")


def report(job: Job) -> str:
    ours = measure(job.ours)
    cells = [job.name, f"{ours.cold:.3g} s", _speed(job.n_ours, ours.warm), "", "", ""]
    if job.peer is not None:
        peer = measure(job.peer)
        ratio = (job.n_ours / ours.warm) / (job.n_peer / peer.warm)
        cells[3:] = job.peer_name, _speed(job.n_peer, peer.warm), f"{ratio:,.1f}x"
    return f"| {' | '.join(cells)} |"


def _speed(count: int, seconds: float) -> str:
    return f"{seconds:.3g} s" if count == 1 else f"{float(f'{count / seconds:.3g}'):,.0f}/s"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", default=SUITES, help=", ".join(SUITES))
    suites = parser.parse_args().suites
    for suite in suites:
        check_choice("suite", suite, SUITES)
    print(machine(), end="\n\n")
    print("| job | first call | warm | peer | peer, warm | speed-up |\n|---|--:|--:|---|--:|--:|")
    for suite in suites:
        for job in importlib.import_module(f"experiments.benchmarks.{suite}").jobs():
            print(report(job), flush=True)
    print(f"\nPeak host memory, peers included: {peak_gigabytes():.2f} GB")


if __name__ == "__main__":
    main()
