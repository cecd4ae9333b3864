"""Steps wired together by the names of the features that they read and write."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from tabpilot.archive import Stored, holds_code, require
from tabpilot.scoring.steps import Block, Step
from tabpilot.scoring.steps.base import MOST_WIDTH, checked_width
from tabpilot.scoring.threads import share_out, thread_count

if TYPE_CHECKING:
    import polars as pl

CHUNK = 1008  # With a power of two, the features of a row would all compete for one place in the cache.
_FEWEST_TO_SHARE, _CHUNK_VALUES = 48, 1 << 24


@dataclass(frozen=True, eq=False)
class Node(Stored):
    step: Step
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]

    def check(self) -> None:
        require(self.outputs and len(self.inputs) <= MOST_WIDTH, "there are no outputs, or too many inputs")
        width = checked_width(self.step, len(self.inputs))
        require(width in (None, len(self.outputs)), "the outputs do not match the step")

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
        stages: dict[str, int] = {}
        for node in reversed(kept):
            stages |= dict.fromkeys(node.outputs, 1 + max((stages.get(name, 0) for name in node.inputs), default=0))

        def place(node: Node) -> tuple[int, str]:
            return stages[node.outputs[0]], type(node.step).__name__

        merged = [node for _, alike in groupby(sorted(kept, key=place), place) for node in _merge(list(alike))]
        return cls(tuple(merged), tuple(outputs))

    def check_wiring(self, inputs: Sequence[str]) -> None:
        """Each feature is written once, and before it is needed, so there is no cycle."""
        known = set(inputs)
        for node in self.nodes:
            require(known.issuperset(node.needs), "a step needs a feature that nothing before it gives")
            known.update(node.outputs)
        require(len(known) == len(inputs) + sum(len(node.outputs) for node in self.nodes), "a feature is given twice")
        require(len(known) <= MOST_WIDTH, f"there are more than {MOST_WIDTH:,} features")
        require(known.issuperset(self.outputs), "nothing gives one of the outputs")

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
        names = [*inputs, *(name for node in self.nodes for name in node.outputs)]
        slot = {name: i for i, name in enumerate(names)}
        program = [
            (
                node,
                np.array([slot.get(name, -1) for name in node.inputs], np.intp),
                slice(slot[node.outputs[0]], slot[node.outputs[-1]] + 1),
                node.step.reads_table,
            )
            for node in self.nodes
        ]
        results = np.array([slot[name] for name in self.outputs])

        threads = 1 if holds_code(self) else thread_count()
        most = min(CHUNK, max(_FEWEST_TO_SHARE, _CHUNK_VALUES // len(names)))

        def run_part(part: Block, parsed: Any) -> np.ndarray:
            values = np.empty((len(names) + 1, len(part)), np.float32)
            values[: len(inputs)], values[-1] = part.T, np.nan
            for node, reads, writes, reads_table in program:
                x: Any = values.take(reads, axis=0).T
                result: Any = node.step.apply(as_table(node.inputs, x, parsed) if reads_table else x)
                if node.step.gives_reading:
                    parsed = parsed.hstack([result.alias(node.outputs[0])])
                else:
                    values[writes] = result.T
            return values.take(results, axis=0).T

        def run(block: Block, parsed: "pl.DataFrame | None") -> Block:
            if 0 < len(block) < 2 * _FEWEST_TO_SHARE:
                return np.ascontiguousarray(run_part(block, parsed))
            out = np.empty((len(block), len(results)), np.float32)
            size = min(most, max(_FEWEST_TO_SHARE, -(-len(block) // threads)))

            def fill(start: int) -> None:
                rows = slice(start, start + size)
                out[rows] = run_part(block[rows], parsed[rows] if self.reads_table and parsed is not None else None)

            share_out(fill, range(0, len(block), size), threads)
            return out

        return run


def _merge(nodes: list[Node]) -> list[Node]:
    step = len(nodes) > 1 and nodes[0].step.side_by_side([node.step for node in nodes])
    if not step:
        return nodes
    return [Node(step, sum((node.inputs for node in nodes), ()), sum((node.outputs for node in nodes), ()))]
