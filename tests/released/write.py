"""Stores what a release makes of the jobs. Run it once, in a checkout of that release, and never again.

Usage: python PATH/TO/tests/released/write.py FOLDER
"""

import contextlib
import io
import itertools
import json
import pickle
import re
import sys
import tempfile
from pathlib import Path

import jobs

import jaxfs


def ctrl_c_at(call):
    calls = itertools.count(1)

    def callback(_):
        if next(calls) == call:
            raise KeyboardInterrupt

    return callback


def write(folder):
    folder.mkdir()
    fitted, answers = jobs.SEARCHES | jobs.DEFAULTS, {}
    for name, selector in fitted.items():
        selector.fit(jobs.X, jobs.y).result_.save(folder / f"{name}.json")
    for name in jobs.CLASSIFIERS:
        fitted[name] = getattr(jaxfs, name)().fit(jobs.GRADED, jobs.y)
        answers[name] = fitted[name].predict_proba(jobs.GRADED[:10]).tolist()
    (folder / "fitted.pickle").write_bytes(pickle.dumps(fitted))

    for name, (job, call) in (jobs.SOUND_JOBS | jobs.FLAWED_JOBS).items():
        answers[f"job {name}"] = job(folder / f"{name}.finished")[0]
        with contextlib.suppress(KeyboardInterrupt):
            job(folder / f"{name}.unfinished", ctrl_c_at(call))
            raise RuntimeError(f"{name} ended before Ctrl-C.")
    with tempfile.TemporaryDirectory() as scratch, contextlib.redirect_stdout(io.StringIO()) as printed:
        jobs.select_command(Path(scratch), folder / "command.finished")
    answers["command"] = json.loads(printed.getvalue())
    (folder / "answers.json").write_text(json.dumps(answers) + "\n")

    pages = [Path("README.md"), *sorted(Path("docs").glob("*.md"))]
    examples = {page.name: re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL) for page in pages}
    (folder / "manual.json").write_text(
        json.dumps({name: each for name, each in examples.items() if each}, indent=1)
    )


if __name__ == "__main__":
    write(Path(sys.argv[1]))
