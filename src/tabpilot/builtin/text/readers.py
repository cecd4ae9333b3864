"""The readings that need no target: n-grams, token ids, an encoder's embeddings, and the other columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from tabpilot.builtin.text.base import Reader, characters, words
from tabpilot.builtin.text.bert import write_encoder
from tabpilot.builtin.text.graphs import GraphWriter
from tabpilot.builtin.text.languages import STOP_WORDS, UNSPACED_LANGUAGE
from tabpilot.builtin.text.pretrained import Checkpoint, relative_cost
from tabpilot.builtin.text.vocabulary import learn_vocabulary, spread_sample
from tabpilot.recipes.contracts import Feature, Rows
from tabpilot.recipes.views import dense_view
from tabpilot.scoring.steps import Step
from tabpilot.scoring.steps.text import Embeddings, Grams, NGrams, Packed, Tokeniser, Tokens, Vocabulary
from tabpilot.scoring.steps.text.readings import joined_texts, texts_of
from tabpilot.scoring.steps.text.words import ROOT_LANGUAGES
from tabpilot.tasks.base import Task

MOST_SUBWORDS = 128
MOST_TOKENS = {"words": 200, "characters": 600}
_MOST_NGRAMS, _MOST_WORDS = 100_000, 30_000


@dataclass(frozen=True)
class NGramReader(Reader):
    """N-grams of up to `words` words and `characters` characters. The rest are the `Tokeniser`'s options."""

    words: int = 2
    characters: int = 4
    tfidf: bool = True
    standardise: bool = True
    sentences: bool = False
    stop_words: bool = False
    roots: Literal["stems", "lemmas"] | None = None
    name, gives, label = "read_ngrams", "ngrams", "n-grams"

    def seconds(self, inputs: Sequence[Feature], task: Task, rows: int) -> float:
        each = words(inputs) * (1.2e-6 + 1e-7 * self.words) + characters(inputs) * (3e-8 + 4e-8 * self.characters)
        return 0.05 + rows * each + (self.roots == "lemmas")

    def entries(self, inputs: Sequence[Feature]) -> float:
        """About how many cells of a row are filled."""
        return 0.6 * (self.words * words(inputs) + self.characters * characters(inputs))

    def fit(self, rows: Rows) -> Step:
        columns = zip(rows.features, rows.x.get_columns(), strict=True)
        return NGrams(tuple(self._vocabularies(f.language, texts_of(column)) for f, column in columns), self.tfidf)

    def _vocabularies(self, language: str, texts: Sequence[str]) -> tuple[Vocabulary, ...]:
        stop_words = STOP_WORDS.get(language, ()) if self.stop_words else ()
        roots = self.roots if language in ROOT_LANGUAGES else None
        tokeniser = Tokeniser(self.standardise, self.sentences, stop_words, roots, language)
        clean = list(map(tokeniser.clean, spread_sample(texts)))
        # Where each character is a word, the two kinds would be the same.
        unspaced = language == UNSPACED_LANGUAGE
        lengths = {True: self.words + unspaced * bool(self.characters), False: 0 if unspaced else self.characters}
        return tuple(
            learn_vocabulary(Grams(tokeniser, *kind), clean, _MOST_NGRAMS) for kind in lengths.items() if kind[1]
        )


@dataclass(frozen=True)
class TokenReader(Reader):
    unit: Literal["words", "characters"] = "words"
    name, gives, label = "read_tokens", "tokens", "tokens"

    def seconds(self, inputs: Sequence[Feature], task: Task, rows: int) -> float:
        return 0.05 + rows * (5e-6 + 1.5e-6 * words(inputs))

    def fit(self, rows: Rows) -> Step:
        grams = Grams(Tokeniser(), self.unit == "words", 1)
        clean = list(map(grams.tokeniser.clean, spread_sample(joined_texts(rows.x))))
        return Tokens(learn_vocabulary(grams, clean, _MOST_WORDS), MOST_TOKENS[self.unit])


def subwords(texts: Sequence[Feature]) -> float:
    """About how many of an encoder's tokens a row has."""
    return sum(min(2 + 1.1 * text.words, MOST_SUBWORDS) for text in texts)


@dataclass(frozen=True)
class SubwordReader(Reader):
    encoder: str = ""
    name, gives, label, fetches = "read_subwords", "tokens", "subwords", True

    def seconds(self, inputs: Sequence[Feature], task: Task, rows: int) -> float:
        return 1 + 3e-6 * rows * subwords(inputs)

    def fit(self, rows: Rows) -> Step:
        return Checkpoint.find(self.encoder, self.settings.downloads).subwords(MOST_SUBWORDS)


@dataclass(frozen=True)
class EncoderReader(Reader):
    encoder: str = ""
    name, gives, label, fetches = "read_embeddings", "vectors", "embeddings", True

    def seconds(self, inputs: Sequence[Feature], task: Task, rows: int) -> float:
        work, loading = relative_cost(self.encoder)
        return 3 * loading + 5.5e-5 * work * rows * subwords(inputs)

    def fit(self, rows: Rows) -> Step:
        checkpoint, writer = Checkpoint.find(self.encoder, self.settings.downloads), GraphWriter()
        tokenizer = checkpoint.subwords(MOST_SUBWORDS)
        x = write_encoder(writer, checkpoint.config, checkpoint.weights(), tokenizer.most)
        if checkpoint.pools_first_token:
            x = writer.op("Slice", x, [0], [1], [1])
        return Embeddings(tokenizer, writer.finish(writer.op("ReduceMean", x, axes=[1], keepdims=0), checkpoint.width))


@dataclass(frozen=True)
class ColumnReader(Reader):
    """Numbers and categories, scaled once for all folds, so that fold models which read them can be merged."""

    name, gives, label, reads_table = "read_columns", "columns", "scaled values", False

    def fit(self, rows: Rows) -> Step:
        return Packed(dense_view(rows, levels=16))
