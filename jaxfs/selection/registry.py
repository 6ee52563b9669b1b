"""The searches and evaluators that users can name."""

from typing import Any

from jaxfs._utils.options import check_choice
from jaxfs.evaluators.base import Evaluator
from jaxfs.evaluators.boosting import Boosting
from jaxfs.evaluators.c45 import C45
from jaxfs.evaluators.cfs import CFS
from jaxfs.evaluators.consistency import Consistency
from jaxfs.evaluators.distance import Distance
from jaxfs.evaluators.dtm import DTM
from jaxfs.evaluators.edt import EDT
from jaxfs.evaluators.knn import KNN
from jaxfs.evaluators.linear.evaluator import Linear, Logistic
from jaxfs.evaluators.naive_bayes import NaiveBayes
from jaxfs.evaluators.sklearn_compat import unfitted
from jaxfs.evaluators.sklearn_model import SklearnModel
from jaxfs.evaluators.smooth import SmoothNeighbours
from jaxfs.searches.backward import Backward
from jaxfs.searches.base import Search
from jaxfs.searches.beam import Beam
from jaxfs.searches.best_first import BestFirst
from jaxfs.searches.bidirectional import Bidirectional
from jaxfs.searches.branch_and_bound import BranchAndBound
from jaxfs.searches.chc import CHC
from jaxfs.searches.elimination import Elimination
from jaxfs.searches.exhaustive import Exhaustive
from jaxfs.searches.floating import Floating
from jaxfs.searches.forward import Forward
from jaxfs.searches.gates import Gates
from jaxfs.searches.genesis import GENESIS
from jaxfs.searches.genetic_hybrid import GeneticHybrid
from jaxfs.searches.hybrid import Hybrid
from jaxfs.searches.random_search import RandomSearch
from jaxfs.searches.ranker import Ranker
from jaxfs.searches.seeded_chc import SeededCHC

SEARCHES: dict[str, type[Search]] = {
    "auto": CHC,
    "chc": CHC,
    "genesis": GENESIS,
    "forward": Forward,
    "backward": Backward,
    "elimination": Elimination,
    "bidirectional": Bidirectional,
    "floating": Floating,
    "best_first": BestFirst,
    "beam": Beam,
    "branch_and_bound": BranchAndBound,
    "exhaustive": Exhaustive,
    "random": RandomSearch,
    "ranker": Ranker,
    "hybrid": Hybrid,
    "genetic_hybrid": GeneticHybrid,
    "gates": Gates,
    "seeded_chc": SeededCHC,
}
EVALUATORS: dict[str, type[Evaluator]] = {
    "auto": EDT,
    "edt": EDT,
    "dtm": DTM,
    "knn": KNN,
    "linear": Linear,
    "logistic": Logistic,
    "naive_bayes": NaiveBayes,
    "c45": C45,
    "boosting": Boosting,
    "cfs": CFS,
    "consistency": Consistency,
    "distance": Distance,
    "smooth": SmoothNeighbours,
}
_BY_CLASS = {kind.__name__: kind for kind in EVALUATORS.values()}


def make_pair(search: Any, evaluator: Any) -> tuple[Search, Evaluator]:
    """Settle ``"auto"``: the default's own search or evaluator, but CHC or EDT beside any other.

    Elimination needs importances, which EDT lacks, so it gets boosting.
    """
    auto_search, auto_evaluator = (isinstance(part, str) and part == "auto" for part in (search, evaluator))
    search, evaluator = make_search(search), make_evaluator(evaluator)
    if auto_evaluator and (auto_search or isinstance(search, SeededCHC | Gates)):
        evaluator = SmoothNeighbours()
    if auto_evaluator and isinstance(search, Elimination):
        evaluator = Boosting()
    if auto_search and isinstance(evaluator, SmoothNeighbours):
        search = SeededCHC()
    return search, evaluator


def make_search(search: Any) -> Search:
    """A search of our own, which later changes to the user's object cannot reach."""
    if isinstance(search, Search):
        return unfitted(search)
    check_choice("search", search, SEARCHES)
    return SEARCHES[search]()


def make_evaluator(evaluator: Any) -> Evaluator:
    """An evaluator of our own, which later changes to the user's object cannot reach."""
    if isinstance(evaluator, Evaluator):
        return unfitted(evaluator)
    if isinstance(evaluator, dict) and (kind := _BY_CLASS.get(evaluator.get("class", ""))):
        return kind(**evaluator["options"])  # as a result's settings record a search's filter
    if hasattr(evaluator, "fit"):
        return SklearnModel(evaluator if isinstance(evaluator, type) else unfitted(evaluator))
    check_choice("evaluator", evaluator, EVALUATORS)
    return EVALUATORS[evaluator]()
