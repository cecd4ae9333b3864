"""Steps wired together by the names of the features that they read and write."""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from tabpilot.archive import Stored, holds_code, require
from tabpilot.scoring.steps import Block, Step
from tabpilot.scoring.steps.base import MOST_WIDTH, Form, checked_width
from tabpilot.scoring.threads import share_out, thread_count

if TYPE_CHECKING:
    import polars as pl

CHUNK = 1008  # With a power of two, the features of a row would all compete for one place in the cache.
_FEWEST_TO_SHARE, _CHUNK_VALUES = 32, 1 << 24


@dataclass(frozen=True, eq=False)
class Node(Stored):
    step: Step
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]

    def check(self) -> None:
        require(self.outputs and len(self.inputs) <= MOST_WIDTH, "there are no outputs, or too many inputs")
        width = checked_width(self.step, len(self.inputs))
        require(width in (None, len(self.outputs)), "the outputs do not match the step")
        require(not self.step.reads_table or len(set(self.inputs)) == len(self.inputs), "a table has a column twice")

    @property
    def needs(self) -> Sequence[str]:
        read = self.step.reads()
        return self.inputs if read is None else [self.inputs[i] for i in read]


def as_table(names: Sequence[str], block: Block, parsed: "pl.DataFrame") -> "pl.DataFrame":
    """The input of a step that reads a table: the user's columns as parsed, and other features as numbers."""
    import polars as pl

    columns = zip(names, block.T, strict=True)
    return pl.DataFrame([parsed[n] if n in parsed else pl.Series(n, values, nan_to_null=True) for n, values in columns])


@dataclass(frozen=True, eq=False)
class Graph(Stored):
    """`nodes` come after those that feed them. An input that no node writes, and so none needs, is missing."""

    nodes: tuple[Node, ...]
    outputs: tuple[str, ...]

    @classmethod
    def of(cls, nodes: Sequence[Node], outputs: Sequence[str]) -> Self:
        """Keep the nodes that the outputs need, and merge those of a kind that can run at the same stage."""
        wanted, kept = set(outputs), []
        for node in reversed(nodes):
            if not wanted.isdisjoint(node.outputs):
                wanted.update(node.needs)
                kept.append(node)
        stages = dict(zip(kept[::-1], _stages(kept[::-1]), strict=True))

        def place(node: Node) -> tuple[int, str]:
            return stages[node], type(node.step).__name__

        merged = [node for _, alike in groupby(sorted(kept, key=place), place) for node in _merge(list(alike))]
        return cls(tuple(merged), tuple(outputs))

    def check_wiring(self, inputs: Sequence[str], texts: Collection[str]) -> None:
        """Each feature is written once, before it is needed and in the form that is needed. So there is no cycle."""
        known: dict[str, Form] = {name: "text" if name in texts else "number" for name in inputs}
        for node in self.nodes:
            require(known.keys() >= set(node.needs), "a step needs a feature that nothing before it gives")
            known |= dict.fromkeys(node.outputs, node.step.form([known.get(name, "number") for name in node.inputs]))
        require(len(known) == len(inputs) + sum(len(node.outputs) for node in self.nodes), "a feature is given twice")
        require(len(known) <= MOST_WIDTH, f"there are more than {MOST_WIDTH:,} features")
        require(all(known.get(name) in ("number", "text") for name in self.outputs), "nothing gives one of the outputs")

    @cached_property
    def needs(self) -> set[str]:
        return {name for node in self.nodes for name in node.needs}

    @cached_property
    def reads_table(self) -> bool:
        return any(node.step.reads_table for node in self.nodes)

    @cached_property
    def table_needs(self) -> set[str]:
        return {name for node in self.nodes if node.step.reads_table for name in node.needs}

    def bind(self, inputs: Sequence[str]) -> Callable[[Block, "pl.DataFrame | None"], Block]:
        """A function from a block of `inputs`, and the parsed table if a step reads that, to a block of outputs."""
        return _Program(self, inputs).run


def _stages(nodes: Sequence[Node]) -> list[int]:
    """For each node, one more than the latest stage that feeds it."""
    stages: dict[str, int] = {}
    for node in nodes:
        stages |= dict.fromkeys(node.outputs, 1 + max((stages.get(name, 0) for name in node.inputs), default=0))
    return [stages[node.outputs[0]] for node in nodes]


class _Program:
    """A graph with its features numbered. It keeps nothing between calls, so any number may run at once."""

    def __init__(self, graph: Graph, inputs: Sequence[str]) -> None:
        names = [*inputs, *(name for node in graph.nodes for name in node.outputs)]
        slot = {name: i for i, name in enumerate(names)}
        stages: dict[int, list[_Call]] = {}
        for stage, node in zip(_stages(graph.nodes), graph.nodes, strict=True):
            reads, first = np.array([slot.get(name, -1) for name in node.inputs], np.intp), slot[node.outputs[0]]
            stages.setdefault(stage, []).append(_Call(node, reads, slice(first, first + len(node.outputs))))
        self.stages = [stages[stage] for stage in sorted(stages)]
        self.results, self.features = np.array([slot[name] for name in graph.outputs]), len(names)
        self.reads_table = graph.reads_table
        self.threads = 1 if holds_code(graph) else thread_count()
        self.chunk = min(CHUNK, max(_FEWEST_TO_SHARE, _CHUNK_VALUES // len(names)))

    def run(self, block: Block, parsed: "pl.DataFrame | None") -> Block:
        """Threads share out the rows of a large batch, and the steps of a small one."""
        rows, parsed = len(block), parsed if self.reads_table else None
        if 0 < rows <= self.chunk // 2:
            return np.ascontiguousarray(self._run_chunk(block, parsed, self.threads if rows >= _FEWEST_TO_SHARE else 1))
        out = np.empty((rows, len(self.results)), np.float32)
        chunks = self.threads * max(1, math.ceil(rows / (self.chunk * self.threads)))
        size = min(self.chunk, max(self.chunk // 4, math.ceil(rows / chunks)))

        def fill(start: int) -> None:
            part = slice(start, start + size)
            out[part] = self._run_chunk(block[part], None if parsed is None else parsed[part], 1)

        share_out(fill, range(0, rows, size), self.threads)
        return out

    def _run_chunk(self, block: Block, parsed: "pl.DataFrame | None", threads: int) -> Block:
        values = np.empty((self.features + 1, len(block)), np.float32)
        values[: block.shape[1]], values[-1] = block.T, np.nan
        readings: dict[str, pl.Series] = {}

        def make(call: _Call) -> None:
            step = call.node.step
            x: Any = values.take(call.reads, axis=0).T
            if parsed is not None and step.reads_table:
                x = as_table(call.node.inputs, x, parsed)
            result: Any = step.apply(x)
            if step.gives_reading:
                readings[call.node.outputs[0]] = result
            else:
                values[call.writes] = result.T

        for calls in self.stages:
            share_out(make, calls, threads)
            if readings and parsed is not None:
                parsed = parsed.hstack([reading.alias(name) for name, reading in readings.items()])
                readings.clear()
        return values.take(self.results, axis=0).T


class _Call(NamedTuple):
    node: Node
    reads: np.ndarray
    writes: slice


def _merge(nodes: list[Node]) -> list[Node]:
    step = len(nodes) > 1 and nodes[0].step.side_by_side([node.step for node in nodes])
    if not step:
        return nodes
    return [Node(step, sum((node.inputs for node in nodes), ()), sum((node.outputs for node in nodes), ()))]
