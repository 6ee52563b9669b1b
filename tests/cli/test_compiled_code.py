"""The command line's cache of JAX's code."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from jaxfs.cli.compiled_code import keep_compiled_code
from jaxfs.cli.main import main

# The info command's work is replaced by the least that makes JAX compile.
PROGRAM = """
import sys
from jaxfs.cli import info, main

def compile_something(options):
    import jax
    print(jax.jit(lambda number: 2 * number)(21))

info._info = compile_something
sys.argv[1:] = ["info"]
main.main()
"""


def run(cache_home):
    environment = {name: value for name, value in os.environ.items() if "CACHE" not in name}
    environment |= {"XDG_CACHE_HOME": str(cache_home), "JAX_PLATFORMS": "cpu"}
    command, root = [sys.executable, "-c", PROGRAM], Path(__file__).parents[2]
    done = subprocess.run(command, cwd=root, env=environment, capture_output=True, text=True)
    return done.stdout, done.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="moves the cache by XDG_CACHE_HOME")
@pytest.mark.slow
def test_a_damaged_or_unwritable_cache_costs_only_a_compilation(tmp_path):
    folder = tmp_path / "jaxfs/compiled/jax"
    assert run(tmp_path) == ("42\n", "")
    (entry,) = folder.glob("*-cache")
    entry.write_bytes(b"damaged")
    assert run(tmp_path) == ("42\n", "")
    assert entry.read_bytes() != b"damaged"

    folder.rename(tmp_path / "elsewhere")
    folder.touch()
    assert run(tmp_path) == ("42\n", "")


def test_a_command_called_from_python_leaves_the_environment_alone():
    before = {name: value for name, value in os.environ.items() if "CACHE" in name}
    assert main(["info"]) == 0
    assert {name: value for name, value in os.environ.items() if "CACHE" in name} == before


def test_a_user_with_no_home_folder_has_no_cache(monkeypatch):
    def find_no_home(_):
        raise RuntimeError("Could not determine home directory.")

    monkeypatch.setattr("platformdirs.user_cache_path", find_no_home)
    assert keep_compiled_code() is None
