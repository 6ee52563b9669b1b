import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chi2_contingency, entropy

from jaxfs.data.grouping import CodedColumns
from jaxfs.rankings.contingency import table_statistics


def spread_table(codes, n_codes, weights):
    table = np.zeros(n_codes)
    np.add.at(table, tuple(codes), weights)
    known, row_totals, column_totals = table[:-1, :-1], table[:-1].sum(axis=1), table[:, :-1].sum(axis=0)
    spread = (
        known * (1 + table[-1, -1] / known.sum())
        + np.outer(row_totals / row_totals.sum(), table[-1, :-1])
        + np.outer(table[:-1, -1], column_totals / column_totals.sum())
    )
    return spread[np.ix_(row_totals > 0, column_totals > 0)]


@given(seed=st.integers(0, 10_000), n_levels=st.sampled_from([2, 5, 70]), missing=st.sampled_from([0, 0.2]))
def test_statistics_equal_scipys_on_dense_and_sparse_tables(seed, n_levels, missing):
    rng = np.random.default_rng(seed)
    n_codes, weights = np.array([[n_levels + 1], [n_levels + 2]]), rng.uniform(0.5, 2, 80)
    codes = np.where(rng.random((2, 80)) < missing, n_codes - 1, rng.integers(n_codes - 1, size=(2, 80)))
    columns = CodedColumns(codes.astype(np.int32), n_codes[:, 0].copy())
    table = spread_table(*columns, weights)
    first, second, joint = (entropy(each, base=2) for each in (table.sum(1), table.sum(0), table.ravel()))
    expected = [first, second, first + second - joint, chi2_contingency(table, correction=False).statistic]
    found = table_statistics(columns, weights, np.array([0]), np.array([1]), 1)
    np.testing.assert_allclose(np.ravel(found), expected, atol=1e-10)


def test_two_identifier_columns_need_no_square_table():
    n_rows = 200_000
    codes = np.stack([np.arange(n_rows), np.arange(n_rows)[::-1]]).astype(np.int32)
    columns = CodedColumns(codes, np.full(2, n_rows + 1))
    found = table_statistics(columns, np.ones(n_rows), np.array([0]), np.array([1]), 1)
    np.testing.assert_allclose(found.information, np.log2(n_rows))
