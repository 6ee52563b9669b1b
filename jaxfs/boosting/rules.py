"""The rules that define a tree.

They are plain arithmetic, so Numba can compile them for scalars, and NumPy and JAX can call them on arrays.
No product is added to anything, so a compiler cannot change a result by fusing the two.
"""

from typing import Any

ONE = 2**16  # Targets, scores and probabilities are integers, in which this stands for 1.
MISSING = 255  # This is the code of a missing value.
NO_CUT = 256  # A node that is not split has this cut, which sends every row left.


def split_gain(left: Any, right: Any, left_weight: Any, right_weight: Any, penalty: Any) -> Any:
    """How much a split lowers the squared error of one output, given each side's sum of gradients.

    The arguments are float32. A split's gain is the sum over the outputs, each scaled and truncated to an
    integer. A node takes the allowed split of the greatest positive gain. Ties go to the first feature, then to
    sending missing values right, and then to the lowest cut.
    """
    whole = left + right
    apart = left * left / (left_weight + penalty) + right * right / (right_weight + penalty)
    return apart - whole * whole / (left_weight + right_weight + penalty)


def is_allowed(left_weight: Any, right_weight: Any, min_leaf_weight: Any) -> Any:
    return (left_weight >= min_leaf_weight) & (right_weight >= min_leaf_weight)


def goes_right(code: Any, cut: Any, missing_left: Any) -> Any:
    """Whether a row goes right, as the codes from ``cut`` upwards do.

    ``missing_left`` is 0 or 1. Adding it wraps the code of a missing value round, from the highest to the lowest.
    """
    return ((code + missing_left) & MISSING) >= cut + missing_left


def newton_step(gradient: Any, hessian: Any, penalty: Any) -> Any:
    """The change in a leaf's score that minimises its loss to second order, given its sums as float32."""
    return gradient / (hessian + penalty)
