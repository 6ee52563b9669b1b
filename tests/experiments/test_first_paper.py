import numpy as np
import pandas as pd
import pytest

from experiments import first_paper

pytestmark = pytest.mark.usefixtures("data_folder")


def test_table_5_with_overlapping_samples():
    X, y, given = first_paper.landsat()
    splits = first_paper.draw_splits(len(given.train), 400, 700, 30, overlap=True)
    chc, genesis = (
        first_paper.errors_of(first_paper.search(name, X, y, splits).runs["score"], splits).mean()
        for name in ("CHC", "GENESIS")
    )
    assert chc == pytest.approx(66.3, abs=4)
    assert genesis == pytest.approx(72.3, abs=4)
    assert chc < genesis


def test_the_command_prints_both_tables_and_takes_a_cloud_file(tmp_path, capsys):
    rng = np.random.default_rng(0)
    cloud = (
        pd.DataFrame(rng.normal(size=(950, 36))).add_prefix("f").assign(kind=lambda table: table["f0"] > 0)
    )
    cloud.to_csv(tmp_path / "cloud.csv", index=False)
    first_paper.main(["--runs=2", f"--cloud={tmp_path / 'cloud.csv'}", "--target=kind", f"--out={tmp_path}"])
    lines = capsys.readouterr().out.splitlines()
    assert [line.split()[-1] for line in lines if line.startswith("all features")][:2] == ["211", "211"]
    assert "Table 6: Cloud" in lines
    assert len(list(tmp_path.glob("figure-*.png"))) == 3
