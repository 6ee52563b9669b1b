"""Renders a report as one self-contained HTML page, with the answer first and the evidence after it."""

import base64
import math
from collections.abc import Iterator
from importlib.resources import files
from itertools import compress
from typing import TYPE_CHECKING, cast

import pandas as pd

from jaxfs import __version__
from jaxfs._utils.text import escaped, for_task, metric_words, score_text, typical_score, with_error
from jaxfs.analysis.assessment import SCORES, Assessment
from jaxfs.engine.result import Result
from jaxfs.report import plots
from jaxfs.report.findings import Findings

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_MAX_NAMES_SHOWN = 40
_DPI = 180  # This keeps the plots sharp on high-resolution screens.


def render(findings: Findings) -> str:
    return document(findings.title, _headline(findings), [*_answer(findings), *_evidence(findings)])


def document(title: str, headline: str, body: list[str]) -> str:
    """A whole page around these pieces of markup."""
    return "\n".join(
        [
            '<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">',
            f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            _tag("title", f"{title}: {headline}"),
            f"<style>\n{files('jaxfs.report').joinpath('page.css').read_text()}</style>\n</head>\n<body>",
            _note(title),
            _tag("h1", headline),
            *body,
            _note(f"Made by jaxfs {__version__}."),
            "</body>\n</html>\n",
        ]
    )


def _headline(findings: Findings) -> str:
    task = for_task(findings.task)
    if result := findings.result:
        lead = "Interrupted. The best so far is" if result.interrupted else "Selected"
        return f"{lead} {len(result.selected):,} of {len(result.support):,} features{task}"
    if assessment := findings.assessment:
        return f"Selection keeps about {assessment.size:,.0f} of {len(assessment.feature_names):,} features{task}"
    assert findings.comparison is not None
    return f"Best held-out score among the methods{task}: {_best_method(findings.comparison).name}"


def _answer(findings: Findings) -> Iterator[str]:
    result, assessment, comparison = findings.result, findings.assessment, findings.comparison
    if assessment:
        yield _scores(
            assessment.scoring, assessment.model, *(row for _, row in assessment.summary[:2].iterrows())
        )
        yield _tag("p", assessment.verdict)
        if assessment.others:
            yield from _models(assessment)
    elif result:
        yield _tag("p", "There is no held-out estimate, so how these features do on new rows is unknown.")
    elif comparison is not None:
        best_and_baseline = _best_method(comparison), comparison.loc[SCORES["baseline_score"]]
        yield _scores(comparison.attrs["scoring"], comparison.attrs["model"], *best_and_baseline)
    if not result and assessment and len(assessment.masks) == 1:
        yield from _subset(list(compress(assessment.feature_names, assessment.masks[0])))
    if result:
        yield from _subset(result.selected_names)
        if result.cost is not None:
            yield _tag("p", f"They cost {result.cost:g}.")
        yield _note(
            f"The search's own {metric_words(result.scoring)} is {score_text(result.score)}. That is optimistic, "
            "because it was measured on the rows that chose the features."
        )
    if findings.notices:
        yield _tag("h2", "Notices")
        yield f"<ul>{''.join(_tag('li', notice) for notice in findings.notices)}</ul>"


def _subset(names: list[str]) -> Iterator[str]:
    yield _names(names[:_MAX_NAMES_SHOWN])
    if rest := names[_MAX_NAMES_SHOWN:]:
        yield _collapsed(f"and {len(rest):,} more", _names(rest))


def _models(assessment: Assessment) -> Iterator[str]:
    headings = {"score": "selected", "baseline_score": "all features", "gain_low": "from", "gain_high": "to"}
    yield _table(assessment.by_model.drop(columns="gain_standard_error").rename(columns=headings), "selected")
    yield _note(
        "Each model's held-out score, and its gain with a 95% interval. The first model did best within training "
        "rows, and gives the figures on the rest of this page."
    )


def _evidence(findings: Findings) -> Iterator[str]:
    if findings.comparison is not None:
        yield from _comparison(findings.comparison)
    if findings.assessment:
        yield from _assessment(findings.assessment)
    if findings.result:
        yield from _search(findings.result, findings)


def _comparison(comparison: pd.DataFrame) -> Iterator[str]:
    note = (
        "Held-out {scoring} of {model} over the same {folds} folds, seed {seed}. "
        "Scores within about one standard error of each other are level."
    )
    facts = comparison.attrs | {"scoring": metric_words(comparison.attrs["scoring"])}
    yield _section("Methods compared", note.format(**facts), plots.plot_comparison(comparison))
    formats = {"size": "{:,.1f}", "stability": "{:.2f}", "seconds": "{:.2f}"}
    rounded = {name: comparison[name].map(form.format, na_action="ignore") for name, form in formats.items()}
    yield _table(comparison.assign(**rounded))


def _assessment(assessment: Assessment) -> Iterator[str]:
    yield _tag("h2", "On rows that the search never saw")
    yield _note(
        f"Held-out {metric_words(assessment.scoring)} of {assessment.model}, {assessment.protocol}, "
        f"seed {assessment.seed}."
    )
    yield _table(assessment.summary.dropna(axis=1, how="all"))
    if len(assessment.folds) == 1:
        return
    yield _collapsed("Each fold", _table(assessment.folds.dropna(axis=1, how="all")))
    note = (
        f"The folds kept {assessment.size:.1f} features on average, with stability {assessment.stability:.2f}: "
        "1 if they all agree, about 0 if they agree by chance."
    )
    yield _section("How often each feature was chosen", note, plots.plot_frequencies(assessment))


def _search(result: Result, findings: Findings) -> Iterator[str]:
    note = (
        "The best subsets that the search saw. The selected one need not score highest, since a search may also "
        "weigh size, cost or a smoother loss."
    )
    yield _section(f"Score against {result.trade_off.index.name}", note, plots.plot_trade_off(result))
    yield _section("Convergence", "The score of the best subset so far.", plots.plot_convergence(result))
    if len(result.masks) > 1:
        note = "Runs on the same rows can agree on a feature that will not help on new ones."
        yield _section("How often the runs agree", note, plots.plot_frequencies(result))
    if findings.population is not None and not findings.population.shares.empty:
        note = "The share of the search's subsets that held each feature."
        yield _section("The population over time", note, plots.plot_population(findings.population, result))
    yield _note(
        f"{result.trials:,} trials in {result.seconds:.1f} s on {result.backend}, seed {result.seed}."
    )


def _best_method(comparison: pd.DataFrame) -> pd.Series:
    methods = comparison.drop(index=SCORES["baseline_score"])
    return methods.sort_values(["score", "size"], ascending=[False, True]).iloc[0]


def _scores(scoring: str, model: str, *rows: pd.Series) -> str:
    cards = []
    for row in rows:
        score = _tag("strong", with_error(row["score"], row["standard_error"]))
        cards.append(
            f"<p>{escaped(row.name)}{score}{escaped(f'held-out {metric_words(scoring)} of {model}')}</p>"
        )
    return f'<div class="scores">{"".join(cards)}</div>'


def _section(title: str, note: str, figure: "Figure") -> str:
    from jaxfs.report.picture import as_png

    source = f"data:image/png;base64,{base64.b64encode(as_png(figure, _DPI)).decode()}"
    return f'{_tag("h2", title)}\n{_note(note)}\n<img alt="{escaped(title)}" src="{source}">'


def _table(table: pd.DataFrame, scores: str = "score") -> str:
    labels = [table.index.name or "", *table.columns]
    head = "".join(_tag("th", label.replace("_", " ")) for label in labels)
    beside = typical_score(table[scores])

    def as_cell(value: object) -> str:
        is_score = isinstance(value, float) and not math.isnan(value)
        return _tag("td", score_text(cast(float, value), beside) if is_score else value)

    rows = ("".join(map(as_cell, row)) for row in table.itertuples())
    return f'<div class="scrolls"><table><tr>{"</tr><tr>".join([head, *rows])}</tr></table></div>'


def _names(names: list[str]) -> str:
    return f'<ul class="names">{"".join(_tag("li", name) for name in names)}</ul>'


def _collapsed(label: str, markup: str) -> str:
    return f"<details>{_tag('summary', label)}{markup}</details>"


def _note(text: str) -> str:
    return f'<p class="note">{escaped(text)}</p>'


def _tag(name: str, value: object) -> str:
    return f"<{name}>{escaped(value)}</{name}>"
