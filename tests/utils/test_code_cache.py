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

pytestmark = pytest.mark.slow

CALLER = """
from jaxfs._utils.jit import compiled
from jaxfs.data.callee import step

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
EDITED_CALLEE = CALLEE.replace("+ 1", "+ 2")
PROGRAM = """
from numba.core.event import install_recorder
import jaxfs._utils.jit
{meanwhile}
from jaxfs.evaluators.caller import advance
with install_recorder("numba:compile") as compilations:
    print(advance({number}), "compiled" if compilations.buffer else "loaded")
"""


@pytest.fixture
def package(tmp_path):
    folder = tmp_path / "jaxfs"
    for name in "_utils", "data", "evaluators":
        (folder / name).mkdir(parents=True)
    (folder / "__init__.py").touch()
    for name in "_utils/files.py", "_utils/jit.py", "_utils/code_cache.py":
        shutil.copy(Path(jaxfs.__file__).parent / name, folder / name)
    (folder / "evaluators/caller.py").write_text(CALLER)
    (folder / "data/callee.py").write_text(CALLEE)
    return folder


@pytest.fixture
def cache(package):
    return package / "evaluators/__pycache__"


@pytest.fixture
def run(package):
    def run(meanwhile="", number=10):
        environment = {name: value for name, value in os.environ.items() if "CACHE" not in name}
        environment["HOME"] = str(package / "__init__.py")  # No folder can be made inside a file.
        command = [sys.executable, "-B", "-c", PROGRAM.format(meanwhile=meanwhile, number=number)]
        done = subprocess.run(command, cwd=package.parent, env=environment, capture_output=True, text=True)
        assert not done.stderr
        return done.stdout.strip()

    return run


def test_an_edit_to_a_callee_in_another_package_replaces_the_code(package, cache, run):
    assert run() == "11 compiled"
    old_files = set(cache.iterdir())
    (package / "data/callee.py").write_text(EDITED_CALLEE)
    assert [run(), run()] == ["12 compiled", "12 loaded"]
    new_files = set(cache.iterdir())
    assert len(new_files) == len(old_files)
    assert not new_files & old_files


def test_a_new_signature_joins_those_in_the_cache(run):
    assert [run(), run(number=0.5), run()] == ["11 compiled", "1.5 compiled", "11 loaded"]


def test_a_process_that_outlives_an_edit_leaves_the_cache_alone(cache, run):
    run()
    before = {path: path.read_bytes() for path in cache.iterdir()}
    assert run(f"open('jaxfs/data/callee.py', 'w').write({EDITED_CALLEE!r})") == "12 compiled"
    assert {path: path.read_bytes() for path in cache.iterdir()} == before


def test_a_damaged_file_is_compiled_again_and_repaired(cache, run):
    def truncate(content):
        return content[: len(content) // 2]

    def corrupt(content):
        return truncate(content) + b"\xff" * 8 + content[len(content) // 2 + 8 :]

    run()
    for suffix, damage in ("nbc", truncate), ("nbc", corrupt), ("nbi", truncate), ("nbsum", corrupt):
        (path,) = cache.glob(f"*.{suffix}")
        path.write_bytes(damage(path.read_bytes()))
        assert run() == "11 compiled"
    assert run() == "11 loaded"


def test_code_runs_with_nowhere_to_keep_it(cache, run):
    cache.touch()
    assert run() == "11 compiled"


@pytest.mark.skipif(sys.platform == "win32", reason="limits the size of files")
def test_code_runs_when_the_disk_fills_up(run):
    limit_files = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))"
    assert [run(limit_files), run(), run()] == ["11 compiled", "11 compiled", "11 loaded"]
