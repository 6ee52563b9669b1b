"""The package's docstring is the map of its files."""

import re
from pathlib import Path

from jaxfs.evaluators import neighbours


def test_the_docstring_names_every_file_once_and_no_other():
    files = [path.name for path in Path(neighbours.__file__).parent.glob("[a-z]*.py")]
    assert sorted(re.findall(r"``(\w+\.py)``", neighbours.__doc__)) == sorted(files)
