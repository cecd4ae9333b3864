"""Word vectors: word2vec trained on the user's text, or pretrained vectors from a file."""

import zlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from tabpilot.builtin.text.base import Reader, words
from tabpilot.builtin.text.vocabulary import LEAST_ROWS, inverse_frequency, spread_sample
from tabpilot.errors import TabpilotError
from tabpilot.recipes.contracts import Feature, Rows
from tabpilot.scoring.steps import Step
from tabpilot.scoring.steps.text import Grams, MeanVectors, Tokeniser, Vocabulary
from tabpilot.scoring.steps.text.readings import library, texts_of
from tabpilot.tasks.base import Task

Method = Literal["skip-gram", "cbow", "file"]
_TRAINED_WORDS = 2e6
"""How many words word2vec sees, over all its passes."""
_READ_FROM_FILE, _KEPT_FROM_FILE = 200_000, 20_000


@dataclass(frozen=True)
class WordVectorReader(Reader):
    method: Method = "skip-gram"
    name, gives, label = "read_word_vectors", "vectors", "word vectors"

    def seconds(self, inputs: Sequence[Feature], task: Task, rows: int) -> float:
        seen = max(rows * words(inputs), 1)
        each = {"skip-gram": 3e-6, "cbow": 1e-6, "file": 0}[self.method]
        return 2 + 10 * (self.method == "file") + seen * (2e-6 + each * _passes(seen))

    def fit(self, rows: Rows) -> Step:
        grams = Grams(Tokeniser(), True, 1)
        columns = [spread_sample(texts_of(column)) for column in rows.x.get_columns()]
        sentences = [list(map(grams.tokeniser.words, texts)) for texts in columns]
        by_column = [Counter(word for sentence in column for word in set(sentence)) for column in sentences]
        common = {word: count for counts in by_column for word, count in counts.items() if count >= LEAST_ROWS}
        if self.method == "file":
            vectors = self._read(grams.tokeniser, common)
        else:
            vectors = self._train([[word for word in one if word in common] for column in sentences for one in column])
        keys, _ = grams.hash_spaced([f"{word} " for word in vectors])
        idf = inverse_frequency(np.array([common.get(word, LEAST_ROWS) for word in vectors]), len(columns[0]))
        return MeanVectors(Vocabulary(grams, keys, idf), np.array([*vectors.values()], np.float32))

    def _train(self, sentences: list[list[str]]) -> dict[str, np.ndarray]:
        if not (seen := sum(map(len, sentences))):
            raise TabpilotError(f"No word is in {LEAST_ROWS} rows or more.")
        model = library("gensim.models").Word2Vec(
            sentences,
            vector_size=96,
            sg=self.method == "skip-gram",
            min_count=1,
            epochs=_passes(seen),
            workers=1,
            hashfxn=lambda word: zlib.crc32(word.encode()),
        )
        return dict(zip(model.wv.index_to_key, model.wv.vectors, strict=True))

    def _read(self, tokeniser: Tokeniser, common: dict[str, int]) -> dict[str, np.ndarray]:
        """The file's first words, which are its commonest, and any others that are common in training."""
        known, vectors = _load(self.settings.word_vectors or ""), dict[str, np.ndarray]()
        for place, written in enumerate(known.index_to_key):
            cut = tokeniser.words(written or "")
            if len(cut) == 1 and (place < _KEPT_FROM_FILE or cut[0] in common):
                vectors.setdefault(cut[0], known.vectors[place])
        if common.keys().isdisjoint(vectors):
            raise TabpilotError(f"{self.settings.word_vectors} has a vector for none of the text's common words.")
        return vectors


def _passes(seen: float) -> int:
    return int(np.clip(_TRAINED_WORDS / seen, 2, 30))


def _load(path: str) -> Any:
    """word2vec's binary format for a .bin file. Otherwise text, with a first line of sizes or, as GloVe's, none."""
    gensim, binary = library("gensim"), path.removesuffix(".gz").endswith(".bin")
    try:
        with gensim.utils.open(path, "rb") as file:
            headed = binary or len(file.readline().split()) == 2
        return gensim.models.KeyedVectors.load_word2vec_format(
            path, binary=binary, no_header=not headed, limit=_READ_FROM_FILE, unicode_errors="replace"
        )
    except (ValueError, EOFError, OSError, TypeError) as error:
        raise TabpilotError(f"{path} is not a file of word vectors in word2vec's or GloVe's format: {error}") from error
