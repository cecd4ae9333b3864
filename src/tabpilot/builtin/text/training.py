"""Training a network, on a GPU if there is one."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from tabpilot.builtin.text.graphs import GraphWriter
from tabpilot.builtin.text.modules import Body, array
from tabpilot.recipes.contracts import Control, Rows
from tabpilot.scoring.steps.text import OnnxGraph
from tabpilot.tasks.base import invert_link

_HEAD_RATE = 6e-3


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        yield


def train(
    body: Body, sequences: Sequence[np.ndarray], rows: Rows, control: Control, steps: int, size: int
) -> OnnxGraph:
    """`body` and a linear head, after `steps` batches. The rate falls to nothing by then, or by the deadline."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    ideal = rows.task.ideal(rows.y)
    head = nn.Linear(body.width, rows.task.width)
    start = invert_link(rows.task.link, rows.mean_output[None])[0]
    head.bias.data = torch.tensor(start, dtype=torch.float32)
    network = nn.ModuleList([body, head]).to(device).train()
    targets, weights = (torch.tensor(values, dtype=torch.float32, device=device) for values in (ideal, rows.weight))
    optimiser = torch.optim.AdamW([{"params": part.parameters()} for part in network], weight_decay=0.05, fused=True)

    began, lengths = time.time(), np.array([len(ids) for ids in sequences])
    for step, batch in enumerate(_batches(lengths, size, np.random.default_rng(control.seed)), 1):
        progress = max(step / (steps + 1), (time.time() - began) / max(control.deadline - began, 1e-3))
        if progress >= 1:
            break
        for group, rate in zip(optimiser.param_groups, (body.rate, _HEAD_RATE), strict=True):
            group["lr"] = rate * min(10 * progress, 1 - progress)
        mask = np.arange(lengths[batch].max()) < lengths[batch, None]
        ids = np.full(mask.shape, body.padding)
        ids[mask] = np.concatenate([sequences[i] for i in batch])
        pooled = body(torch.from_numpy(ids).to(device), torch.from_numpy(mask).to(device))
        losses = _losses(head(functional.dropout(pooled, body.dropout)), targets[batch], rows, control)
        optimiser.zero_grad()
        (losses @ weights[batch] / size).backward()
        optimiser.step()

    writer = GraphWriter()
    return writer.finish(writer.op("Gemm", body.write(writer), array(head.weight).T, array(head.bias)), rows.task.width)


def _batches(lengths: np.ndarray, size: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Texts of like length together, without end."""
    while True:
        order = np.argsort(lengths * rng.uniform(0.9, 1.1, len(lengths)))
        batches = np.array_split(order, -(-len(order) // size))
        yield from (batches[i] for i in rng.permutation(len(batches)))


def _losses(margins: Tensor, targets: Tensor, rows: Rows, control: Control) -> Tensor:
    if rows.task.link == "softmax":
        return functional.cross_entropy(margins, targets, reduction="none")
    if rows.task.link == "sigmoid":
        return functional.binary_cross_entropy_with_logits(margins, targets, reduction="none")[:, 0]
    errors = (margins - targets)[:, 0]
    return errors.abs() if control.loss in ("absolute", "relative") else errors**2
