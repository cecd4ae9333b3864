"""Networks and pretrained encoders, as ONNX graphs."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from tabpilot.archive import Stored, require, require_array
from tabpilot.errors import blaming
from tabpilot.scoring.steps.base import MOST_WIDTH, Block, Form, Step
from tabpilot.scoring.steps.text.linear import unit_length
from tabpilot.scoring.steps.text.readings import (
    Reading,
    joined_texts,
    library,
    pack,
    require_texts,
    split,
    texts_of,
    unpack,
)
from tabpilot.tasks.base import Link, apply_link

if TYPE_CHECKING:
    import polars as pl

_BATCH_TOKENS = 384
"""Few enough that a layer's activations stay in the processor's cache."""
_MOST_AVERAGED_BYTES = 10e6
_RUNNING = "Running the model's {}, which may be damaged,"
"""Only its own library can check a network or a tokenizer, and a model loads without that."""


@dataclass(frozen=True, eq=False)
class OnnxGraph(Stored):
    """From `ids` of shape (texts, tokens) to `outputs` numbers for each text."""

    content: np.ndarray
    outputs: int

    def check(self) -> None:
        require_array(self.content, "content", np.uint8, None)
        require(0 < self.outputs <= MOST_WIDTH, "there are no outputs, or too many")
        # ONNX names the file that holds an external tensor under this key, and in no other way.
        require(b"location" not in self.content.tobytes(), "the network refers to another file")

    @cached_property
    def _session(self) -> Any:
        runtime = library("onnxruntime")
        options = runtime.SessionOptions()
        options.intra_op_num_threads = 1  # Batches are shared among threads already.
        options.log_severity_level = 3
        # Higher levels fuse sums into layer norms, with a kernel that is several times slower than the two apart.
        options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.add_session_config_entry("session.load_model_format", "ONNX")
        options.add_session_config_entry("session.force_spinning_stop", "1")
        providers = [name for name in runtime.get_available_providers() if name.startswith(("CUDA", "CPU"))]
        return runtime.InferenceSession(self.content.tobytes(), options, providers)

    @blaming(_RUNNING.format("network"))
    def run(self, sequences: Sequence[np.ndarray]) -> np.ndarray:
        """A batch holds texts of exactly one length, so nothing is padded and no text affects another."""
        by_length = defaultdict(list)
        for place, ids in enumerate(sequences):
            by_length[len(ids)].append(place)
        out = np.empty((len(sequences), self.outputs), np.float32)
        for length, places in by_length.items():
            size = _BATCH_TOKENS // length + 1
            for start in range(0, len(places), size):
                batch = places[start : start + size]
                out[batch] = self._session.run(None, {"ids": np.array([sequences[i] for i in batch], np.int64)})[0]
        return out


@dataclass(frozen=True, eq=False)
class Subwords(Reading):
    """A pretrained encoder's ids for the start of a row's text, `most` in all. `definition` is its tokenizer.json."""

    definition: np.ndarray
    most: int
    keeps = None

    def check(self) -> None:
        require_array(self.definition, "definition", np.uint8, None)
        require(self.most > 2, "there is no room for a token")

    @cached_property
    def _tokenizer(self) -> Any:
        return library("tokenizers").Tokenizer.from_buffer(self.definition.tobytes())

    def form(self, inputs: Sequence[Form]) -> Form:
        require_texts(inputs)
        return "tokens"

    @blaming(_RUNNING.format("tokenizer"))
    def ids(self, texts: Sequence[str]) -> list[np.ndarray]:
        encoded = (self._tokenizer.encode(text[: 12 * self.most]).ids for text in texts)
        return [np.array(ids[:-1][: self.most - 1] + ids[-1:], np.int32) for ids in encoded]

    def apply(self, x: "pl.DataFrame") -> Any:
        return pack(self.ids(joined_texts(x)))


@dataclass(frozen=True, eq=False)
class Embeddings(Reading):
    """An encoder's vector of length 1 for each text column. Each distinct text is embedded once."""

    subwords: Subwords
    graph: OnnxGraph
    keeps = None

    def form(self, inputs: Sequence[Form]) -> Form:
        require_texts(inputs)
        return len(inputs) * self.graph.outputs

    def apply(self, x: "pl.DataFrame") -> Any:
        places: dict[str, int] = {}
        columns = [[places.setdefault(text, len(places)) for text in texts_of(column)] for column in x.get_columns()]
        vectors = unit_length(self.graph.run(self.subwords.ids(list(places))))
        return pack(np.hstack([vectors[column] for column in columns]))


@dataclass(frozen=True, eq=False)
class SequenceModel(Step):
    """A network that reads one reading of token ids."""

    graph: OnnxGraph
    link: Link
    reads_table, keeps = True, "the weights of a network trained on the text, which can memorise some of it"

    def width(self, inputs: int) -> int:
        return self.graph.outputs

    def form(self, inputs: Sequence[Form]) -> Form:
        require(list(inputs) == ["tokens"], "a network does not get one reading of tokens")
        return "number"

    def apply(self, x: "pl.DataFrame") -> Block:
        return apply_link(self.link, self.graph.run(split(*unpack(x.to_series(), np.int32))))

    @classmethod
    def mean(cls, steps: Sequence["SequenceModel"]) -> Step | None:
        """Of fine-tuned encoders only the last fold's ships. One fold's model is what the score measured."""
        return steps[-1] if steps[-1].graph.content.nbytes > _MOST_AVERAGED_BYTES else None
