"""Forward selection with 1-NN, against scikit-learn's ``SequentialFeatureSelector`` on the same folds."""

from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.model_selection import StratifiedKFold
from sklearn.neighbors import KNeighborsClassifier

import jaxfs
from experiments.benchmarks.timing import Job
from experiments.benchmarks.wrappers import load_arrays

_SIZE = 8


def jobs() -> list[Job]:
    return [_job(name) for name in ("sonar", "vehicle", "segment")]


def _job(name: str) -> Job:
    X, y = load_arrays(name)
    cv = list(StratifiedKFold(5, shuffle=True, random_state=0).split(X, y))
    ours = jaxfs.FeatureSelector(
        jaxfs.Forward(size=_SIZE),
        jaxfs.KNN(1, scale="none"),
        cv=cv,
        scoring="accuracy",
        progress=False,
        screen=False,
    )
    peer = SequentialFeatureSelector(KNeighborsClassifier(1), n_features_to_select=_SIZE, cv=cv)
    title = f"forward selection of {_SIZE} with 1-NN, {name} 5-fold"
    return Job(title, "SequentialFeatureSelector", lambda: ours.fit(X, y), lambda: peer.fit(X, y))
