"""Stores what a release makes of ``DETAILED_JOBS``. Run it once, in a checkout of that release.

Usage: python PATH/TO/tests/released/write_details.py FOLDER
"""

import contextlib
import json
import sys
from pathlib import Path
from unittest.mock import patch

import jobs
from write import ctrl_c_at

from jaxfs.engine.progress import ProgressBar

if __name__ == "__main__":
    folder, answers = Path(sys.argv[1]), {}
    folder.mkdir()
    for name, (job, call) in jobs.DETAILED_JOBS.items():
        answers[name] = job(folder / f"{name}.finished")[0]
        # A callback would stop the outer folds from running as one batch.
        with (
            patch.object(ProgressBar, "update", staticmethod(ctrl_c_at(call))),
            contextlib.suppress(KeyboardInterrupt),
        ):
            job(folder / f"{name}.unfinished")
            raise RuntimeError(f"{name} ended before Ctrl-C.")
    (folder / "answers.json").write_text(json.dumps(answers) + "\n")
