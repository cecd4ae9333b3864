"""The recipes that read text. docs/text.md lists them."""

from tabpilot.builtin.text.base import TextSettings
from tabpilot.builtin.text.features import (
    EncoderFeatures,
    Predictions,
    TextCounts,
    TextPCA,
    TextSVD,
    TextTfIdf,
    WordVectorFeatures,
)
from tabpilot.builtin.text.linear import EncoderLinear, NGramLinear, WordVectorLinear
from tabpilot.builtin.text.networks import BiGRU, CharacterCNN, FineTuned, WordCNN
from tabpilot.builtin.text.readers import (
    ColumnReader,
    EncoderReader,
    NGramReader,
    SubwordReader,
    TokenReader,
)
from tabpilot.builtin.text.word_vectors import WordVectorReader
from tabpilot.recipes.contracts import Recipe

_READERS = (NGramReader, ColumnReader, TokenReader, SubwordReader, EncoderReader, WordVectorReader)
_FEATURES = (TextCounts, TextTfIdf, TextSVD, TextPCA, WordVectorFeatures, EncoderFeatures)
_LEARNERS = (NGramLinear, EncoderLinear, WordVectorLinear, WordCNN, BiGRU, CharacterCNN, FineTuned)


def text_recipes(settings: TextSettings) -> list[Recipe]:
    learners = [learner(settings) for learner in _LEARNERS]
    return [
        *(recipe(settings) for recipe in (*_READERS, *_FEATURES)),
        *(Predictions(settings, learner) for learner in learners),
        *learners,
    ]
