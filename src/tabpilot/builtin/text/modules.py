"""The networks in PyTorch. Each can write itself as ONNX."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from tabpilot.builtin.text.bert import write_encoder
from tabpilot.builtin.text.graphs import GraphWriter
from tabpilot.builtin.text.pretrained import Checkpoint
from tabpilot.scoring.steps.text.ngrams import PADDING, UNKNOWN
from tabpilot.scoring.steps.text.readings import library


def array(tensor: Tensor) -> np.ndarray:
    return tensor.detach().cpu().numpy()


class Body(nn.Module):
    """From ids, and a mask of those that are not padding, to `width` numbers for each text."""

    width: int
    padding: int = PADDING
    rate: float = 6e-3
    dropout: float = 0.4

    def write(self, writer: GraphWriter) -> str:
        raise NotImplementedError


class _Embedded(Body):
    """Words are dropped at random, which also teaches it what to make of an unknown one."""

    def __init__(self, tokens: int, depth: int) -> None:
        super().__init__()
        self.table = nn.Embedding(max(tokens, UNKNOWN + 1), depth, padding_idx=PADDING)
        self.table.weight.data *= 0.1

    def embed(self, ids: Tensor, mask: Tensor) -> Tensor:
        dropped = (torch.rand(ids.shape, device=ids.device) < 0.1 * self.training) & mask
        return self.table(ids.masked_fill(dropped, UNKNOWN))

    def write_embedding(self, writer: GraphWriter, order: list[int]) -> str:
        """The vocabulary is of all folds, so it can have ids past those that this one saw."""
        seen = writer.op("Where", writer.op("Less", "ids", len(self.table.weight)), "ids", UNKNOWN)
        return writer.op("Transpose", writer.embed(array(self.table.weight), seen), perm=order)


class Convolutions(_Embedded):
    def __init__(self, tokens: int, depth: int, spans: tuple[int, ...]) -> None:
        super().__init__(tokens, depth)
        self.filters = nn.ModuleList(nn.Conv1d(depth, 64, span, padding=span // 2) for span in spans)
        self.width = 64 * len(spans)

    def forward(self, ids: Tensor, mask: Tensor) -> Tensor:
        x = self.embed(ids, mask).transpose(1, 2)
        return (torch.cat([conv(x) for conv in self.filters], 1) * mask[:, None]).max(2).values.relu()

    def write(self, writer: GraphWriter) -> str:
        x = self.write_embedding(writer, [0, 2, 1])
        found = [writer.op("Conv", x, array(f.weight), array(f.bias), pads=2 * f.padding) for f in self.filters]
        return writer.op("Relu", writer.op("ReduceMax", writer.op("Concat", *found, axis=1), axes=[2], keepdims=0))


class Recurrent(_Embedded):
    def __init__(self, tokens: int, depth: int) -> None:
        super().__init__(tokens, depth)
        self.gru = nn.GRU(depth, depth, batch_first=True, bidirectional=True)
        self.width = 2 * depth

    def forward(self, ids: Tensor, mask: Tensor) -> Tensor:
        """A batch's texts are of like length, so the little padding that the backward pass reads does no harm."""
        return self.gru(self.embed(ids, mask))[0].masked_fill(~mask[..., None], -1).max(1).values

    def write(self, writer: GraphWriter) -> str:
        def both_ways(name: str) -> np.ndarray:
            gates = [np.split(array(getattr(self.gru, f"{name}_l0{way}")), 3) for way in ("", "_reverse")]
            return np.array([np.concatenate([update, reset, new]) for reset, update, new in gates])

        biases = np.hstack([both_ways("bias_ih"), both_ways("bias_hh")])
        x = self.write_embedding(writer, [1, 0, 2])
        options = {"direction": "bidirectional", "hidden_size": self.width // 2, "linear_before_reset": 1}
        states = writer.op("GRU", x, both_ways("weight_ih"), both_ways("weight_hh"), biases, **options)
        largest = writer.op("ReduceMax", states, axes=[0], keepdims=0)
        return writer.op("Flatten", writer.op("Transpose", largest, perm=[1, 0, 2]))


class Pretrained(Body):
    """The table of subwords stays as it is, so it cannot show which of them the training rows held."""

    dropout = 0.1

    def __init__(self, checkpoint: Checkpoint, tokens: int) -> None:
        super().__init__()
        transformers = library("transformers")
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        self.checkpoint, self.tokens = checkpoint, tokens
        self.width, self.rate = checkpoint.width, 0.03 / checkpoint.width
        config = transformers.AutoConfig.for_model(**checkpoint.config)
        self.encoder: Any = transformers.AutoModel.from_pretrained(
            checkpoint.folder, config=config, dtype=torch.float32
        )
        self.encoder.get_input_embeddings().requires_grad_(False)
        self.padding = config.pad_token_id or 0

    def forward(self, ids: Tensor, mask: Tensor) -> Tensor:
        x = self.encoder(input_ids=ids, attention_mask=mask).last_hidden_state
        return (x * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)

    def write(self, writer: GraphWriter) -> str:
        weights = {name: array(value) for name, value in self.encoder.state_dict().items()}
        x = write_encoder(writer, self.checkpoint.config, weights, self.tokens)
        return writer.op("ReduceMean", x, axes=[1], keepdims=0)
