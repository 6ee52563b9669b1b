from dataclasses import replace

import numpy as np
import pytest
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    LeaveOneGroupOut,
    LeaveOneOut,
    StratifiedGroupKFold,
    StratifiedKFold,
)

from jaxfs.data.dataset import Dataset
from jaxfs.data.splits import make_validation

ROWS = np.arange(24)
X, Y, GROUPS = ROWS[:, None], ROWS % 2, ROWS // 4


def fits(cv, **arguments):
    validation = make_validation(cv, Dataset.of(X, Y, **arguments))
    return [fit for fold in validation.folds for fit, _ in validation.fits(fold)]


@pytest.mark.parametrize(
    ("cv", "splitter"), [(3, StratifiedKFold(3)), ("auto", StratifiedKFold(5)), ("loo", LeaveOneOut())]
)
def test_folds_are_scikit_learns(cv, splitter):
    np.testing.assert_equal([tuple(fit) for fit in fits(cv)], list(splitter.split(X, Y)))


@pytest.mark.parametrize("cv", [3, "auto", "loo", GroupKFold(2), LeaveOneGroupOut()])
def test_no_fit_crosses_a_group_and_every_row_is_predicted_once(cv):
    folds = fits(cv, groups=GROUPS)
    assert all(set(GROUPS[train]).isdisjoint(GROUPS[query]) for train, query in folds)
    assert sorted(np.concatenate([query for _, query in folds])) == list(ROWS)


@pytest.mark.parametrize("cv", [KFold(2), LeaveOneOut(), [(ROWS[:5], ROWS[5:])]])
def test_a_cv_that_ignores_groups_is_refused(cv):
    with pytest.raises(ValueError, match="groups"):
        fits(cv, groups=GROUPS)


@pytest.mark.parametrize("cv", [3, "loo"])
def test_rows_without_weight_take_no_part(cv):
    assert all(min(*train, *query) == 2 for train, query in fits(cv, sample_weight=ROWS > 1))


@pytest.mark.parametrize("cv", ["lou", 1, 25, 13, 0.2, True, [], [([0], [99])], [([0], [])], [1, 2]])
def test_a_bad_cv_is_named(cv):
    with pytest.raises(ValueError, match="cv"):
        fits(cv)


@pytest.mark.parametrize("cv", ["loo", "auto"])
def test_one_group_cannot_be_split(cv):
    with pytest.raises(ValueError, match="group"):
        fits(cv, groups=np.zeros(24))


@pytest.mark.parametrize("seed", range(5))
def test_shuffled_grouped_folds_are_stratified_on_every_scikit_learn(seed):
    patients = np.repeat(np.arange(30), np.random.default_rng(seed).integers(3, 10, 30))
    ill = patients % 5 == 0
    splitter = StratifiedGroupKFold(5, shuffle=True, random_state=seed)
    folds = make_validation(splitter, Dataset.of(patients[:, None], ill, patients)).folds
    assert all(0 < ill[query].mean() < 0.5 for _, query in folds)


@pytest.mark.parametrize(
    "cv", [3, "loo", KFold(3), KFold(4, shuffle=True, random_state=0), [(ROWS[:15], ROWS[15:])]]
)
@pytest.mark.parametrize("related", [ROWS % 18, ROWS % 6])
def test_no_kind_of_cv_parts_related_rows(cv, related):
    validation = make_validation(cv, replace(Dataset.of(X, Y), related=related))
    for train, query in (fit for fold in validation.folds for fit, _ in validation.fits(fold)):
        assert min(len(train), len(query)) > 0
        assert set(related[train]).isdisjoint(related[query])
