"""The searches and evaluators that users can name."""

from typing import Any

from sklearn.base import clone

from jaxfs.evaluators.base import Evaluator
from jaxfs.evaluators.dtm import DTM
from jaxfs.evaluators.edt import EDT
from jaxfs.evaluators.knn import KNN
from jaxfs.options import check_choice
from jaxfs.searches.base import Search
from jaxfs.searches.chc import CHC
from jaxfs.searches.genesis import GENESIS

SEARCHES: dict[str, type[Search]] = {"auto": CHC, "chc": CHC, "genesis": GENESIS}
EVALUATORS: dict[str, type[Evaluator]] = {"auto": EDT, "edt": EDT, "dtm": DTM, "knn": KNN}


def make_search(search: Any) -> Search:
    """A search of our own, which later changes to the user's object cannot reach."""
    if isinstance(search, Search):
        return clone(search)
    check_choice("search", search, SEARCHES)
    return SEARCHES[search]()


def make_evaluator(evaluator: Any) -> Evaluator:
    """An evaluator of our own, which later changes to the user's object cannot reach."""
    if isinstance(evaluator, Evaluator):
        return clone(evaluator)
    check_choice("evaluator", evaluator, EVALUATORS)
    return EVALUATORS[evaluator]()
