"""Text as ordinary features, for the models that do not read it themselves."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import numpy as np

from tabpilot.builtin.text.base import FOR_ENCODERS, TextLearner, Texts, TextSettings, sources_of, texts_among
from tabpilot.builtin.text.linear import EncoderLinear, NGramLinear, WordVectorLinear
from tabpilot.builtin.text.readers import NGramReader
from tabpilot.recipes.contracts import Control, Feature, Idea, Rows, Transformer
from tabpilot.scoring.steps import Block, Step
from tabpilot.scoring.steps.text import TextLinear
from tabpilot.scoring.steps.text.readings import ENTRY, unpack, unpack_dense
from tabpilot.splits.folds import spaced
from tabpilot.splits.scheme import InnerFolds
from tabpilot.tasks.base import Task

_FOLDS, _MOST_CLASSES, _SAMPLE = 4, 12, 20_000


@dataclass(frozen=True)
class Predictions(Transformer):
    """Any text learner's out-of-fold predictions."""

    settings: TextSettings = field(repr=False)
    learner: TextLearner = field(repr=False)
    learner_options: dict[str, Any] = field(default_factory=dict)
    reads_table, reads_text, reads_target, cross_fitted = True, True, True, True

    def __post_init__(self) -> None:
        learner = self.learner
        vars(self).update(name=f"{learner.name}_predictions", modules=learner.modules, extra=learner.extra)

    def propose(self, features: Sequence[Feature], task: Task, rows: int) -> Iterable[Idea]:
        texts, named = texts_among(features), self.settings.names(self.name)
        # With no other column to weigh them against, class probabilities leave another model nothing to add.
        helps = task.link == "identity" or any(feature.kind != "text" for feature in features)
        only_way = self.learner.name == NGramLinear.name and bool(self.settings.models)
        strong = self.learner.name in (NGramLinear.name, EncoderLinear.name) and helps and task.width <= _MOST_CLASSES
        learner = self.learner.for_texts(texts)
        if texts and (named or only_way or strong) and (needs := learner.readings(texts, rows)):
            yield Idea(replace(self, learner_options=learner.options), texts, named or only_way, needs)

    def seconds(self, inputs: Sequence[Feature], task: Task, rows: int) -> float:
        return 0.6 * _FOLDS * self.learner.with_options(self.learner_options).fit_seconds(tuple(inputs), task, rows)

    def fit(self, rows: Rows) -> Step:
        return self.learner.with_options(self.learner_options).fit(rows, Control(0)).step

    def cross_fit(self, rows: Rows, folds: InnerFolds) -> Block:
        """On fewer folds, each of whole inner folds, since every one costs a fit."""
        present, rank = np.unique(folds.fold, return_inverse=True)
        return super().cross_fit(rows, InnerFolds(rank * _FOLDS // len(present), folds.ordered))

    def names(self, rows: Rows, width: int) -> list[str]:
        name = f"{self.learner.name}'s prediction of {rows.task.target}"
        classes = getattr(rows.task, "spellings", ())
        return [f"{name}{f' = {one}' * (width > 1)} from {sources_of(rows)}" for one in classes[:width] or [""]]


@dataclass(frozen=True)
class _Summary(Transformer):
    """So many `components` of one reading, which is the TF-IDF of words unless it names another. Used only if named."""

    settings: TextSettings = field(default=TextSettings(), repr=False)
    components: int = 48
    reads_table, reads_text = True, True
    label: ClassVar[str]

    def propose(self, features: Sequence[Feature], task: Task, rows: int) -> Iterable[Idea]:
        texts = texts_among(features)
        if texts and self.settings.names(self.name) and (needs := self.readings(texts)):
            yield Idea(self, texts, True, needs)

    def readings(self, texts: Texts) -> tuple[Idea, ...]:
        return (Idea(NGramReader(self.settings, characters=0), texts),)

    def seconds(self, inputs: Sequence[Feature], task: Task, rows: int) -> float:
        return 1.0

    def names(self, rows: Rows, width: int) -> list[str]:
        return [f"{self.label} {i + 1} of {sources_of(rows)}" for i in range(width)]


@dataclass(frozen=True)
class TextSVD(_Summary):
    """The leading singular vectors of the TF-IDF of words."""

    name, label = "text_svd", "singular vector"
    centred: ClassVar[bool] = False

    def fit(self, rows: Rows) -> Step:
        column, sparse = rows.x.to_series()[spaced(len(rows), _SAMPLE)], rows.features[0].kind == "ngrams"
        x = _sparse_matrix(column) if sparse else unpack_dense(column)
        centre = x.mean(axis=0) * self.centred
        axes = np.ascontiguousarray(self._axes(x, centre), np.float32)
        return TextLinear((axes,), (sparse,), (-centre @ axes).astype(np.float32))

    def _axes(self, x: Any, centre: np.ndarray) -> np.ndarray:
        """By subspace iteration, which never has to form the centred matrix."""
        axes = np.random.default_rng(0).normal(size=(x.shape[1], self.components + 16))
        for _ in range(4):
            projected = x @ axes - centre @ axes
            axes = np.linalg.qr(x.T @ projected - np.outer(centre, projected.sum(axis=0)))[0]
        return axes @ np.linalg.svd(x @ axes - centre @ axes, full_matrices=False)[2][: self.components].T


def _sparse_matrix(column: Any) -> Any:
    from scipy.sparse import csr_array

    entries, offsets = unpack(column, ENTRY)
    shape = len(column), int(entries["index"].max(initial=0)) + 1
    return csr_array((entries["value"].copy(), entries["index"].astype(np.int64), offsets), shape)


@dataclass(frozen=True)
class TextPCA(TextSVD):
    """The principal components of the TF-IDF of words."""

    name, label, centred = "text_pca", "principal component", True


@dataclass(frozen=True)
class TextTfIdf(_Summary):
    """The commonest words and pairs of words, one feature each."""

    components: int = 256
    name, label = "text_tfidf", "TF-IDF of n-gram"

    def fit(self, rows: Rows) -> Step:
        x = _sparse_matrix(rows.x.to_series())
        commonest = np.argsort(-np.bincount(x.indices, minlength=1), kind="stable")[: self.components]
        picks = (np.arange(commonest.max() + 1)[:, None] == commonest).astype(np.float32)
        return TextLinear((picks,), (True,), np.zeros(len(commonest), np.float32))


@dataclass(frozen=True)
class TextCounts(TextTfIdf):
    """Counts of the commonest words and pairs of words."""

    name, label = "text_counts", "count of n-gram"

    def readings(self, texts: Texts) -> tuple[Idea, ...]:
        return (Idea(NGramReader(self.settings, characters=0, tfidf=False), texts),)


@dataclass(frozen=True)
class WordVectorFeatures(TextPCA):
    """The principal components of the mean of a text's word vectors."""

    name, label, modules, extra = "text_word_vectors", "word vector component", ("gensim",), "text"

    def readings(self, texts: Texts) -> tuple[Idea, ...]:
        return WordVectorLinear(self.settings).readings(texts, 0)


@dataclass(frozen=True)
class EncoderFeatures(TextPCA):
    """The principal components of a pretrained encoder's embeddings."""

    name, label, modules, extra = "text_embeddings", "embedding component", FOR_ENCODERS, "text"

    def readings(self, texts: Texts) -> tuple[Idea, ...]:
        return EncoderLinear(self.settings, ngrams=None).readings(texts, 0)
