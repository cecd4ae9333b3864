"""The recipes that tabpilot ships. They register as anyone's would."""

from tabpilot.builtin.models.constant import Constant
from tabpilot.builtin.models.forests import ExtraTrees, RandomForest
from tabpilot.builtin.models.lightgbm import LightGBM
from tabpilot.builtin.models.linear import Linear
from tabpilot.builtin.transformers.dates import DateParts
from tabpilot.builtin.transformers.encoders import FrequencyEncoder, OneHot, TargetEncoder
from tabpilot.recipes.registry import Registry

BASELINE = Constant.name


def builtin_registry() -> Registry:
    transformers = [DateParts(), TargetEncoder(), FrequencyEncoder(), OneHot()]
    learners = [Constant(), LightGBM(), Linear(), ExtraTrees(), RandomForest()]
    return Registry([*transformers, *learners])
