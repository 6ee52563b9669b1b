"""C4.5 written the plain, recursive way, as an independent check of the compiled code."""

from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
from scipy.stats import norm

SMALL = 1e-6


@dataclass
class Node:
    counts: np.ndarray
    test: tuple | None = None
    children: list = field(default_factory=list)

    def leaves(self):
        return [leaf for child in self.children for leaf in child.leaves()] or [self]


def bits(counts):
    counts = np.array([count for count in counts if count > SMALL])
    return -(counts * np.log2(counts / counts.sum())).sum()


def errors(counts):
    return counts.sum() - counts.max()


class PlainC45:
    """Rows are passed down as one weight for every training row, 0 for those that are elsewhere."""

    def __init__(self, dataset, features, confidence=0.25, min_leaf_rows=2, prune=True, raise_subtrees=True):
        self.data, self.features, self.n_levels = dataset, features, dataset.schema.n_levels
        self.least, self.confidence, self.raise_subtrees = min_leaf_rows, confidence, raise_subtrees
        self.deviate, self.n_raised = norm.isf(confidence), 0
        self.root = self.collapse(self.grow(dataset.weights))
        if prune:
            self.root = self.prune(self.root, dataset.weights)

    def count(self, weights):
        return np.bincount(self.data.labels, weights, self.data.n_classes)

    def sides(self, test, values):
        feature, threshold = test
        column = values[..., feature]
        if threshold is None:
            return [column == level for level in range(self.n_levels[feature])]
        return [column <= threshold, column > threshold]

    def send(self, test, weights):
        parts = [weights * side for side in self.sides(test, self.data.values)]
        missing = weights * np.isnan(self.data.values[:, test[0]])
        return [part + missing * part.sum() / np.sum(parts) for part in parts]

    def rate(self, test, weights):
        """The gain, the entropy of the branches, and their weights."""
        table = np.array([self.count(weights * side) for side in self.sides(test, self.data.values)])
        gain = bits(table.sum(axis=0)) - sum(map(bits, table))
        spread = bits([*table.sum(axis=1), weights.sum() - table.sum()])
        return gain / weights.sum(), spread / weights.sum(), table.sum(axis=1)

    def best_test(self, feature, weights):
        if self.n_levels[feature]:
            gain, spread, branches = self.rate((feature, None), weights)
            return (gain, gain / spread, (feature, None)) if sum(branches > self.least - SMALL) > 1 else None
        column = self.data.values[:, feature]
        known = weights * ~np.isnan(column)
        least = max(self.least, min(0.1 * known.sum() / self.data.n_classes, 25))
        best, n_cuts = (0, 1, None), 0
        for low, high in pairwise(np.unique(column[known > 0])):
            test = feature, column[column <= (low + high) / 2].max()
            gain, spread, branches = self.rate(test, weights)
            if branches.min() > least - SMALL:
                n_cuts += 1
                best = (gain, spread, test) if gain > best[0] + SMALL else best
        gain = best[0] - np.log2(max(n_cuts, 1)) / weights.sum()
        return (gain, gain / best[1], best[2]) if gain > SMALL else None

    def grow(self, weights):
        node = Node(self.count(weights))
        if errors(node.counts) < SMALL or weights.sum() < 2 * self.least - SMALL:
            return node
        options = [option for feature in self.features if (option := self.best_test(feature, weights))]
        usual = [
            each for each in self.features if self.n_levels[each] < 0.3 * self.data.weights.sum() - SMALL
        ]
        gains = [gain for gain, _, test in options if test[0] in usual or not usual]
        best = 0
        for gain, ratio, test in options:
            if gains and gain >= np.mean(gains) - 1e-3 and ratio > best + SMALL:
                best, node.test = ratio, test
        if node.test:
            node.children = [self.grow(part) for part in self.send(node.test, weights)]
        return node

    def collapse(self, node):
        if sum(errors(leaf.counts) for leaf in node.leaves()) >= errors(node.counts) - 1e-3:
            return Node(node.counts)
        return Node(node.counts, node.test, [self.collapse(child) for child in node.children])

    def added_errors(self, n, e):
        if e < 1:
            base = n * (1 - self.confidence ** (1 / n))
            return base + e * (self.added_errors(n, 1) - base)
        if e + 0.5 >= n:
            return max(n - e, 0)
        z, p = self.deviate, (e + 0.5) / n
        return (
            n * (p + z**2 / (2 * n) + z * np.sqrt(p * (1 - p) / n + z**2 / (4 * n**2))) / (1 + z**2 / n) - e
        )

    def estimate(self, node, weights):
        if weights.sum() < SMALL:
            return 0
        if node.children:
            return sum(map(self.estimate, node.children, self.send(node.test, weights)))
        wrong = errors(self.count(weights))
        return wrong + self.added_errors(weights.sum(), wrong)

    def prune(self, node, weights):
        leaf = Node(self.count(weights))
        if not node.children:
            return leaf
        node = Node(
            leaf.counts, node.test, list(map(self.prune, node.children, self.send(node.test, weights)))
        )
        heaviest = max(reversed(node.children), key=lambda child: round(child.counts.sum(), 6))
        as_leaf, as_subtree = self.estimate(leaf, weights), self.estimate(node, weights)
        as_raised = self.estimate(heaviest, weights) if self.raise_subtrees else np.inf
        if as_leaf <= min(as_subtree, as_raised) + 0.1:
            return leaf
        if as_raised <= as_subtree + 0.1:
            self.n_raised += 1
            return self.prune(heaviest, weights)
        return node

    def probabilities(self, query, node=None):
        node = node or self.root
        if node.children:
            filled = [child.counts.sum() > SMALL for child in node.children]
            if np.isnan(query[node.test[0]]):
                children = [
                    child for child, is_filled in zip(node.children, filled, strict=True) if is_filled
                ]
                blend = sum(child.counts.sum() * self.probabilities(query, child) for child in children)
                return blend / node.counts.sum()
            for child, is_filled, side in zip(
                node.children, filled, self.sides(node.test, query), strict=True
            ):
                if side and is_filled:
                    return self.probabilities(query, child)
        return node.counts / node.counts.sum()
