"""The recipes that tabpilot ships. They register as anyone's would."""

from tabpilot.builtin.models.catboost import CatBoost
from tabpilot.builtin.models.constant import Constant
from tabpilot.builtin.models.forests import ExtraTrees, RandomForest
from tabpilot.builtin.models.kernel import Kernel
from tabpilot.builtin.models.lightgbm import LightGBM
from tabpilot.builtin.models.linear import Linear
from tabpilot.builtin.models.mlp import MLP
from tabpilot.builtin.models.readable import RuleList, SingleTree
from tabpilot.builtin.models.xgboost import XGBoost
from tabpilot.builtin.transformers.dates import DateDifferences, DateParts, Holidays
from tabpilot.builtin.transformers.encoders import FrequencyEncoder, OneHot, TargetEncoder, WeightOfEvidence
from tabpilot.builtin.transformers.numbers import Binning, GroupAggregate, Interactions, RowStatistics
from tabpilot.builtin.transformers.projections import PCA, ClusterDistances, TruncatedSVD
from tabpilot.recipes.registry import Registry

BASELINE = Constant.name

_TRANSFORMERS = (
    *(DateParts, DateDifferences, Holidays),
    *(TargetEncoder, WeightOfEvidence, FrequencyEncoder, OneHot),
    *(Interactions, Binning, RowStatistics, GroupAggregate),
    *(PCA, TruncatedSVD, ClusterDistances),
)
_LEARNERS = (Constant, LightGBM, XGBoost, CatBoost, MLP, Kernel, Linear, ExtraTrees, RandomForest, SingleTree, RuleList)


def builtin_registry() -> Registry:
    return Registry(recipe() for recipe in (*_TRANSFORMERS, *_LEARNERS))
