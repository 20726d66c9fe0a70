"""Fast tag-aware collaborative filtering."""

from fastcf import distributed
from fastcf.data.dataset import Dataset
from fastcf.data.example import example
from fastcf.data.synthetic import synthetic, synthetic_parts
from fastcf.evaluation.comparison import compare
from fastcf.evaluation.evaluation_result import Evaluation
from fastcf.evaluation.evaluator import evaluate
from fastcf.evaluation.model_checks import check_model
from fastcf.evaluation.results import Comparison
from fastcf.evaluation.tuning import Tuning, tune
from fastcf.io.downloads import download
from fastcf.io.export import write_table
from fastcf.io.reading import read
from fastcf.models.als.model import TagALS
from fastcf.models.base import Model
from fastcf.models.baselines.biases import Biases
from fastcf.models.baselines.diffusion import Diffusion
from fastcf.models.baselines.funk_svd import FunkSVD
from fastcf.models.baselines.fusion import Fusion
from fastcf.models.baselines.item_knn import ItemKNN
from fastcf.models.baselines.means import ItemMean, UserMean
from fastcf.models.baselines.plsa import PLSA
from fastcf.models.baselines.popular import Popular
from fastcf.models.baselines.tagicofi import TagiCoFi
from fastcf.models.baselines.topic_based import TopicBased
from fastcf.models.bayesian.model import BayesianTagRec
from fastcf.models.blend.model import TagBlend
from fastcf.models.cfui.model import CFUI
from fastcf.models.cfui.tsa import TSA
from fastcf.models.ease.model import TagEASE
from fastcf.models.parameters import log_range, parameter
from fastcf.models.rating import RatingModel
from fastcf.models.tagrec.model import TagRec
from fastcf.models.tagrec.objective import TagRecObjective
from fastcf.models.tagrec.paper import PMF, PaperTagRec
from fastcf.scoring.base import Scorer
from fastcf.scoring.linear import LinearScorer
from fastcf.scoring.query import Query
from fastcf.serialization.loading import load
from fastcf.serialization.loading import restore_model as _unpickle  # noqa: F401 - pickles name this
from fastcf.serving.results import Explanation, Recommendations, TagSuggestions
from fastcf.serving.vectors import Vectors
from fastcf.utils.errors import InputError

__version__ = "0.3.0.dev0"

__all__ = [
    "CFUI",
    "PLSA",
    "PMF",
    "TSA",
    "BayesianTagRec",
    "Biases",
    "Comparison",
    "Dataset",
    "Diffusion",
    "Evaluation",
    "Explanation",
    "FunkSVD",
    "Fusion",
    "InputError",
    "ItemKNN",
    "ItemMean",
    "LinearScorer",
    "Model",
    "PaperTagRec",
    "Popular",
    "Query",
    "RatingModel",
    "Recommendations",
    "Scorer",
    "TagALS",
    "TagBlend",
    "TagEASE",
    "TagRec",
    "TagRecObjective",
    "TagSuggestions",
    "TagiCoFi",
    "TopicBased",
    "Tuning",
    "UserMean",
    "Vectors",
    "check_model",
    "compare",
    "distributed",
    "download",
    "evaluate",
    "example",
    "load",
    "log_range",
    "parameter",
    "read",
    "synthetic",
    "synthetic_parts",
    "tune",
    "write_table",
]
