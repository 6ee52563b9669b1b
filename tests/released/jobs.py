"""The jobs whose files and results are kept in ``c393480/``. They use only what that release's manual shows."""

import numpy as np
import pandas as pd
from sklearn.feature_selection import SelectKBest
from sklearn.naive_bayes import GaussianNB

import jaxfs
from jaxfs.cli.main import main

# NumPy promises never to change the legacy generator's stream.
rng = np.random.RandomState(0)
X = pd.DataFrame(rng.normal(size=(90, 7)).round(3)).add_prefix("m")
X["site"] = pd.Categorical(rng.choice(["east", "north", "west"], 90))
y = pd.Series(np.where(X.m1 + X.m4 + 0.5 * rng.normal(size=90) > 0, "ill", "well"), name="state")
NUMBERS = X.drop(columns="site")
NUMBERED = X.assign(row=np.arange(90))
COPIED = pd.concat([NUMBERS[:45], NUMBERS[:45] + 1e-4 * rng.normal(size=(45, 7))], ignore_index=True)
COPIED_CLASSES = pd.Series(np.tile(rng.choice(["ill", "well"], 45), 2), name="state")
GRADED = X.assign(site=X["site"].cat.as_ordered())
PATIENTS = np.arange(90) // 3


def selector(*parts, **options):
    return jaxfs.FeatureSelector(*parts, random_state=0, **options)


SEARCHES = {
    "chc": selector(jaxfs.CHC(population=8, trials=80), jaxfs.EDT(scale="none")),
    "genesis": selector(jaxfs.GENESIS(population=8, trials=80), jaxfs.NaiveBayes(), cv=3),
    "forward": selector(jaxfs.Forward(), jaxfs.KNN(3), cv=3),
    "backward": selector(jaxfs.Backward(), jaxfs.C45(), cv=3),
    "bidirectional": selector(jaxfs.Bidirectional(), jaxfs.DTM()),
    "floating": selector(jaxfs.Floating(), "naive_bayes", costs={"m1": 2, "m4": 3}, cost_penalty=0.01),
    "best_first": selector(jaxfs.BestFirst(), jaxfs.CFS()),
    "beam": selector(jaxfs.Beam(), "naive_bayes", include=["m0"], exclude=[2]),
    "branch_and_bound": selector(jaxfs.BranchAndBound(), jaxfs.Consistency()),
    "exhaustive": selector(jaxfs.Exhaustive(), jaxfs.Distance(), max_features=3),
    "random": selector(jaxfs.RandomSearch(trials=40), "knn", n_runs=2, cv=jaxfs.PerRun([2, 3])),
    "ranker": selector(jaxfs.Ranker(), jaxfs.SklearnModel(GaussianNB()), exclude=["site"]),
    "hybrid": selector(jaxfs.Hybrid(), jaxfs.NaiveBayesClassifier(), cv=3),
    "genetic_hybrid": selector(jaxfs.GeneticHybrid(population=8, trials=60), "naive_bayes"),
}
DEFAULTS = {
    "default": selector(callbacks=jaxfs.PopulationLog()),
    "gates": selector(jaxfs.Gates(), jaxfs.SmoothNeighbours()),
    "seeded_chc": selector(jaxfs.SeededCHC(trials=200)),
}
CLASSIFIERS = "C45Classifier", "DTMClassifier", "EDTClassifier", "KNNClassifier", "NaiveBayesClassifier"


def _fit(table, classes, *parts, **options):
    def job(checkpoint, callbacks=None):
        fitted = selector(*parts, checkpoint=checkpoint, callbacks=callbacks, **options).fit(table, classes)
        result = fitted.result_
        return {"selected": result.selected, "scores": [result.score]}, result.notices

    return job


def _assess(table, classes, *parts, groups=None, n_runs=1, **options):
    def job(checkpoint, callbacks=None):
        own = selector(*parts, callbacks=callbacks, n_runs=n_runs)
        report = jaxfs.assess(own, table, classes, 3, groups, n_random=2, checkpoint=checkpoint, **options)
        return {
            "selected": report.masks.tolist(),
            "scores": [report.score, report.baseline_score],
        }, report.notices

    return job


def _compare(checkpoint, callbacks=None):
    methods = {"anova": SelectKBest(k=2), "forward": selector("forward", "naive_bayes", callbacks=callbacks)}
    table = jaxfs.compare(methods, NUMBERS, y, 3, model="LogisticRegression", checkpoint=checkpoint)
    return {"selected": table["size"].tolist(), "scores": table["score"].tolist()}, table.attrs["notices"]


# Each job gives its answer and its notices. The number is the call of a callback at which Ctrl-C came.
SOUND_JOBS = {
    "default": (_fit(X, y), 3),
    "default_numbered": (_fit(NUMBERED, y), 3),
    "forward": (_fit(X, y, "forward", "naive_bayes"), 2),
    "assess_default": (_assess(X, y), 70),
    "assess_forward": (_assess(X, y, "forward", "knn"), 6),
    "assess_groups": (_assess(X, y, "forward", "naive_bayes", groups=PATIENTS), 6),
    "compare": (_compare, 6),
}
# The release searched these with a leak, or misread them.
FLAWED_JOBS = {
    "forward_numbered": (_fit(NUMBERED, y.sort_values(), "forward", "knn"), 1),
    "default_copied": (_fit(COPIED, COPIED_CLASSES), 3),
    "forward_graded": (_fit(GRADED, y, "forward", "knn"), 2),
    "assess_copied": (_assess(COPIED, COPIED_CLASSES, "forward", "knn"), 6),
    "assess_numbered": (_assess(NUMBERED, y.sort_values(), "forward", "knn"), 4),
}

# A level that only some folds hold, and groups whose codes have gaps in each fold.
RARE_LEVELS = NUMBERS.assign(town=np.where(X.m1 > 0, "Ayr", "Elgin"), flag=X.m4 > 0)
RARE_LEVELS.loc[[3, 50], "town"] = "Banff", "Wick"
WIDE = pd.DataFrame(rng.normal(size=(90, 150)).round(3)).add_prefix("w")
WIDE.iloc[:, :11] += 1.5 * (y == "ill").to_numpy()[:, None]
TALL = pd.DataFrame(rng.normal(size=(4200, 6)).round(4)).add_prefix("t")
GRADES = (2 * X.m1 + X.m4).round().clip(-2, 2).astype(int)
SMALL_CHC, ON_DEVICE = jaxfs.CHC(population=8, trials=300), jaxfs.EDT(backend="xla")

COPIED_FOR_NEIGHBOURS = _fit(COPIED, COPIED_CLASSES, "auto", "smooth")

# These hold the details that moving code could change unnoticed: the encoding of each fold, the names and the
# order of what a checkpoint stores, each run's keys, the default's samples, and the rounding of losses.
# The number is the update of the progress bar at which Ctrl-C came.
DETAILED_JOBS = {
    "assess_levels": (
        _assess(RARE_LEVELS, y, "forward", "naive_bayes", groups=PATIENTS, sample_weight=1 + PATIENTS % 2),
        6,
    ),
    "assess_time": (_assess(X, y, "forward", "naive_bayes", time=rng.permutation(90)), 6),
    "assess_batch": (_assess(X, y, SMALL_CHC, ON_DEVICE, n_runs=2), 2),
    "hybrid": (_fit(X, y, "hybrid", "naive_bayes"), 1),
    "host_f1": (_fit(X, GRADES, SMALL_CHC, "naive_bayes", scoring="f1_macro", n_runs=2), 4),
    "device_f1": (_fit(X, GRADES, SMALL_CHC, ON_DEVICE, scoring="f1_macro", n_runs=2), 2),
    "shortlist": (_fit(WIDE, y, jaxfs.SeededCHC(measure="info_gain", trials=200), "naive_bayes"), 3),
    "default_sampled": (
        _fit(
            TALL,
            TALL.t0 + TALL.t3 + rng.normal(size=4200) > 0,
            jaxfs.SeededCHC(population=8, trials=40),
            "smooth",
        ),
        1,
    ),
}


def select_command(folder, checkpoint):
    X.join(y).to_csv(folder / "cells.csv", index=False)
    options = "--target state --search forward --evaluator naive_bayes --seed 0 --json"
    return main(["select", str(folder / "cells.csv"), *options.split(), "--checkpoint", str(checkpoint)])
