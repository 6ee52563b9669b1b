"""Decides what an assessment shows, and says it in words."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from jaxfs._utils.text import score_text
from jaxfs.analysis.uncertainty import LEVEL, Estimate
from jaxfs.data.targets import CLASSIFICATION, REGRESSION

NO_SIGNAL, BETTER, NO_WORSE, WORSE, UNCLEAR = "no signal", "better", "no worse", "worse", "unclear"
GUESSES = {
    CLASSIFICATION: "the commonest class",
    REGRESSION: "the mean",
}  # A model with no features predicts these.
_SIGNIFICANT = 0.05
_MIN_STABILITY = 0.4  # Nogueira, Sechidis and Brown call agreement below this poor.


@dataclass(frozen=True)
class Evidence:
    """How one model did on the held-out rows.

    Attributes:
        score: Its score with the subset.
        gain: That score minus its score with all features.
        signal: That score minus the score of no features.
        baseline_signal: Its score with all features minus the score of no features.
        margin: The largest loss that still counts as no worse.
        is_error: Whether the scores are negated errors.
    """

    model: str
    score: float
    gain: Estimate
    signal: Estimate
    baseline_signal: Estimate
    margin: float
    is_error: bool

    @property
    def outcome(self) -> str:
        # On noise, fewer columns really do overfit less. So a gain counts only once there is a signal.
        if self.signal.low <= 0:
            return NO_SIGNAL
        if self.gain.low > 0:
            return BETTER
        if self.gain.low > -self.margin:
            return NO_WORSE
        return WORSE if self.gain.high < 0 else UNCLEAR

    @property
    def has_lost(self) -> bool:
        """Whether there was a signal to lose, and the loss is clear or is estimated at over half the margin."""
        return self.baseline_signal.low > 0 and (self.gain.high < 0 or self.gain.value < -self.margin / 2)

    @property
    def change(self) -> str:
        """Such as "Ridge scores 0.0100 below all features"."""
        value = self.gain.value
        gap = score_text(abs(value), self._beside)
        if not value:
            return f"{self.model} scores the same as with all features"
        if self.is_error:
            return (
                f"{self.model}'s error is {gap} {'lower' if value > 0 else 'higher'} than with all features"
            )
        return f"{self.model} scores {gap} {'above' if value > 0 else 'below'} all features"

    @property
    def change_with_interval(self) -> str:
        """The same, followed by such as "(95% interval for the change: -0.0300 to +0.0100)"."""
        _, error, low, high = self.gain
        ends = (-high, -low) if self.is_error else (low, high)
        interval = " to ".join("+" * (end > 0) + score_text(end, self._beside) for end in ends)
        return self.change + f" ({LEVEL:.0%} interval for the change: {interval})" * (not math.isnan(error))

    @property
    def _beside(self) -> float:
        """The number whose decimals the gain is shown with. A gain must not read as zero unless it is."""
        reads_as_zero = not score_text(abs(self.gain.value), self.score).strip("0.")
        return self.gain.value if self.gain.value and reads_as_zero else self.score


def verdict(
    headline: Evidence, others: Sequence[Evidence], task: str, keeps_all: bool, stability: float
) -> str:
    """One sentence on whether selection helped, and a second if the subset is unstable."""
    if headline.outcome == NO_SIGNAL:
        return _no_signal(headline, others, task)
    if math.isnan(headline.gain.value):
        return f"Whether selection helped is unknown: {headline.model} failed on all features."
    if keeps_all:
        return "Selection changed nothing: it kept all the features."
    losers = [each for each in others if each.has_lost]
    lead = {
        BETTER: "Selection helped",
        NO_WORSE: f"Selection did no harm beyond a margin of {score_text(headline.margin, headline.score)}",
        WORSE: "Selection did harm",
        UNCLEAR: "There are too few rows to tell whether selection helped",
    }[headline.outcome]
    if math.isnan(headline.gain.error):
        lead = "One split cannot tell whether selection helped"
    went_well = headline.outcome in (BETTER, NO_WORSE)
    within_margin = headline.outcome == NO_WORSE and all(each.gain.value > -each.margin for each in losers)
    if losers and went_well and not within_margin:
        lead = f"Selection {'does' if any(each.gain.high < 0 for each in losers) else 'may'} not suit every model"
    losses = f", {'but' if went_well else 'and'} {', and '.join(each.change for each in losers)}" * bool(
        losers
    )
    advice = (
        f" The subset is unstable (stability {stability:.2f}), so to learn which features matter, use "
        "'jaxfs relevant' or AllRelevantSelector."
    )
    return f"{lead}: {headline.change_with_interval}{losses}.{advice * (stability < _MIN_STABILITY)}"


def on_chance(outcome: str, p_value: float, n_permutations: int) -> str:
    """A sentence on the permutation test, to follow a verdict with this outcome."""
    figure = f"p = {p_value:.3g} from {n_permutations:,} permutation{'s' * (n_permutations > 1)}"
    if p_value <= _SIGNIFICANT:
        if outcome == NO_SIGNAL:
            return f"Yet the score is better than chance ({figure}), so there may be a weak signal."
        return f"The score is better than chance ({figure})."
    if p_value == 1 / (1 + n_permutations):
        return f"No permuted target scored as well, but they are too few to rule out chance ({figure})."
    return f"The score could be due to chance ({figure})."


def _no_signal(headline: Evidence, others: Sequence[Evidence], task: str) -> str:
    """The headline model found no signal. Name any other that found one, or that lost one with the subset."""
    found = [each.model for each in others if each.signal.low > 0]
    lost = [each.model for each in (headline, *others) if each.signal.low <= 0 < each.baseline_signal.low]
    exceptions = [
        f"{' and '.join(models)} {'does' if len(models) == 1 else 'do'}{condition}"
        for models, condition in ((found, ""), (lost, " with all features"))
        if models
    ]
    losses = "".join(f"; {each.change}" for each in others if each.has_lost and each.model in found)
    return (
        f"No signal was found: with the selected features, {headline.model} does not clearly beat always "
        f"predicting {GUESSES[task]}{', though ' * bool(exceptions)}{', and '.join(exceptions)}{losses}."
    )
