"""Text that is neither plainly numbers nor plainly categories stops a run only where that matters."""

import numpy as np
import pandas as pd
import pytest

from jaxfs import FeatureSelector, assess, compare, substitutes
from jaxfs.data.schema import Schema

RNG = np.random.default_rng(0)
Y = RNG.integers(0, 2, 80)
X = pd.DataFrame(RNG.normal(size=(80, 2)) + np.outer(Y, [0, 4]), columns=["a", "b"])
WHOLE = RNG.integers(10_000, 99_999, 80).tolist()


@pytest.mark.parametrize(
    "cells",
    [
        ["lost", *map(str, RNG.normal(size=79))],
        [f"{1 + row % 9:02}/{1 + row // 9:02}/2020" for row in range(80)],
    ],
)
def test_an_excluded_column_stops_nothing(cells):
    table = X.assign(note=cells)
    with pytest.raises(ValueError, match="'note'"):
        FeatureSelector("forward", "naive_bayes").fit(table, Y)
    selector = FeatureSelector("forward", "naive_bayes", exclude=["note"], max_features=1)
    assert selector.fit(table, Y).result_.selected == ["b"]
    assert substitutes(selector, table, Y).empty
    assert assess(selector, table, Y, cv=2, model="naive_bayes").score > 0.9
    assert compare([selector], table, Y, cv=2, model="naive_bayes")["size"].tolist() == [1, 2]


def column(spell, every=4):
    return pd.DataFrame({"v": [str(n) if row % every else spell(n) for row, n in enumerate(WHOLE)]})


@pytest.mark.parametrize("spell", ["PC {}".format, "A/5. {}".format, lambda n: f"{n}{'ABCDEF'[n % 6]}"])
def test_whole_numbers_beside_many_codes_are_nominal(spell):
    schema = Schema.of(column(spell))
    assert schema.n_levels.tolist() == [80]
    assert "as categories" in schema.notices[0]


@pytest.mark.parametrize(
    "table",
    [column("about {}".format), column("{}K".format), column("PC {}".format, 40), column(lambda _: "LOST")],
)
def test_a_measurement_with_stray_text_is_still_refused(table):
    with pytest.raises(ValueError, match="mixes numbers"):
        Schema.of(table)
