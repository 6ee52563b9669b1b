import json

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_wine
from sklearn.model_selection import StratifiedKFold
from sklearn.tree import DecisionTreeClassifier

import jaxfs
from jaxfs._utils.files import atomic_file, write_atomically
from jaxfs.data.dataset import Dataset
from jaxfs.engine.provenance import fingerprint, plain

X, y = load_wine(return_X_y=True, as_frame=True)


@pytest.fixture(scope="module")
def result():
    search = jaxfs.RandomSearch(trials=60)
    return (
        jaxfs.FeatureSelector(search, "cfs", n_runs=2, costs={"hue": 2.5}, max_features=6).fit(X, y).result_
    )


@pytest.fixture
def path(result, tmp_path):
    result.save(tmp_path / "result.json")
    return tmp_path / "result.json"


def test_a_saved_result_is_strict_json_and_loads_equal(result, path):
    document = json.loads(path.read_text(), parse_constant=pytest.fail)
    assert (document["format"], document["selected"]) == (1, result.selected)
    loaded = jaxfs.load_result(path)
    for table in "runs", "history", "trade_off":
        pd.testing.assert_frame_equal(getattr(loaded, table), getattr(result, table), check_dtype=False)
    for name in "selected", "score", "cost", "seed", "notices", "provenance", "seconds":
        assert getattr(loaded, name) == getattr(result, name)


def test_the_file_repeats_an_unseeded_run(result, path):
    document = json.loads(path.read_text())
    settings = document["settings"]
    for part in "search", "evaluator":
        settings[part] = getattr(jaxfs, settings[part]["class"])(**settings[part]["options"])
    again = jaxfs.FeatureSelector(**settings, random_state=document["seed"]).fit(X, y).result_
    pd.testing.assert_frame_equal(again.history, result.history)
    assert again.provenance == result.provenance


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[: len(text) // 2], "not valid JSON"),
        (lambda text: "[1]", "not a jaxfs result"),
        (lambda text: text.replace('"format": 1', '"format": 2'), "format 2.*Upgrade"),
        (lambda text: text.replace('"history"', '"story"'), "damaged"),
        (lambda text: text.replace('"stop": [', '"stop": ["trials", '), "damaged"),
        (lambda text: text.replace('"selected": [', '"selected": ["hue", '), "damaged"),
    ],
)
def test_a_damaged_or_newer_file_is_refused(path, change, message):
    path.write_text(change(path.read_text()))
    with pytest.raises(ValueError, match=message):
        jaxfs.load_result(path)


def test_the_fingerprint_follows_the_data_and_not_their_layout():
    nudged = X.copy()
    nudged.iloc[5, 5] += 1e-9
    rows = np.arange(len(y))
    variants = (X, y), (nudged, y), (X, y[::-1]), (X.add_prefix("a"), y), (X, y, rows), (X, y, None, rows + 1)
    assert len({fingerprint(Dataset.of(*each)) for each in variants}) == len(variants)
    assert len({fingerprint(Dataset.of(np.array(X, order=order), y)) for order in "CF"}) == 1


def test_any_setting_becomes_strict_json_without_being_used_up():
    splits = iter([([0], [1])])
    values = [DecisionTreeClassifier(max_depth=np.int64(2)), StratifiedKFold(3), splits, np.inf, {2, 1}, len]
    tree, splitter, _, *others = json.loads(json.dumps(plain(values), allow_nan=False))
    assert (tree["options"]["max_depth"], splitter["options"]["n_splits"]) == (2, 3)
    assert others == ["inf", [1, 2], "len"]
    assert list(splits)


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    write_atomically(tmp_path / "file", "old")
    with pytest.raises(TypeError), atomic_file(tmp_path / "file") as stream:
        stream.writelines([b"new", None])
    assert [(each.name, each.read_text()) for each in tmp_path.iterdir()] == [("file", "old")]
    with pytest.raises(OSError, match="folder does not exist"):
        write_atomically(tmp_path / "absent" / "file", "")
