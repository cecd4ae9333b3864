"""Networks that read a text token by token. They train in PyTorch and ship as ONNX."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache
from importlib.metadata import version
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from tabpilot.builtin.models.gpu import has_gpu
from tabpilot.builtin.text.base import FOR_ENCODERS, TextLearner, Texts, characters, texts_among, words
from tabpilot.builtin.text.pretrained import Checkpoint, relative_cost
from tabpilot.builtin.text.readers import MOST_SUBWORDS, MOST_TOKENS, SubwordReader, TokenReader, subwords
from tabpilot.recipes.contracts import Brief, Control, Fitted, Idea, Proposal, Rows
from tabpilot.scoring.steps.text import SequenceModel
from tabpilot.scoring.steps.text.readings import split, unpack
from tabpilot.tasks.base import Task

if TYPE_CHECKING:
    from tabpilot.builtin.text.modules import Body

BATCH = 32


@cache
def _speed() -> float:
    """Importing PyTorch to ask for a GPU would take seconds."""
    return 20.0 if "+cpu" not in version("torch") and has_gpu() else 1.0


@dataclass(frozen=True)
class _Network(TextLearner):
    """A `_body` and a linear head. Unless it names other `readings`, it reads words."""

    extra, start_up = "deep", 1.5
    modules: ClassVar[tuple[str, ...]] = ("torch", "onnx", "onnxruntime")
    label: ClassVar[str]
    promise: ClassVar[float]
    epochs: ClassVar[float] = 3
    least_steps: ClassVar[int] = 250
    token_seconds: ClassVar[float]
    step_seconds: ClassVar[float] = 1.5e-3

    def propose(self, brief: Brief) -> Iterable[Proposal]:
        return self.sized(self.label, brief, self.promise)

    def readings(self, texts: Texts, rows: int) -> tuple[Idea, ...]:
        return (Idea(TokenReader(self.settings), texts),)

    def fit_seconds(self, texts: Texts, task: Task, rows: int) -> float:
        return 0.1 + self._steps(task, rows) * (self.step_seconds + BATCH * self._row_seconds(texts) / _speed())

    def fit(self, rows: Rows, control: Control) -> Fitted:
        from tabpilot.builtin.text.training import seeded, train

        ids, offsets = unpack(rows.x.to_series(), np.int32)
        with seeded(control.seed):
            body = self._body(int(ids.max()) + 1)
            graph = train(body, split(ids, offsets), rows, control, self._steps(rows.task, len(rows)), BATCH)
        return Fitted(SequenceModel(graph, rows.task.link))

    def _steps(self, task: Task, rows: int) -> int:
        return math.ceil(max(self.epochs * task.width**0.2 * rows / BATCH, self.least_steps))

    def _row_seconds(self, texts: Texts) -> float:
        return self.token_seconds * min(words(texts), MOST_TOKENS["words"])

    def _body(self, tokens: int) -> "Body":
        raise NotImplementedError


@dataclass(frozen=True)
class WordCNN(_Network):
    """Convolutions over embedded words, each kept at its largest (Kim, 2014)."""

    name, label, promise, token_seconds = "text_cnn", "Word CNN", 0.4, 4e-6

    def _body(self, tokens: int) -> "Body":
        from tabpilot.builtin.text.modules import Convolutions

        return Convolutions(tokens, 64, (1, 3, 5))


@dataclass(frozen=True)
class BiGRU(_Network):
    """A GRU that reads the words in both directions."""

    name, label, promise, token_seconds, step_seconds = "text_bigru", "Bidirectional GRU", 0.38, 1.2e-5, 2e-3

    def _body(self, tokens: int) -> "Body":
        from tabpilot.builtin.text.modules import Recurrent

        return Recurrent(tokens, 64)


@dataclass(frozen=True)
class CharacterCNN(_Network):
    """Convolutions over embedded characters."""

    name, label, promise, epochs, token_seconds = "text_char_cnn", "Character CNN", 0.25, 5, 2.5e-6

    def readings(self, texts: Texts, rows: int) -> tuple[Idea, ...]:
        return (Idea(TokenReader(self.settings, "characters"), texts),)

    def _row_seconds(self, texts: Texts) -> float:
        return self.token_seconds * min(characters(texts), MOST_TOKENS["characters"])

    def _body(self, tokens: int) -> "Body":
        from tabpilot.builtin.text.modules import Convolutions

        return Convolutions(tokens, 24, (3, 5, 7))


@dataclass(frozen=True)
class FineTuned(_Network):
    """A pretrained encoder, trained further with a linear head."""

    encoder: str = ""
    name, start_up, label, promise = "text_finetune", 4.0, "Fine-tuned encoder", 0.52
    modules = ("torch", "transformers", *FOR_ENCODERS)
    epochs, least_steps, token_seconds, step_seconds = 2, 20, 7e-4, 0.05

    def propose(self, brief: Brief) -> Iterable[Proposal]:
        return self.for_texts(texts_among(brief.features)).sized(self.label, brief, self.promise)

    def for_texts(self, texts: Texts) -> "FineTuned":
        return replace(self, encoder=self.settings.encoder_for(texts) or "")

    def readings(self, texts: Texts, rows: int) -> tuple[Idea, ...]:
        return (Idea(SubwordReader(self.settings, self.encoder), texts),) if self.encoder else ()

    def _row_seconds(self, texts: Texts) -> float:
        return self.token_seconds * relative_cost(self.encoder)[0] * min(subwords(texts), MOST_SUBWORDS)

    def _body(self, tokens: int) -> "Body":
        from tabpilot.builtin.text.modules import Pretrained

        return Pretrained(Checkpoint.find(self.encoder, self.settings.downloads), MOST_SUBWORDS)
