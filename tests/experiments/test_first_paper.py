import numpy as np
import pandas as pd
import pytest

from experiments import first_paper

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("data_folder")]


def test_table_5_with_overlapping_samples():
    """A mean of 30 runs has a standard error of 1.5. GENESIS's runs are short, so it can afford 300."""
    X, y, given = first_paper.landsat()
    splits = first_paper.draw_splits(len(given.train), 400, 700, 300, overlap=True)
    chc, genesis = (
        first_paper.errors_of(first_paper.search(name, X, y, splits[:n_runs]).runs["score"], splits)
        for name, n_runs in (("CHC", 30), ("GENESIS", 300))
    )
    assert chc.mean() == pytest.approx(66.3, abs=4)
    assert genesis.mean() == pytest.approx(72.3, abs=4)
    assert chc.mean() < genesis[:30].mean()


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
