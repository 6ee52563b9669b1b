"""A paragraph for the methods section of a paper. It is made only from what the results recorded."""

import math
from collections.abc import Iterator
from typing import Any

from jaxfs import __version__
from jaxfs._utils.text import metric_name, score_text, with_error
from jaxfs.analysis.assessment import Assessment
from jaxfs.data.targets import REGRESSION
from jaxfs.engine.provenance import plain, versions
from jaxfs.engine.result import Result
from jaxfs.evaluators.families import FAMILIES, LINEAR, NEIGHBOURS, TREES
from jaxfs.report.columns import in_words
from jaxfs.report.findings import Findings, named
from jaxfs.selection.default.own_model import OWN_MODEL_LOSS
from jaxfs.selection.default.proposal import DEFAULT_LOSS
from jaxfs.selection.registry import EVALUATORS, SEARCHES

FAMILY_NAMES = {TREES: "gradient-boosted trees", LINEAR: "a linear model", NEIGHBOURS: "nearest neighbours"}
_BUILT_IN: dict[str, Any] = {kind.__name__: kind for kind in (*SEARCHES.values(), *EVALUATORS.values())}
_NOT_METHODS = "backend", "estimator", "filter"


def methods(findings: Findings) -> str:
    result, assessment = findings.result, findings.assessment
    sentences = list(_selection(result, findings)) if result else []
    if assessment:
        sentences += _estimate(assessment, findings)
    return " ".join([*sentences, *findings.notices.sampling])


def loss_units(result: Result) -> str:
    """What the default's allowed loss and shortfalls are measured in."""
    assert result.provenance is not None
    settings = result.provenance.settings
    if (
        settings["scoring"] not in ("auto", None)
        and settings["evaluator"]["options"]["allowed_loss"] != "auto"
    ):
        return metric_name(result.scoring)
    return metric_name("r2") if result.task == REGRESSION else "Brier skill"


def _selection(result: Result, findings: Findings) -> Iterator[str]:
    assert result.provenance is not None
    settings, used = result.provenance.settings, result.provenance.versions
    yield (
        f"We selected features to predict {findings.target or 'the target'} ({result.task}) from "
        f"{result.provenance.n_rows:,} rows and {len(result.support):,} columns, with jaxfs {used['jaxfs']} "
        f"(JAX {used['jax']}, scikit-learn {used['scikit-learn']}; seed {result.seed})."
    )
    if settings.get("screen"):  # A result that does not record this is from before there was any screening.
        yield "The table was first screened for identifiers, row numbers, and copied or related rows."
    else:
        yield "The table was not screened for identifiers or related rows."
    reading = result.provenance.reading
    for role, sentence in (
        ("groups", "Rows with the same {!r} stayed on one side of every split."),
        ("time", "Rows were predicted only from earlier ones, by {!r}."),
        ("weights", "Rows were weighted by {!r}."),
    ):
        if role in reading:
            yield sentence.format(reading[role])
    is_default = (settings["search"]["class"], settings["evaluator"]["class"]) == (
        "SeededCHC",
        "ModelFamilies",
    )
    yield from (_default if is_default else _named)(result, settings)
    if limits := list(_limits(settings)):
        yield f"The selection was constrained: {in_words(limits)}."
    if len(result.masks) > 1:
        yield f"The best of {len(result.masks):,} runs was kept."
    lead = "The search was interrupted, and its best subset had" if result.interrupted else "This selected"
    yield f"{lead} {_count(len(result.selected), 'feature')}."


def _default(result: Result, settings: dict[str, Any]) -> Iterator[str]:
    model, allowed_loss = (settings["evaluator"]["options"][name] for name in ("model", "allowed_loss"))
    # Leave-one-out applies only to the score that the default reports.
    folds = _validation("auto" if settings["cv"] == "loo" else settings["cv"])
    if not (model is None or isinstance(model, str)):
        units, tolerance = (
            metric_name(result.scoring),
            OWN_MODEL_LOSS if allowed_loss == "auto" else allowed_loss,
        )
        yield (
            f"The default method proposed up to six subsets, and {result.model or model['class']} scored them by "
            f"{units} in {folds}. The smallest within {tolerance:g} of the best score was kept, "
            "with the first proposal favoured by half a standard error."
        )
        return
    tolerance = DEFAULT_LOSS[result.task] if allowed_loss == "auto" else allowed_loss
    families = FAMILIES if model is None else (model,)
    eliminating = [FAMILY_NAMES[each] for each in families if each != NEIGHBOURS]
    yield (
        f"Features were eliminated recursively by their importance to {in_words(eliminating)}. The elimination was "
        f"repeated within {folds}, to find the fewest features at which {'each' if model is None else 'that'} model "
        f"came within {tolerance:g} in {loss_units(result)} of its best score."
    )
    if NEIGHBOURS in families:
        yield "If few remained, any others that clearly helped nearest neighbours were added."
    search = settings["search"]["options"]
    if search["trials"] > search["population"]:
        yield f"A genetic search (CHC) then tried {result.trials:,} subsets near that one."


def _named(result: Result, settings: dict[str, Any]) -> Iterator[str]:
    search, evaluator, cv = settings["search"], settings["evaluator"], settings["cv"]
    usual_cv = getattr(_BUILT_IN.get(evaluator["class"]), "default_cv", "auto")
    folds = _validation(usual_cv if cv == "auto" else cv)
    scored = f"The search {_described(search)} tried {_count(result.trials, 'subset')}, each scored by"
    if usual_cv is None:
        yield f"{scored} the filter {_described(evaluator)}."
    elif evaluator["class"] == "SmoothNeighbours" and search["class"] in ("SeededCHC", "Gates"):
        yield (
            f"The columns were ranked, and the search {search['class']} tried {_count(result.trials, 'subset')}, "
            f"starting from the top of that ranking. Each was scored by {_described(evaluator)}, a soft vote of "
            f"nearest neighbours, in {folds}."
        )
    elif evaluator["class"] in (*_BUILT_IN, "SklearnModel", "ModelFamilies"):
        model = _described(
            evaluator["options"]["estimator"] if evaluator["class"] == "SklearnModel" else evaluator
        )
        yield f"{scored} the {metric_name(result.scoring)} of {model} in {folds}."
    else:  # Nothing records whether a user's own evaluator holds rows out.
        yield f"{scored} {evaluator['class']}."
    if guide := search["options"].get("filter"):
        yield f"The search was also guided by the filter {_described(guide)}."


def _estimate(assessment: Assessment, findings: Findings) -> Iterator[str]:
    n_train, n_queries = assessment.folds[["train_rows", "query_rows"]].iloc[0]
    if not findings.result:
        yield (
            f"We assessed a way of selecting among {len(assessment.feature_names):,} features to predict "
            f"{findings.target or 'the target'} ({assessment.task}) from {findings.n_rows:,} rows, with jaxfs "
            f"{__version__} (scikit-learn {versions()['scikit-learn']})."
        )
    if assessment.on_test:
        yield f"The subset was scored once on a separate test table of {n_queries:,} rows (seed {assessment.seed})."
    elif len(assessment.folds) == 1:
        yield (
            f"To estimate the score on new rows, the whole selection was made on {n_train:,} rows and scored on "
            f"{n_queries:,} others (seed {assessment.seed})."
        )
    else:
        yield (
            "To estimate the score on new rows, the whole selection was repeated on the training rows of each of "
            f"{len(assessment.folds):,} outer folds (nested cross-validation, seed {assessment.seed})."
        )
    if assessment.others:
        yield (
            f"The subsets were scored by {in_words(assessment.by_model.index.tolist())}, of which the first did "
            "best within training rows."
        )
    error = " (standard error)" * math.isfinite(assessment.standard_error)
    scores = [f"{with_error(assessment.score, assessment.standard_error)}{error} with the selected features"]
    for score, label in (assessment.baseline_score, "all features"), (assessment.majority_score, "none"):
        scores += [f"{score_text(score, assessment.score)} with {label}"] * math.isfinite(score)
    yield f"The held-out {metric_name(assessment.scoring)} of {assessment.model} was {in_words(scores)}."
    if assessment.p_value is not None:
        repeated = "the scoring was" if assessment.on_test else "the selection and its scoring were"
        yield (
            f"In a permutation test, {repeated} repeated "
            f"{_count(len(assessment.permuted_scores), 'time')} with {assessment.permuted} "
            f"(p = {assessment.p_value:.3g})."
        )


def _described(part: Any) -> str:
    """A recorded search or model by its class. A built-in one also gets the options that are not its defaults."""
    if not isinstance(part, dict):
        return str(part)
    name, options = part["class"], part["options"]
    if name == "Pipeline":
        return f"a pipeline of {in_words([_described(step) for _, step in options['steps']])}"
    usual = plain(_BUILT_IN[name]())["options"] if name in _BUILT_IN else options
    changed = [
        f"{option}={value}"
        for option, value in options.items()
        if value != usual.get(option) and option not in _NOT_METHODS and not isinstance(value, dict | list)
    ]
    return name + f" ({', '.join(changed)})" * bool(changed)


def _validation(cv: Any) -> str:
    if isinstance(cv, int):
        return f"{cv}-fold cross-validation"
    if isinstance(cv, list):
        return _count(len(cv), "given split")
    if isinstance(cv, dict):
        return f"the splits of {cv['class']}"
    return "leave-one-out cross-validation" if cv == "loo" else "cross-validation"


def _limits(settings: dict[str, Any]) -> Iterator[str]:
    for option, words in ("exclude", "excluded"), ("include", "required"):
        if count := len(named(settings, option)):
            yield f"{_count(count, 'column')} {'was' if count == 1 else 'were'} {words}"
    for option, unset, words in (
        ("min_features", 1, "the size was at least {:,}"),
        ("max_features", None, "the size was at most {:,}"),
        ("max_cost", None, "the cost was at most {:g}"),
        ("cost_penalty", 0, "each unit of cost was penalised by {:g}"),
        ("feature_groups", None, "groups of features were kept or dropped together"),
    ):
        if (value := settings.get(option, unset)) != unset:
            yield words.format(value)


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
