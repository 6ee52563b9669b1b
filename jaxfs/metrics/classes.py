"""Metrics of predicted classes, defined as in scikit-learn and averaged over folds."""

from abc import abstractmethod
from collections.abc import Callable

from jaxfs.metrics.base import FoldTargets, Outputs, PositiveClassMetric, ProportionMetric, Scores
from jaxfs.metrics.tallies import BinaryF1Tally, CorrelationTally, ErrorTally, F1Tally, Tally


class TalliedMetric(ProportionMetric):
    """A metric that is a function of counts, so that an accelerator can compute it inside a compiled search."""

    @abstractmethod
    def tally(self, truth: FoldTargets) -> Tally:
        """The tally that counts and scores predictions on these folds."""

    def score(self, outputs: Outputs, truth: FoldTargets) -> Scores:
        return self.tally(truth).scores(outputs)

    def scorer(self, truth: FoldTargets) -> Callable[[Outputs], Scores]:
        return self.tally(truth).scores


class Accuracy(TalliedMetric):
    """The weighted share of rows that are predicted right."""

    name = "accuracy"
    balances_classes = False

    def tally(self, truth: FoldTargets) -> Tally:
        return ErrorTally.of(truth)


class BalancedAccuracy(TalliedMetric):
    """Accuracy with the classes of each fold given equal weight."""

    name = "balanced_accuracy"

    def tally(self, truth: FoldTargets) -> Tally:
        return ErrorTally.of(truth.balanced())


class F1(PositiveClassMetric, TalliedMetric):
    """The harmonic mean of the positive class's precision and recall. A fold with no positive row scores 0."""

    name = "f1"

    def tally(self, truth: FoldTargets) -> Tally:
        return BinaryF1Tally.of(truth)


class MacroF1(TalliedMetric):
    """The mean F1 of the classes that are present or predicted."""

    name = "f1_macro"

    def tally(self, truth: FoldTargets) -> Tally:
        return F1Tally.of(truth)


class MatthewsCorrelation(TalliedMetric):
    """The correlation of the true and the predicted classes. It is 0 if either is constant."""

    name = "matthews_corrcoef"
    lowest = -1.0

    def tally(self, truth: FoldTargets) -> Tally:
        return CorrelationTally.of(truth)
