"""Measures how the default's subsets hold up on unseen rows, beside other selectors'.

python -m experiments.quality [PART ...]
"""

import argparse

from experiments.quality import large, tables
from experiments.quality.madelon import madelon
from experiments.quality.splits import HELD_OUT, TUNING
from jaxfs._utils.options import check_choice


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help="tables, madelon, rare or limits (default: all)")
    parser.add_argument(
        "--sets", nargs="+", default=TUNING + HELD_OUT, choices=TUNING + HELD_OUT, metavar="NAME"
    )
    parser.add_argument("--splits", type=int, default=10)
    parser.add_argument("--peer-splits", type=int, default=2, help="splits for the slow peers; 0 skips them")
    parser.add_argument("--jobs", type=int, default=2, help="splits to measure at once")
    options = parser.parse_args()
    parts = {
        "limits": large.limits,  # This runs first, because a child process inherits its parent's peak memory.
        "tables": lambda: tables.report(
            tables.measure(options.sets, options.splits, options.peer_splits, options.jobs)
        ),
        "madelon": madelon,
        "rare": large.rare_class,
    }
    for part in options.parts:
        check_choice("part", part, parts)
    for part in options.parts or parts:
        print(*parts[part](), sep="\n", end="\n\n", flush=True)


if __name__ == "__main__":
    main()
