"""The kinds of step. A recipe learns; a step scores."""

from tabpilot.scoring.steps.base import Block, Step
from tabpilot.scoring.steps.composite import Blend, Chain, Mean, Select, Sum
from tabpilot.scoring.steps.custom import Custom
from tabpilot.scoring.steps.dense import Basis, Curves, Distances, Network
from tabpilot.scoring.steps.forest import Forest
from tabpilot.scoring.steps.formulas import Arithmetic, Bins, Calendar, RowSummary
from tabpilot.scoring.steps.lookup import Lookup, LookupTable
from tabpilot.scoring.steps.text import TextLinear

__all__ = [
    "Arithmetic",
    "Basis",
    "Bins",
    "Blend",
    "Block",
    "Calendar",
    "Chain",
    "Curves",
    "Custom",
    "Distances",
    "Forest",
    "Lookup",
    "LookupTable",
    "Mean",
    "Network",
    "RowSummary",
    "Select",
    "Step",
    "Sum",
    "TextLinear",
]
