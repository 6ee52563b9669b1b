"""The jobs. Each method is timed on at least two kinds of table, and each family on every kind."""

from functools import partial
from typing import Any, NamedTuple

from experiments.benchmarks.breadth import loops, packages
from experiments.benchmarks.breadth.calls import Assess, Command, Fit, Measure, Subsets
from experiments.benchmarks.breadth.packages import ALL_CORES, BEST_OF_BOTH, ONE_CORE, TREES, Package
from jaxfs.selection.registry import EVALUATORS


class Job(NamedTuple):
    """Our call on a kind of table, and its peer. If it has no peer, a plain loop scores the same subsets.

    Attributes:
        first_ever: Whether to time it with an empty Numba cache too.
    """

    ours: Any
    table: str
    peer: Package | None = None
    first_ever: bool = False

    @property
    def name(self) -> str:
        return f"{self.ours}, {self.table}"

    @property
    def same_model(self) -> bool:
        """Whether both sides fit the same scikit-learn model."""
        return getattr(self.ours, "evaluator", "auto") not in EVALUATORS


def _sequential(evaluator: str, size: int, direction: str = "forward") -> Package:
    make = partial(packages.sequential, evaluator=evaluator, size=size, direction=direction)
    return Package("SequentialFeatureSelector", make)


def _genetic(evaluator: str) -> Package:
    return Package(
        "sklearn-genetic-opt",
        partial(packages.genetic, evaluator=evaluator),
        needs="sklearn_genetic",
        n_scored=lambda fitted: fitted.fit_stats_["cross_validate_calls"],
    )


def _forest(n_trees: int = TREES) -> Package:
    make = partial(packages.forest, n_trees=n_trees)
    return Package(
        "forest importances", make, BEST_OF_BOTH if n_trees == TREES else ALL_CORES, share=n_trees / TREES
    )


def _numpy(measure: str) -> Package:
    return Package("plain NumPy", partial(loops.feature_scores, measure=measure), ONE_CORE)


def _nested(peer: Package, evaluator: str = "knn") -> Package:
    make = partial(packages.nested, make=peer.make, evaluator=evaluator)
    return peer._replace(name=f"Pipeline of {peer.name}", make=make)


_LINEAR = "LogisticRegression"
_ANOVA, _CHI2 = Package("f_classif", packages.anova, ONE_CORE), Package("chi2", packages.chi2, ONE_CORE)
_INFORMATION = Package("mutual_info_classif", packages.mutual_information)
_CFS = Package("fast-select", packages.cfs, ALL_CORES, "fast_select")
_RELIEFF = Package("fast-select", packages.relieff, ALL_CORES, "fast_select")
_LASSO = Package("lars_path", packages.lasso_path, ONE_CORE)
_RFECV = Package("RFECV, logistic", packages.recursive)
_EACH = Package("cross_val_score", partial(packages.cross_validate_each, evaluator=_LINEAR))
_EACH_BOOSTED = Package("cross_val_score", partial(packages.cross_validate_each, evaluator="boosting"))
_BOOSTED_GAINS = Package("LightGBM", packages.boosted_gains, needs="lightgbm")

FAMILIES = {
    "default": [
        Job(Fit(), "small", _forest(), first_ever=True),
        Job(Fit(), "tall", _forest(16)),
        Job(Fit(), "wide", _forest()),
        Job(Fit(), "nominal", _forest()),
        Job(Fit(), "missing", _forest()),
        Job(Fit(), "many-class", _forest(32)),
        Job(Fit("seeded_chc"), "small", Package("Boruta", packages.boruta, ONE_CORE, "boruta")),
        Job(Fit("seeded_chc"), "missing", _RFECV),
        Job(Fit("gates"), "tall", _forest(16)),
        Job(Fit("gates"), "wide", _forest()),
    ],
    "searches": [
        Job(Fit("chc", "edt"), "small", _genetic("edt")),
        Job(Fit("chc", "knn", {"trials": 500}), "missing"),
        Job(Fit("genesis", "naive_bayes"), "many-class"),
        Job(Fit("genesis", "dtm"), "nominal"),
        Job(Fit("genetic_hybrid", "edt"), "wide"),
        Job(Fit("genetic_hybrid", "cfs"), "missing"),
        Job(Fit("forward", "knn", {"size": 6}), "small", _sequential("knn", 6), first_ever=True),
        Job(Fit("forward", "naive_bayes", {"size": 8}), "wide"),
        Job(Fit("forward", _LINEAR, {"size": 3}), "small", _sequential(_LINEAR, 3)),
        Job(
            Fit("backward", "naive_bayes", {"size": 22}),
            "nominal",
            _sequential("naive_bayes", 22, "backward"),
        ),
        Job(Fit("backward", "edt", {"size": 30}), "missing"),
        Job(Fit("elimination", _LINEAR), "small", _RFECV),
        Job(Fit("elimination", _LINEAR), "missing", _RFECV),
        Job(Fit("bidirectional", "c45"), "small", first_ever=True),
        Job(Fit("bidirectional", "consistency"), "tall"),
        Job(Fit("floating", "knn", {"size": 5}), "small"),
        Job(Fit("floating", "c45", {"size": 8}), "nominal"),
        Job(Fit("best_first", "cfs"), "wide", _CFS._replace(make=packages.cfs_on_a_quarter, share=1 / 16)),
        Job(Fit("best_first", "dtm"), "tall"),
        Job(Fit("beam", "distance", {"size": 8}), "wide"),
        Job(Fit("beam", "smooth", {"size": 2}), "many-class"),
        Job(Fit("branch_and_bound", "consistency", {"trials": 20_000}), "nominal"),
        Job(Fit("branch_and_bound", "distance", {"size": 24, "trials": 100_000}), "many-class"),
        Job(Fit("exhaustive", "naive_bayes", {"max_features": 5}), "small"),
        Job(Fit("exhaustive", "edt", {"max_features": 2}), "nominal"),
        Job(Fit("random", "c45", {"draws": 10}), "tall"),
        Job(Fit("random", "edt"), "wide"),
        Job(Fit("ranker", "knn"), "wide"),
        Job(Fit("ranker", "naive_bayes"), "tall"),
        Job(Fit("hybrid", "knn", {"size": 6}), "tall"),
        Job(Fit("hybrid", "c45", {"size": 10}), "many-class"),
    ],
    "subsets": [
        Job(Subsets(_LINEAR, 80, 10), "missing", _EACH),
        Job(Subsets("linear", 500, 12), "tall"),
        Job(Subsets("linear", 200, 1000), "wide"),
        Job(Subsets("logistic", 200, 10), "missing"),
        Job(Subsets("logistic", 50, 16), "many-class"),
        Job(Subsets("edt", 10, 12), "tall"),
        Job(Subsets("knn", 200, 1000), "wide"),
        Job(Subsets("smooth", 30, 12), "nominal"),
        Job(Subsets("c45", 500, 10), "small"),
        Job(Subsets("knn", 50, 16), "many-class"),
        Job(Subsets("boosting", 40, 10), "missing", _EACH_BOOSTED),
        Job(Subsets("boosting", 10, 12), "nominal", _EACH_BOOSTED),
    ],
    "measures": [
        Job(Measure("info_gain"), "tall", _INFORMATION),
        Job(Measure("info_gain"), "wide", _numpy("info_gain")),
        Job(Measure("gain_ratio"), "nominal", _numpy("gain_ratio")),
        Job(Measure("gain_ratio"), "many-class", _numpy("gain_ratio")),
        Job(Measure("symmetrical_uncertainty"), "small", _numpy("symmetrical_uncertainty")),
        Job(Measure("symmetrical_uncertainty"), "missing", _numpy("symmetrical_uncertainty")),
        Job(Measure("chi_squared"), "nominal", _CHI2),
        Job(Measure("chi_squared"), "tall", _CHI2),
        Job(Measure("t_test"), "wide", _ANOVA),
        Job(Measure("t_test"), "missing", _ANOVA),
        Job(Measure("distance"), "tall", _numpy("distance")),
        Job(Measure("distance"), "many-class", _numpy("distance")),
        Job(Measure("correlation"), "wide", _ANOVA),
        Job(Measure("correlation"), "missing", _ANOVA),
        Job(Measure("f_test"), "tall", _ANOVA),
        Job(Measure("f_test"), "many-class", _ANOVA),
        Job(Measure("l1"), "wide", _LASSO),
        Job(Measure("l1"), "tall", _LASSO),
        Job(Measure("relieff"), "wide", _RELIEFF),
        Job(Measure("relieff"), "many-class", _RELIEFF),
        Job(Measure("boosting"), "tall", _BOOSTED_GAINS),
        Job(Measure("boosting"), "wide", _BOOSTED_GAINS),
    ],
    "assess": [
        Job(Assess(Fit("forward", "knn", {"size": 2})), "small", _nested(_sequential("knn", 2))),
        Job(Assess(Fit("best_first", "cfs")), "tall", _nested(_CFS)),
        Job(Assess(Fit("ranker", "knn", {"measure": "t_test", "size": 10})), "wide", _nested(_ANOVA)),
        Job(Assess(Fit("best_first", "cfs")), "nominal", _nested(_CFS)),
        Job(Assess(Fit()), "missing", _nested(_forest()._replace(n_jobs=ALL_CORES))),
        Job(
            Assess(Fit("forward", "naive_bayes", {"size": 1})),
            "many-class",
            _nested(_sequential("naive_bayes", 1), "naive_bayes"),
        ),
    ],
    "commands": [
        Job(Command("select"), "small", Package("forest importances", packages.select_and_assess, ONE_CORE)),
        Job(Command("rank"), "tall", _INFORMATION._replace(n_jobs=ONE_CORE)),
        Job(Command("select --no-assess"), "wide", _forest()._replace(n_jobs=ALL_CORES)),
        Job(Command("select --no-assess --search best_first --evaluator cfs"), "nominal", _CFS),
        Job(
            Command("assess --search forward --evaluator naive_bayes --set search.size=3"),
            "missing",
            _nested(_sequential("naive_bayes", 3), "naive_bayes")._replace(n_jobs=ONE_CORE),
        ),
        Job(Command("rank --measure relieff"), "many-class", _RELIEFF),
    ],
}
JOBS = {job.name: job for jobs in FAMILIES.values() for job in jobs}
