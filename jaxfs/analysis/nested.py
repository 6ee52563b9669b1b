"""Nested cross-validation: select anew in each outer fold, and score on the rows held out."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd
from sklearn.model_selection import PredefinedSplit

from jaxfs._utils.options import check_choice, check_count
from jaxfs.analysis.assessment import SCORES, Assessment
from jaxfs.analysis.cohort import Cohort
from jaxfs.analysis.final_model import FinalModel, as_begun, final_models
from jaxfs.analysis.fold_selection import check_selector, unfrozen
from jaxfs.analysis.other_selectors import needs_of_other
from jaxfs.analysis.permutation import FIXED_FOLDS, with_permutations
from jaxfs.analysis.study import Study
from jaxfs.data.dataset import Dataset
from jaxfs.data.splits import DEFAULT_FOLDS
from jaxfs.data.targets import TASKS
from jaxfs.engine.checkpoint import Checkpoint, open_checkpoint
from jaxfs.engine.processes import collective
from jaxfs.estimators.selector import FeatureSelector
from jaxfs.evaluators.sklearn_pipelines import steps_of
from jaxfs.selection.columns import excluded_by_all
from jaxfs.selection.encoding import Need, encode_table, needs_of, selector_needs


@collective("assess")
def assess(
    selector: Any,
    X: Any,
    y: Any,
    cv: Any = DEFAULT_FOLDS,
    groups: Any = None,
    random_state: Any = 0,
    *,
    model: Any = "auto",
    scoring: Any = "auto",
    task: str = "auto",
    sample_weight: Any = None,
    time: Any = None,
    keep: Any = None,
    test: Any = None,
    permutations: int = 0,
    n_random: int = 10,
    checkpoint: Any = None,
) -> Assessment:
    """Estimate how well a selector's features will do on new rows, by nested cross-validation.

    A search's own score is optimistic, because it comes from the rows that chose the subset. This splits the
    table into outer folds, and selects again on each fold's training rows alone. A model, called the final
    model, is then trained on the subset and scored on the held-out rows. For comparison it is also scored with
    all features and with random subsets.

    The estimate is of the method, and the folds' subsets can differ from the one that is chosen on all rows.

    Args:
        selector: A ``FeatureSelector``, any scikit-learn selector, or an estimator that has a mask ``support_``
            once it is fitted, as BorutaPy does. It may also be a ``Pipeline`` that ends in one of those. The subset
            is then the table's columns from which the pipeline's output is made. It is cloned and never changed.
        X: A DataFrame or an array, with a column for each feature.
        y: Each row's class or number.
        cv: The outer folds. Give a number of shuffled, stratified folds, a scikit-learn splitter, or a list of
            ``(train, test)`` row indices.
        groups: Each row's group, such as its patient. No group is on both sides of an outer or an inner fold.
        random_state: The seed of the folds and the random subsets, and of the selector if it has none of its own.
        model: The final model. Give a scikit-learn, LightGBM, XGBoost or CatBoost model or the name of its class, one
            of jaxfs's evaluators that predicts, such as ``"c45"``, or a family: ``"trees"``, ``"linear"`` or
            ``"neighbours"``. ``"auto"`` is the selector's own ``model``, or the model that you chose as its
            evaluator. If it has neither, one model of each family is scored, and the headline goes to the one
            that does best within training rows.
        scoring: The metric for the held-out rows, as for ``FeatureSelector``. ``"auto"`` is the selector's.
        task: ``"classification"`` or ``"regression"``. ``"auto"`` is the selector's ``task``. If that is also
            ``"auto"``, it is decided as in ``FeatureSelector``, once and on the whole target.
        sample_weight: Each row's weight, in selecting, training and scoring.
        time: Each row's time, as numbers, dates or ordered categories. Both the outer and the inner folds then
            train on earlier rows and predict later ones, and ``cv`` must be a number.
        keep: Columns that screening must not set aside, in addition to a ``FeatureSelector``'s own ``keep``.
        test: A second table to score on once, in place of outer folds, as ``(X, y)``, ``(X, y, groups)`` or
            ``(X, y, groups, sample_weight)``. The selector and the final model then learn from all of the first
            table, and ``cv`` is not used. Columns are matched by name. To score a selector that you have fitted
            on the first table already, wrap it in scikit-learn's ``FrozenEstimator``.
        permutations: How many times to repeat the whole procedure on a permuted target, for a ``p_value``. Each
            costs nearly as much as the assessment, and 19 is the fewest that can give 0.05. Groups and copied
            rows exchange their targets whole if most have only one, and are otherwise permuted within. With
            ``time`` the target is shifted circularly. With ``test`` only the test table's target is permuted.
        n_random: How many random subsets to score in each fold.
        checkpoint: The path of a file in which progress is saved, so that the same call resumes from it. The
            selector's own ``checkpoint`` is not used.

    Returns:
        An ``Assessment``, with the held-out scores, their standard errors and each fold's subset.

    Example:
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True, as_frame=True)
        >>> assessment = jaxfs.assess(jaxfs.FeatureSelector("forward", "knn"), X, y, cv=3)
        >>> assessment.score > 0.9 > assessment.majority_score
        True

    References:
        Christophe Ambroise and Geoffrey J. McLachlan, "Selection bias in gene extraction on the basis of
        microarray gene-expression data", PNAS 99, 2002.

        Markus Ojala and Gemma C. Garriga, "Permutation Tests for Studying Classifier Performance", JMLR 11, 2010.
    """
    check_count("n_random", n_random, 0)
    check_count("permutations", permutations, 0)
    check_selector(selector, has_test=test is not None)
    own = [unfrozen(selector)]
    models = final_models(model, *own)
    cv = list(cv) if isinstance(cv, Iterator) else cv  # Each permutation reads it again.
    with open_checkpoint(checkpoint, "assessment") as opened:
        dataset = _encode(own, X, y, groups, sample_weight, models, scoring, task, opened)
        cohort = None if test is None else Cohort.of(test, groups)
        study = Study.of(own, dataset, cv, models, scoring, time, random_state, keep, opened, cohort)
        assessment = study.assess([(selector, opened)], n_random, refits=True)[0]
        if permutations:
            begun = as_begun(models, opened.fact("model"))

            def set_up(permuted: Dataset, part: Checkpoint) -> Study:
                return Study.of(own, permuted, cv, begun, study.task.scoring, time, study.seed, keep, part)

            assessment = with_permutations(assessment, study, selector, dataset, set_up, permutations, opened)
            if test is None and isinstance(cv, Iterable | PredefinedSplit) and not isinstance(cv, str):
                assessment = replace(assessment, notices=(*assessment.notices, FIXED_FOLDS))
    return replace(assessment, target=_name_of(y))


@collective("compare")
def compare(
    methods: Mapping[str, Any] | Iterable[Any],
    X: Any,
    y: Any,
    cv: Any = DEFAULT_FOLDS,
    groups: Any = None,
    random_state: Any = 0,
    *,
    model: Any = "auto",
    scoring: Any = "auto",
    task: str = "auto",
    sample_weight: Any = None,
    time: Any = None,
    keep: Any = None,
    checkpoint: Any = None,
) -> pd.DataFrame:
    """Assess several selectors on the same outer folds, with the same final model.

    Each selector is treated as in ``assess``. Scores within about one standard error of each other are not
    clearly different, so among those prefer the smaller and more stable subsets.

    Args:
        methods: A list of selectors, or a dict of them by label. Text stands for a ``FeatureSelector``:
            ``"forward"`` names its search, and ``"best_first:cfs"`` its search and its evaluator.
        X: A DataFrame or an array, with a column for each feature.
        y: Each row's class or number.
        cv: The outer folds. Give a number of shuffled, stratified folds, a scikit-learn splitter, or a list of
            ``(train, test)`` row indices.
        groups: Each row's group, such as its patient. No group is on both sides of an outer or an inner fold.
        random_state: The seed of the folds, and of each selector that has none of its own.
        model: The final model, as for ``assess``. Here ``"auto"`` is always the best of the three families
            within training rows, and the notices say where a method costs another family.
        scoring: The metric for the held-out rows, as for ``FeatureSelector``. ``"auto"`` is the first method's.
        task: ``"classification"``, ``"regression"`` or ``"auto"``, as for ``assess``. All methods share it.
        sample_weight: Each row's weight, in selecting, training and scoring.
        time: Each row's time, as for ``assess``.
        keep: Columns that screening must not set aside, in addition to each ``FeatureSelector``'s own ``keep``.
        checkpoint: The path of a file in which progress is saved, so that the same call resumes from it.

    Returns:
        A DataFrame with a row for each method, and a last row for all features. Its columns are ``score``,
        ``standard_error``, ``gain``, ``gain_standard_error``, ``size``, ``stability`` and ``seconds``, as in an
        ``Assessment``. Its ``attrs`` hold ``task``, ``scoring``, ``model``, ``folds``, ``seed`` and
        ``notices``.

    Example:
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True, as_frame=True)
        >>> from sklearn.feature_selection import SelectKBest
        >>> table = jaxfs.compare({"forward": "forward:knn", "ANOVA": SelectKBest(k=2)}, X, y, cv=3)
        >>> table.index.tolist()
        ['forward', 'ANOVA', 'all features']
    """
    selectors = _labelled(methods)
    for selector in selectors.values():
        check_selector(selector)
    models = final_models(model)
    with open_checkpoint(checkpoint, "comparison") as opened:
        listed = list(selectors.values())
        dataset = _encode(listed, X, y, groups, sample_weight, models, scoring, task, opened)
        study = Study.of(listed, dataset, cv, models, scoring, time, random_state, keep, opened)
        parts = [(selector, opened.part(f"method{index}")) for index, selector in enumerate(listed)]
        assessments = dict(zip(selectors, study.assess(parts, n_random=0, refits=False), strict=True))
    columns = "score", "standard_error", "gain", "gain_standard_error", "size", "stability", "seconds"
    rows = [{name: getattr(assessment, name) for name in columns} for assessment in assessments.values()]
    first, everything = next(iter(assessments.values())), SCORES["baseline_score"]
    baseline = first.summary.drop(columns="spread").to_dict("index").get(everything, {})
    rows.append(baseline | {"size": study.baseline.size})
    table = pd.DataFrame(rows, pd.Index([*assessments, everything], name="method"))
    table.attrs = {
        "task": first.task,
        "scoring": first.scoring,
        "model": first.model,
        "folds": len(study.folds),
        "seed": first.seed,
        "notices": _pooled_notices(assessments),
    }
    return table


def _encode(
    selectors: list[Any],
    X: Any,
    y: Any,
    groups: Any,
    sample_weight: Any,
    models: list[FinalModel],
    scoring: Any,
    task: str,
    checkpoint: Checkpoint,
) -> Dataset:
    """Encode the table for one task, which every selector, the final model and the metric must serve."""
    needs: list[Need] = []
    tasks = [task]
    for selector in selectors:
        for step in steps_of(selector):
            if isinstance(step, FeatureSelector):
                needs += selector_needs(step)
                tasks.append(step.task)
            else:
                needs += needs_of_other(step)
    needs += [*(model.need for model in models), *needs_of(scoring=scoring)]
    for each in tasks:
        check_choice("task", each, ("auto", *TASKS))
    if len(named := set(tasks) - {"auto"}) > 1:
        raise ValueError(
            "task is given as both 'classification' and 'regression'. A selector's own task must be 'auto', or "
            "the same as the others."
        )
    excludes = [each.exclude if isinstance(each, FeatureSelector) else None for each in selectors]
    task, excluded = next(iter(named), "auto"), partial(excluded_by_all, excludes)
    return encode_table(
        X, y, groups, sample_weight, task, needs, checkpoint.task_taken, excluded, checkpoint.allows_sparse
    )


def _name_of(y: Any) -> str | None:
    """The name of a Series, or of a frame's one column."""
    name = next(iter(y.columns)) if hasattr(y, "columns") else getattr(y, "name", None)
    return None if name is None else str(name) or None


def _labelled(methods: Mapping[str, Any] | Iterable[Any]) -> dict[str, Any]:
    if isinstance(methods, str) or not isinstance(methods, Iterable):
        methods = [methods]
    if not isinstance(methods, Mapping):
        methods = {each if isinstance(each, str) else " ".join(repr(each).split()): each for each in methods}
    if not methods:
        raise ValueError("methods must hold at least one selector.")
    return {
        label: FeatureSelector(*each.split(":", 1)) if isinstance(each, str) else each
        for label, each in methods.items()
    }


def _pooled_notices(assessments: Mapping[str, Assessment]) -> tuple[str, ...]:
    """Each distinct notice. One that only some methods gave begins with their labels."""
    methods_by_notice = defaultdict(list)
    for label, assessment in assessments.items():
        for notice in *assessment.notices, *assessment.losses:
            methods_by_notice[notice].append(str(label))
    return tuple(
        notice if len(labels) == len(assessments) else f"{', '.join(labels)}: {notice}"
        for notice, labels in methods_by_notice.items()
    )
