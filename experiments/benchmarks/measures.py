"""Times the rankings beside scikit-learn's mutual information and skrebate's ReliefF."""

from functools import partial

from sklearn.datasets import make_classification
from sklearn.feature_selection import mutual_info_classif

from experiments.benchmarks.timing import Job
from jaxfs.estimators.score_features import score_features


def jobs() -> list[Job]:
    """Each side scores every column of the same table, on every core."""
    from skrebate import ReliefF  # The other benchmarks can run without this optional package.

    found = []
    for n_rows, n_features in [(5000, 40), (200, 2000)]:
        X, y = make_classification(n_rows, n_features, n_informative=10, n_classes=4, random_state=0)
        ours, peer = (
            partial(score_features, X, y),
            partial(mutual_info_classif, X, y, random_state=0, n_jobs=-1),
        )
        found.append(Job(f"information gain, {n_rows} x {n_features}", "mutual_info_classif", ours, peer))
    for n_rows, n_features in [(2000, 40), (200, 500)]:
        X, y = make_classification(n_rows, n_features, n_informative=10, random_state=0)
        ours, peer = (
            partial(score_features, X, y, "relieff"),
            partial(ReliefF(n_neighbors=10, n_jobs=-1).fit, X, y),
        )
        found.append(Job(f"ReliefF, {n_rows} x {n_features}", "skrebate", ours, peer))
    return found
