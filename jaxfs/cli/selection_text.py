"""What ``jaxfs select`` prints: the report in brief, in the same order."""

from collections.abc import Hashable
from typing import TYPE_CHECKING

from jaxfs._utils.text import score_text, shortfalls_text
from jaxfs.cli.output import table_lines

if TYPE_CHECKING:
    from jaxfs import Assessment, Result

_MAX_FEATURES = 10


def selection_lines(result: "Result", target: Hashable) -> list[str]:
    assert result.provenance is not None
    return [
        f"{'Interrupted. The best so far is' if result.interrupted else 'Selected'} {len(result.selected):,} of "
        f"{len(result.support):,} features to predict {str(target)!r}, from {result.provenance.n_rows:,} rows:",
        *(f"  {name}" for name in result.selected),
        *([] if result.cost is None else [f"They cost {result.cost:g}."]),
    ]


def evidence_lines(result: "Result", assessment: "Assessment") -> list[str]:
    """The held-out score by size, and the selected features that matter most."""
    import pandas as pd

    from jaxfs.report.findings import Findings

    findings, lines = Findings("", result, assessment), []
    if len(curve := assessment.curve) > 1:
        rows = table_lines(curve.rename(columns={"standard_error": "std. error"}))
        lines += ["", "The held-out score by the number of features:", *(f"  {row}" for row in rows)]
    shown = findings.order[:_MAX_FEATURES]
    columns = {"loss if dropped": findings.drop_losses[shown]}
    if len(assessment.folds) > 1:
        columns["folds that chose it"] = assessment.masks[:, shown].mean(axis=0)
    table = pd.DataFrame(columns, [result.feature_names[each] for each in shown])
    rows = table_lines(table, assessment.score, **{"folds that chose it": ".0%"})
    which = (
        f"The {len(shown)} selected features that matter most"
        if len(shown) < len(result.selected)
        else "Each selected feature"
    )
    return [*lines, "", f"{which}, on held-out rows:", *(f"  {row}" for row in rows)]


def search_lines(result: "Result") -> list[str]:
    model = f", by {result.model}" if result.model else ""
    lines = [f"The search's own {result.scoring}{model} (optimistic): {score_text(result.score)}"]
    if result.shortfalls:
        lines.append(f"What each family gives up against its best size: {shortfalls_text(result.shortfalls)}")
    return [
        *lines,
        f"{result.trials:,} trials in {result.seconds:.1f} s on {result.backend}, seed {result.seed}",
    ]
