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
from jaxfs.evaluators.families import FAMILIES, LINEAR, NEIGHBOURS, TREES, ModelFamilies
from jaxfs.evaluators.knn import KNN
from jaxfs.evaluators.linear.evaluator import Linear, Logistic
from jaxfs.evaluators.naive_bayes import NaiveBayes
from jaxfs.evaluators.named_models import named_model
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


def make_pair(
    search: Any, evaluator: Any, model: Any = None, allowed_loss: Any = "auto"
) -> tuple[Search, Evaluator]:
    """Settle ``"auto"``: the default's own search or evaluator, but CHC or EDT beside any other.

    ``model`` stands for an evaluator, and ``allowed_loss`` is an option of the default's.
    """
    auto_search, auto_evaluator = _is_auto(search), _is_auto(evaluator)
    search, evaluator = make_search(search), make_evaluator(evaluator)
    if isinstance(model, str) and model not in FAMILIES:
        model = named_model(model, "model", FAMILIES)
    given = ModelFamilies(unfitted(model), allowed_loss)
    given.check()
    if isinstance(evaluator, ModelFamilies):
        evaluator.model = evaluator.model if model is None else given.model
        evaluator.allowed_loss = evaluator.allowed_loss if _is_auto(allowed_loss) else allowed_loss
        evaluator.check()
        if isinstance(evaluator.model, str) and evaluator.model == NEIGHBOURS:
            evaluator = evaluator.neighbours
    elif auto_evaluator or model is not None:
        implied = _implied_evaluator(SeededCHC() if auto_search else search, given)
        # Setting ``evaluator__k`` makes an object of the evaluator that the model implies, which is no conflict.
        if not auto_evaluator and (type(evaluator) is not type(implied) or given.own_model is not None):
            raise ValueError(
                "model (--for) and evaluator (--evaluator) both say whom to select for. Give only one of them."
            )
        evaluator = implied if auto_evaluator else evaluator
    if auto_search and isinstance(evaluator, SmoothNeighbours | ModelFamilies):
        search = SeededCHC()
    if not (
        _is_auto(allowed_loss) or (isinstance(evaluator, ModelFamilies) and isinstance(search, SeededCHC))
    ):
        raise ValueError(
            "allowed_loss is an option of the default selector. A named search or evaluator, and "
            "model='neighbours', have none: use the search's size_penalty, or switch_to."
        )
    return search, evaluator


def pair_of(selector: Any) -> tuple[Search, Evaluator]:
    """The search and the evaluator that a ``FeatureSelector``'s options stand for."""
    return make_pair(selector.search, selector.evaluator, selector.model, selector.allowed_loss)


def _is_auto(option: Any) -> bool:
    return isinstance(option, str) and option == "auto"


def _implied_evaluator(search: Search, given: ModelFamilies) -> Evaluator:
    """The evaluator that goes with this search, for the model that the user wants to select for."""
    family = given.model if isinstance(given.model, str) else None
    if isinstance(search, SeededCHC) and family != NEIGHBOURS:
        return given
    if given.own_model is not None:
        return given.own_model
    if family == LINEAR:
        return Linear()
    # Elimination needs importances, which neighbours lack.
    if family == TREES or (family is None and isinstance(search, Elimination)):
        return Boosting()
    return SmoothNeighbours() if isinstance(search, SeededCHC | Gates) else EDT()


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
