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
from tabpilot.recipes.registry import Registry

_READERS = (NGramReader, ColumnReader, TokenReader, SubwordReader, EncoderReader, WordVectorReader)
_FEATURES = (TextCounts, TextTfIdf, TextSVD, TextPCA, WordVectorFeatures, EncoderFeatures)
_LEARNERS = (NGramLinear, EncoderLinear, WordVectorLinear, WordCNN, BiGRU, CharacterCNN, FineTuned)


def with_text_recipes(registry: Registry, settings: TextSettings = TextSettings()) -> Registry:  # noqa: B008
    learners = [learner(settings) for learner in _LEARNERS]
    transformers = [recipe(settings) for recipe in (*_READERS, *_FEATURES)]
    for recipe in [*transformers, *(Predictions(settings, learner) for learner in learners), *learners]:
        registry.add(recipe)
    return registry
