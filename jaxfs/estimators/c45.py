"""C4.5 as a scikit-learn classifier."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool, Float, Int
from sklearn.utils.validation import check_is_fitted

from jaxfs.estimators.classifier import WrapperClassifier
from jaxfs.evaluators.c45 import C45
from jaxfs.evaluators.c45.layout import TOLERANCE, Tree
from jaxfs.evaluators.c45.trees import tree_predictions
from jaxfs.evaluators.wrapper import Predictor


class C45Classifier(WrapperClassifier):
    """A C4.5 decision tree, for tables that mix numeric, nominal and missing values.

    It is the model with which the ``C45`` evaluator scores subsets, and follows the rules of Weka's J48.

    Args:
        confidence: The confidence level of pruning, above 0 and up to 0.5. Lower values prune more.
        min_leaf_rows: The weight of rows that at least two branches of a split must have.
        prune: Whether to prune subtrees that do not lower the estimated error.
        raise_subtrees: Whether pruning may replace a node with its heaviest child.

    Attributes:
        classes_: The classes seen in ``fit``, sorted.
        n_leaves_: The number of leaves. A level without training rows has a leaf too, unless its feature has
            over 256 levels.
        n_nodes_: The number of nodes, leaves included.

    Example:
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True, as_frame=True)
        >>> print(jaxfs.C45Classifier(min_leaf_rows=10).fit(X, y).export_text())
        petal width (cm) <= 0.6: 0 (50.0)
        petal width (cm) > 0.6
        |   petal width (cm) <= 1.7: 1 (54.0/5.0)
        |   petal width (cm) > 1.7: 2 (46.0/1.0)

    References:
        J. R. Quinlan. C4.5: Programs for Machine Learning. Morgan Kaufmann, 1993.
    """

    def __init__(
        self,
        *,
        confidence: float = 0.25,
        min_leaf_rows: int = 2,
        prune: bool = True,
        raise_subtrees: bool = True,
    ) -> None:
        self.confidence = confidence
        self.min_leaf_rows = min_leaf_rows
        self.prune = prune
        self.raise_subtrees = raise_subtrees

    def export_text(self) -> str:
        """Write the tree as text.

        Returns:
            A line for each branch. A leaf shows its class, its training weight and, after a slash, the weight
            that it misclassifies.
        """
        check_is_fitted(self)
        nodes = self._tree.nodes
        if len(nodes) == 1:
            return self._describe_leaf(0)
        lines, pending = [], [(0, -1)]
        while pending:
            index, depth = pending.pop()
            first_child, n_children = nodes["first_child"][index], nodes["n_children"][index]
            pending += [(first_child + branch, depth + 1) for branch in reversed(range(n_children))]
            if index:
                outcome = "" if n_children else f": {self._describe_leaf(index)}"
                lines.append("|   " * depth + self._describe_branch(index) + outcome)
        return "\n".join(lines)

    def _describe_branch(self, index: int) -> str:
        parent = self._tree.nodes[self._tree.nodes["parent"][index]]
        feature, branch = parent["feature"], self._tree.nodes["branch"][index]
        name, levels = self._train.schema.names[feature], self._train.schema.levels[feature]
        if levels is not None:
            return f"{name} = {levels[branch]}"
        return f"{name} {'>' if branch else '<='} {parent['threshold']:.15g}"

    def _describe_leaf(self, index: int) -> str:
        node, class_weights = self._tree.nodes[index], self._tree.class_weights
        label = class_weights[node["parent"] if node["weight"] < TOLERANCE else index].argmax()
        errors = node["weight"] - class_weights[index, label]
        weights = (node["weight"], errors) if errors > TOLERANCE else (node["weight"],)
        return f"{self._train.classes[label]} ({'/'.join(str(round(float(each), 2)) for each in weights)})"

    def _wrapper(self) -> C45:
        return C45(**self.get_params())

    def _learn(self) -> None:
        self._tree = self._wrapper().tree(self._train)
        self.n_nodes_ = len(self._tree.nodes)
        self.n_leaves_ = int((self._tree.nodes["n_children"] == 0).sum())
        self._forget_rows()

    def _predictor(self, queries: Float[np.ndarray, "queries features"]) -> Predictor:
        return _FittedTree(self._tree, queries)


@dataclass(frozen=True)
class _FittedTree(Predictor):
    """Predicts with a fitted tree. It ignores the mask, since a classifier always uses every feature."""

    tree: Tree
    queries: Float[np.ndarray, "queries features"]

    def probabilities(self, masks: Bool[np.ndarray, "1 features"]) -> Float[np.ndarray, "1 queries classes"]:
        return tree_predictions(self.tree, self.queries, keep_probabilities=True)[1][None]

    def predict(self, masks: Bool[np.ndarray, "1 features"]) -> Int[np.ndarray, "1 queries"]:
        return tree_predictions(self.tree, self.queries, keep_probabilities=False)[0][None]
