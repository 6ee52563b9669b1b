"""Numba's code is reused from disk, but never once it is stale or damaged.

Each case works on a small copy of the package, in new processes.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import jaxfs

CALLER = """
from jaxfs.kernels.inner.callee import step
from jaxfs._utils.jit import compiled

@compiled
def advance(number):
    return step(number)
"""
CALLEE = """
from jaxfs._utils.jit import loop

@loop
def step(number):
    return number + 1
"""
PROGRAM = """
from jaxfs.kernels.caller import advance
{meanwhile}
print(advance(10), "loaded" if advance.stats.cache_hits else "compiled")
"""


@pytest.fixture
def kernels(tmp_path):
    folder = tmp_path / "jaxfs/kernels"
    (folder / "inner").mkdir(parents=True)
    (folder.parent / "__init__.py").touch()
    for name in ("files.py", "kernels/jit.py", "kernels/code_cache.py"):
        shutil.copy(Path(jaxfs.__file__).parent / name, folder.parent / name)
    (folder / "caller.py").write_text(CALLER)
    (folder / "inner/callee.py").write_text(CALLEE)
    return folder


@pytest.fixture
def run(kernels, tmp_path):
    def run(meanwhile=""):
        environment = {name: value for name, value in os.environ.items() if "CACHE" not in name}
        environment["HOME"] = str(kernels / "caller.py")  # no folder can be made in a file
        command = [sys.executable, "-B", "-c", PROGRAM.format(meanwhile=meanwhile)]
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert not done.stderr
        return done.stdout.strip()

    return run


def test_an_edit_to_a_callee_in_another_file_replaces_the_code(kernels, run):
    assert run() == "11 compiled"
    (kernels / "inner/callee.py").write_text(CALLEE.replace("+ 1", "+ 2"))
    assert [run(), run()] == ["12 compiled", "12 loaded"]
    assert len(list(kernels.glob("__pycache__/*"))) == 1


def test_a_process_that_outlives_an_edit_leaves_the_cache_alone(kernels, run):
    assert run("open('jaxfs/kernels/inner/callee.py', 'a').write('# edited')") == "11 compiled"
    assert not list(kernels.glob("__pycache__/*"))


def test_a_damaged_entry_is_compiled_again_and_repaired(kernels, run):
    run()
    (entry,) = kernels.glob("__pycache__/*")
    whole = entry.read_bytes()
    middle = len(whole) // 2
    for damaged in (whole[:middle], whole[:middle] + bytes(8) + whole[middle + 8 :]):
        entry.write_bytes(damaged)
        assert run() == "11 compiled"
    assert run() == "11 loaded"


def test_code_runs_with_nowhere_to_keep_it(kernels, run):
    (kernels / "__pycache__").touch()
    assert run() == "11 compiled"
