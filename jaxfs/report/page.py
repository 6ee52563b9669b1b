"""Renders a report as one self-contained HTML page: the decision first, then its evidence, and the search last."""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd

from jaxfs._utils.text import escaped, metric_name, score_text
from jaxfs.analysis.assessment import SCORES, Assessment
from jaxfs.analysis.refits import MAX_DROPPED
from jaxfs.analysis.verdict import GUESSES, NO_SIGNAL
from jaxfs.data.targets import REGRESSION
from jaxfs.engine.result import Result
from jaxfs.report import plots
from jaxfs.report.cards import cards, count_open, fact
from jaxfs.report.columns import in_words
from jaxfs.report.findings import Findings
from jaxfs.report.markup import collapsed, document, names, note, plot, table, tag
from jaxfs.report.methods import FAMILY_NAMES, loss_units, methods

_MAX_SUBSTITUTES = 3
_BALANCED = " (balanced)"
_MODEL_MEANINGS = {
    "HistGradientBoostingClassifier": "gradient-boosted trees",
    "HistGradientBoostingRegressor": "gradient-boosted trees",
    "Ridge": "a linear regression",
    "5-NN": "a vote of the five most similar rows",
}
_METRIC_MEANINGS = {
    "accuracy": "Accuracy is the share of the rows whose class is predicted correctly.",
    "balanced_accuracy": "Balanced accuracy is the share of each class that is predicted correctly, averaged over the "
    "classes.",
    "r2": "R² is the share of the target's variance that the predictions explain.",
    "roc_auc": "ROC AUC is 1 if the classes are ranked perfectly, and 0.5 by chance.",
}


def render(findings: Findings) -> str:
    return document(findings.title, _headline(findings), _body(findings))


def _headline(findings: Findings) -> str:
    purpose = f" to predict {findings.target}" if findings.target else ""
    if result := findings.result:
        lead = "Interrupted. The best so far is" if result.interrupted else "Selected"
        return f"{lead} {len(result.selected):,} of {len(result.support):,} features{purpose}"
    if assessment := findings.assessment:
        return f"Selection keeps about {assessment.size:,.0f} of {len(assessment.feature_names):,} features{purpose}"
    assert findings.comparison is not None
    return f"Best held-out score among the methods{purpose}: {_best_method(findings.comparison).name}"


def _body(findings: Findings) -> Iterator[str]:
    result, assessment = findings.result, findings.assessment
    yield from _answer(findings)
    if findings.comparison is not None:
        yield from _comparison(findings.comparison)
    if assessment:
        yield from _curve(assessment)
    if findings.shown.any():
        yield from _features(findings)
    if assessment and assessment.others:
        yield from _models(assessment)
    yield from findings.notices.sections()
    if result or assessment:
        yield tag("h2", "Methods")
        yield tag("p", methods(findings), "methods")
        yield tag("h2", "Details")
    if assessment:
        yield collapsed("The held-out scores", *_held_out(assessment))
    if result:
        yield collapsed("The search", *_search(result, findings))


def _answer(findings: Findings) -> Iterator[str]:
    result, assessment, comparison = findings.result, findings.assessment, findings.comparison
    yield tag("p", " ".join(_about_the_table(findings)))
    yield from findings.notices.alerts()
    if assessment:
        yield tag("p", assessment.verdict, "verdict")
        yield _scores(
            assessment.summary.drop(index=SCORES["random_score"], errors="ignore").rename(
                index={assessment.summary.index[-1]: "no features"}
            )
        )
        yield note(" ".join(_about_the_scores(assessment)))
    elif result:
        unknown = "There is no held-out estimate, so how these features do on new rows is unknown."
        yield tag("p", unknown, "verdict")
    elif comparison is not None:
        yield _scores(comparison.loc[[_best_method(comparison).name, SCORES["baseline_score"]]])
    if result:
        chosen = [result.feature_names[each] for each in findings.order]
        yield tag("h3", "Selected" + ("" if result.cost is None else f", at a cost of {result.cost:g}"))
        yield names(chosen[: (n_shown := count_open(len(chosen)))])
        if rest := chosen[n_shown:]:
            yield collapsed(f"and {len(rest):,} more", names(rest))


def _about_the_table(findings: Findings) -> Iterator[str]:
    rows = f", in {findings.n_rows:,} rows" if findings.n_rows else ""
    if findings.columns:
        yield f"The target is {findings.target or 'unnamed'}{rows}. {findings.columns.description}"
    else:
        yield f"The target is {'a number' if findings.task == REGRESSION else 'a class'}{rows}."
    if findings.excluded:
        yield "Some of the columns were excluded on request, and no score uses them."


def _scores(rows: pd.DataFrame) -> str:
    boxes, beside = [], rows["score"].iloc[0]
    for label, score, error in rows[["score", "standard_error"]].itertuples():
        margin = "" if math.isnan(error) else f"± {score_text(error, beside)}"
        boxes.append(
            f"<p>{tag('strong', score_text(score, beside))}{tag('span', margin)}{escaped(label)}</p>"
        )
    return f'<div class="scores">{"".join(boxes)}</div>'


def _about_the_scores(assessment: Assessment) -> Iterator[str]:
    yield (
        f"Each score is the {metric_name(assessment.scoring)} ± one standard error on held-out rows, which had no "
        "part in choosing the features or fitting the model."
    )
    yield _METRIC_MEANINGS.get(assessment.scoring, "Higher is better.")
    kind = _MODEL_MEANINGS.get(assessment.model.removesuffix(_BALANCED))
    yield f"The model is {assessment.model}{f', which is {kind}' if kind else ''}."
    if assessment.model.endswith(_BALANCED):
        yield "A balanced model gives every class the same weight."
    yield f"With no features, it predicts {GUESSES[assessment.task]}."
    if len(assessment.folds) > 1:
        yield f"The selection was repeated in {len(assessment.folds)} folds, each holding out other rows."
    else:
        yield f"The estimate comes from {assessment.protocol}."


def _curve(assessment: Assessment) -> Iterator[str]:
    if len(curve := assessment.curve) < 2:
        return
    caption = "The held-out score with the best subset of each size."
    if len(assessment.folds) > 1:
        caption += " Each fold chose its own subsets, which can differ from the list above."
    near = curve["score"][
        (curve["score"] >= assessment.score - assessment.margin) & (curve.index < assessment.size)
    ]
    if len(near) and assessment.outcome != NO_SIGNAL:
        score, selected = (score_text(each, assessment.score) for each in (near.iloc[0], assessment.score))
        caption += (
            f" With only {near.index[0]:,}, the score was {score}, against {selected} for the selection. A size that "
            "is picked for its high score here will do a little worse on new rows."
        )
    yield plot("What fewer features would cost", caption, plots.plot_curve(assessment))
    changes = curve.assign(against_the_selection=curve["score"] - assessment.score)
    yield collapsed("Show as a table", table(changes.rename_axis("features")))


def _features(findings: Findings) -> Iterator[str]:
    if not (findings.assessment or findings.columns or findings.substitutes is not None):
        return
    facts: dict[int, list[str]] = {each: [] for each in findings.order.tolist()}
    guide = [*_add_held_out(facts, findings), *_add_substitutes(facts, findings)]
    is_one_subset = findings.result or (findings.assessment and len(findings.assessment.folds) == 1)
    yield tag("h2", "What each feature does" if is_one_subset else "The features that the folds chose")
    if not np.isnan(findings.drop_losses[findings.order]).all():
        yield note("Those that the model would miss most come first.")
    yield from cards(facts, findings.feature_names, findings.columns, guide)


def _add_held_out(facts: dict[int, list[str]], findings: Findings) -> Iterator[str]:
    """Add each feature's loss and folds to its facts, and yield the sentences that explain them."""
    if not (assessment := findings.assessment):
        return
    losses, n_folds = findings.drop_losses, len(assessment.folds)
    for each, own in facts.items():
        if not math.isnan(losses[each]):
            own.append(fact("Loss if dropped", score_text(losses[each], assessment.score)))
        if n_folds > 1:
            own.append(fact("Chosen in", f"{assessment.masks[:, each].sum()} of {n_folds} folds"))
    yield (
        f"Loss if dropped is how far the held-out {metric_name(assessment.scoring)} falls without that one feature. "
        "It is near zero, or by chance below it, where other features carry the same signal. It is measured only "
        f"for features that a fold chose, and for {MAX_DROPPED} at most."
    )
    if n_folds > 1:
        yield "Each fold selected anew on a part of the rows. A feature that few folds chose may be here by chance."


def _add_substitutes(facts: dict[int, list[str]], findings: Findings) -> Iterator[str]:
    """Add each feature's substitutes to its facts, and yield the sentence that explains them."""
    if (substitutes := findings.substitutes_by_feature) is None:
        yield from ["Substitutes were not looked for."] * bool(findings.result)
        return
    for each in facts.keys() & substitutes.keys():
        others = substitutes[each]
        more = f" and {len(others) - _MAX_SUBSTITUTES} more" * (len(others) > _MAX_SUBSTITUTES)
        facts[each].append(tag("p", f"Substitutes: {', '.join(others[:_MAX_SUBSTITUTES])}{more}"))
    yield (
        "A substitute is a similar column that could take a feature's place at about the same score."
        + " None was found." * (not substitutes)
    )


def _models(assessment: Assessment) -> Iterator[str]:
    yield tag("h2", "Does the selection suit other models?")
    yield note(
        f"Each model's held-out {metric_name(assessment.scoring)}, and what it gains by the selection. The first did "
        "best within training rows, and gives the other held-out figures on this page."
    )
    models, beside = assessment.by_model, assessment.score
    ends = zip(models["gain_low"], models["gain_high"], strict=True)
    intervals = [f"{score_text(low, beside)} to {score_text(high, beside)}" for low, high in ends]
    shown = models[["score", "baseline_score", "gain"]].set_axis(["selected", "all features", "gain"], axis=1)
    yield table(shown.assign(**{"95% interval": intervals}), "selected")


def _comparison(comparison: pd.DataFrame) -> Iterator[str]:
    caption = (
        "Held-out {scoring} of {model} over the same {folds} folds, seed {seed}. "
        "Scores within about one standard error of each other are level."
    )
    facts = comparison.attrs | {"scoring": metric_name(comparison.attrs["scoring"])}
    yield plot("Methods compared", caption.format(**facts), plots.plot_comparison(comparison))
    formats = {"size": "{:,.1f}", "stability": "{:.2f}", "seconds": "{:.2f}"}
    rounded = {name: comparison[name].map(form.format, na_action="ignore") for name, form in formats.items()}
    yield table(comparison.assign(**rounded))


def _held_out(assessment: Assessment) -> Iterator[str]:
    yield table(assessment.summary.dropna(axis=1, how="all"))
    if len(assessment.folds) > 1:
        yield note(
            f"The folds kept {assessment.size:.1f} features on average, with stability {assessment.stability:.2f}: "
            "1 if they all agree, about 0 if they agree by chance."
        )
        yield table(assessment.folds.dropna(axis=1, how="all"))


def _search(result: Result, findings: Findings) -> Iterator[str]:
    model = f", by {FAMILY_NAMES.get(result.model, result.model)}," if result.model else ""
    yield tag(
        "p",
        f"The search's own {metric_name(result.scoring)}{model} is {score_text(result.score)}. That is optimistic, "
        "because it was measured on the rows that chose the features, so do not report it.",
    )
    if result.shortfalls:
        losses = [
            f"{score_text(loss, 1)} for {FAMILY_NAMES[name]}" for name, loss in result.shortfalls.items()
        ]
        yield tag(
            "p",
            f"Against each model's own best size, the subset gives up {loss_units(result)} of {in_words(losses)}.",
        )
    if len(result.trade_off) > 1:
        caption = (
            "The best subsets that the search saw. The selected one need not score highest, since a search may also "
            "weigh size, cost, other models or a smoother loss."
        )
        yield plot(
            f"Score against {result.trade_off.index.name}", caption, plots.plot_trade_off(result), "h3"
        )
    if result.history["score"].nunique() > 1:
        yield plot(
            "Convergence", "The score of the best subset so far.", plots.plot_convergence(result), "h3"
        )
    if len(result.masks) > 1:
        caption = "Runs on the same rows can agree on a feature that will not help on new ones."
        yield plot("How often the runs agree", caption, plots.plot_frequencies(result), "h3")
    # A search without a population logs only its best subset, which may never change.
    if findings.population is not None and len(np.unique(findings.population.shares, axis=0)) > 1:
        caption = "The share of the search's subsets that held each feature."
        yield plot(
            "The population over time", caption, plots.plot_population(findings.population, result), "h3"
        )
    yield note(
        f"{result.trials:,} subsets were scored in {result.seconds:.1f} s on {result.backend}, with seed "
        f"{result.seed}. The file result.json records every setting."
    )


def _best_method(comparison: pd.DataFrame) -> pd.Series:
    methods = comparison.drop(index=SCORES["baseline_score"])
    return methods.sort_values(["score", "size"], ascending=[False, True]).iloc[0]
