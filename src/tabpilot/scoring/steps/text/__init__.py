"""The steps that read text. A *reading* turns text into an array for each row, once, for any number of models."""

from tabpilot.scoring.steps.text.linear import MeanVectors, TextLinear
from tabpilot.scoring.steps.text.neural import Embeddings, OnnxGraph, SequenceModel, Subwords
from tabpilot.scoring.steps.text.ngrams import Grams, NGrams, Tokens, Vocabulary
from tabpilot.scoring.steps.text.readings import Packed, Reading
from tabpilot.scoring.steps.text.words import Tokeniser

__all__ = [
    "Embeddings",
    "Grams",
    "MeanVectors",
    "NGrams",
    "OnnxGraph",
    "Packed",
    "Reading",
    "SequenceModel",
    "Subwords",
    "TextLinear",
    "Tokeniser",
    "Tokens",
    "Vocabulary",
]
