"""What the text recipes share."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields
from importlib.util import find_spec
from typing import ClassVar, Self

from tabpilot.builtin.text.pretrained import SHORT_NAMES, full_name
from tabpilot.errors import TabpilotError
from tabpilot.recipes.contracts import Brief, Feature, Idea, Learner, Proposal, Rows, Transformer
from tabpilot.recipes.registry import match
from tabpilot.settings import Settings
from tabpilot.tasks.base import Task

Texts = tuple[Feature, ...]
_LEAST_ROWS = 2_000
FOR_ENCODERS = ("tokenizers", "onnx", "onnxruntime", "safetensors", "huggingface_hub")


@dataclass(frozen=True)
class TextSettings:
    """`encoder` is a full name, "auto" or "none". `models` and `transformers` are the recipes that the user named."""

    encoder: str = "auto"
    word_vectors: str | None = None
    downloads: bool = True
    models: tuple[str, ...] = ()
    transformers: tuple[str, ...] = ()

    @classmethod
    def of(cls, settings: Settings) -> Self:
        encoder, vectors = settings.encoder, settings.word_vectors and settings.word_vectors.expanduser().resolve()
        if vectors and not vectors.is_file():
            raise TabpilotError(f"The setting word_vectors names {vectors}, which is not a file.")
        if (vectors or encoder.lower() not in ("auto", "none")) and not all(map(find_spec, FOR_ENCODERS)):
            raise TabpilotError("""For encoder or word_vectors, run pip install ".[text]" in tabpilot's folder.""")
        encoder = encoder.lower() if encoder.lower() in ("auto", "none") else full_name(encoder)
        vectors_name = str(vectors) if vectors else None
        downloads = settings.downloads and not settings.cluster  # There, nobody would see one announced.
        return cls(encoder, vectors_name, downloads, settings.models, settings.transformers or ())

    def encoder_for(self, texts: Texts) -> str | None:
        if self.encoder != "auto":
            return None if self.encoder == "none" else self.encoder
        return SHORT_NAMES["minilm" if all(text.language == "en" for text in texts) else "multilingual-minilm"]

    def names(self, recipe: str) -> bool:
        return any(match(name, {recipe: True}) for name in (*self.models, *self.transformers))


def texts_among(features: Iterable[Feature]) -> Texts:
    """In a steady order, so that the same columns always make the same reading."""
    return tuple(sorted((f for f in features if f.kind == "text" and f.words), key=lambda f: (f.words, f.name)))


def characters(texts: Sequence[Feature]) -> float:
    return sum(text.characters for text in texts)


def words(texts: Sequence[Feature]) -> float:
    return sum(text.words for text in texts)


def sources_of(rows: Rows) -> str:
    names = list(dict.fromkeys(source for feature in rows.features for source in feature.sources))
    return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")


@dataclass(frozen=True)
class Reader(Transformer):
    """Makes a reading. It proposes nothing itself: other recipes name the readings that they need."""

    settings: TextSettings = field(default=TextSettings(), repr=False)
    label: ClassVar[str]
    reads_table, reads_text, interpretability = True, True, 10

    def names(self, rows: Rows, width: int) -> list[str]:
        changed = [f"{f.name}={getattr(self, f.name)}" for f in fields(self)[1:] if getattr(self, f.name) != f.default]
        return [f"{self.label} of {sources_of(rows)}" + (f" ({', '.join(changed)})" if changed else "")]


@dataclass(frozen=True)
class TextLearner(Learner):
    """Learns from readings alone. Those never hold a monotonic column, so no direction can be broken."""

    settings: TextSettings = field(default=TextSettings(), repr=False)
    reads_table, reads_text, monotonic = True, True, True

    def for_texts(self, texts: Texts) -> "TextLearner":
        """The variant whose options suit these columns."""
        return self

    def readings(self, texts: Texts, rows: int) -> tuple[Idea, ...]:
        """What it needs of these text columns. With nothing, it cannot take part."""
        raise NotImplementedError

    def fit_seconds(self, texts: Texts, task: Task, rows: int) -> float:
        raise NotImplementedError

    def sized(self, label: str, brief: Brief, promise: float, besides: Sequence[Idea] = ()) -> list[Proposal]:
        """Itself as a proposal if there is text for it, on fewer rows if all would take too long."""
        texts, rows = texts_among(brief.features), brief.rows
        if not (needs := texts and self.readings(texts, brief.rows)):
            return []
        # A model on a sample is seldom worth its time beside one on every row.
        if promise == 1 or self.settings.names(self.name):
            while rows > _LEAST_ROWS and self.fit_seconds(texts, brief.task, rows) > brief.seconds:
                rows = int(0.8 * rows)
        seconds = self.fit_seconds(texts, brief.task, rows)
        return [Proposal(label, self, seconds, promise, rows if rows < brief.rows else None, (*needs, *besides))]
