"""Loads public data sets by name, from the folder that ``JAXFS_DATA`` names or else by downloading them."""

import os
import warnings
from functools import partial
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import platformdirs
import pooch
from sklearn.datasets import fetch_openml

from jaxfs._utils.options import check_choice
from jaxfs.data.readers import read_labelled


class Download(NamedTuple):
    """A file to download, and the checksum that it must have."""

    url: str
    sha256: str


class OpenML(NamedTuple):
    """An OpenML data set, with the shape that confirms it is the expected version.

    Attributes:
        n_features: The number of features that ``fetch_openml`` returns, which excludes the identifier.
        identifier: A first column that OpenML marks as one to ignore. The published figures include it.
    """

    data_id: int
    n_rows: int
    n_features: int
    identifier: str | None = None


_LANDSAT = "https://archive.ics.uci.edu/ml/machine-learning-databases/statlog/satimage"

# None means that no public copy is known to have the same rows and columns.
SOURCES: dict[str, Download | OpenML | None] = {
    "anneal": OpenML(1, 898, 38),
    "arrhythmia": OpenML(5, 452, 279),
    "colon": None,
    "contact-lenses": None,
    "corral": None,
    "glass": OpenML(41, 214, 9),
    "ionosphere": OpenML(59, 351, 34),
    "iris": OpenML(61, 150, 4),
    "landsat-test": Download(
        f"{_LANDSAT}/sat.tst", "4b9167b8a92baafafed7c8809aef86d0683a5e685c19d98d119fa6974f0f2479"
    ),
    "landsat-train": Download(
        f"{_LANDSAT}/sat.trn", "e896dc88a960fa2404160fc4c3cb3dc53fcf4afd80ba920bf2d261bd42d12613"
    ),
    "letter": OpenML(6, 20000, 16),
    "lymph": OpenML(10, 148, 18),
    "madelon-train": None,
    "madelon-valid": None,
    "mfeat-factors": OpenML(12, 2000, 216),
    "mfeat-zernike": OpenML(22, 2000, 47),
    "monks-1-test": None,
    "monks-1-train": None,
    "monks-2-test": None,
    "monks-2-train": None,
    "monks-3-test": None,
    "monks-3-train": None,
    "segment": OpenML(36, 2310, 19),
    "segment-challenge": None,
    "sonar": OpenML(40, 208, 60),
    "soybean": OpenML(42, 683, 35),
    "splice": OpenML(46, 3190, 60, "Instance_name"),
    "vehicle": OpenML(54, 846, 18),
    "vowel": None,
    "waveform-5000": OpenML(60, 5000, 40),
    "weather.nominal": None,
    "weather.numeric": None,
    "zoo": OpenML(62, 101, 16, "animal"),
}


def load_dataset(name: str) -> tuple[pd.DataFrame, pd.Series]:
    """Load a public data set by name.

    The folder that the environment variable ``JAXFS_DATA`` names, and its ``data`` subfolder, are searched
    first for ``NAME.arff`` (for LandSat, ``sat.trn`` or ``sat.tst``), which may be gzipped. Otherwise the data
    set is downloaded from OpenML or UCI into the user's cache, once.

    Args:
        name: A key of ``jaxfs.data.datasets.SOURCES``, such as ``"iris"``, ``"sonar"`` or ``"mfeat-factors"``.

    Returns:
        The features as a DataFrame, in which nominal columns are categorical, and the classes as a Series.

    Raises:
        ValueError: The name is unknown.
        OSError: There is no local copy, and the download failed or the data set has no public source.

    Example:
        >>> from jaxfs.data.datasets import SOURCES, load_dataset
        >>> "iris" in SOURCES
        True
        >>> X, y = load_dataset("iris")  # doctest: +SKIP
        >>> X.shape  # doctest: +SKIP
        (150, 4)
    """
    check_choice("data set", name, SOURCES)
    source = SOURCES[name]
    file_name = source.url.rpartition("/")[2] if isinstance(source, Download) else f"{name}.arff"
    if path := _find_local(file_name):
        return _read(path)
    remedy = f"Put {file_name} in a folder, and name that folder in the environment variable JAXFS_DATA."
    if source is None:
        raise FileNotFoundError(f"No public source is known to hold {name!r} unchanged. {remedy}")
    cache = platformdirs.user_cache_path("jaxfs") / "datasets"
    try:
        if isinstance(source, OpenML):
            return _fetch_openml(source, cache)
        return _read(Path(pooch.retrieve(source.url, f"sha256:{source.sha256}", file_name, cache)))
    except (KeyError, OSError, ValueError) as error:
        raise OSError(f"Could not download {name!r}: {str(error).rstrip('.')}. {remedy}") from error


def _find_local(file_name: str) -> Path | None:
    if not (folder := os.environ.get("JAXFS_DATA")):
        return None
    paths = (Path(folder, inner, file_name + suffix) for inner in ("", "data") for suffix in ("", ".gz"))
    return next((path for path in map(Path.expanduser, paths) if path.is_file()), None)


def _read(path: Path) -> tuple[pd.DataFrame, pd.Series]:
    table = read_labelled(path, target=-1, keep=True)
    return table.X, table.y


def _fetch_openml(source: OpenML, cache: Path) -> tuple[pd.DataFrame, pd.Series]:
    fetch = partial(
        fetch_openml,
        data_id=source.data_id,
        data_home=str(cache),
        as_frame=True,
        return_X_y=True,
        parser="liac-arff",
    )
    X, y = fetch()
    if X.shape != (source.n_rows, source.n_features):
        raise ValueError(
            f"OpenML's data set {source.data_id} has shape {X.shape}, not {source.n_rows, source.n_features}"
        )
    # An identifier can only be fetched as a target, and scikit-learn then warns about it.
    if source.identifier:
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            X = pd.concat([fetch(target_column=source.identifier)[1], X], axis=1)
    return X, y
