"""Every explanation of a model at once, within a given amount of work."""

import timeit
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from tabpilot.analysis.reportable import Reportable
from tabpilot.archive import array_bytes, holds_code
from tabpilot.data.schema import Encoded
from tabpilot.explaining.background import background_rows, spell
from tabpilot.explaining.contributions import reason_columns
from tabpilot.explaining.dependence import Dependence, measure_dependence, variable
from tabpilot.explaining.importance import Importance, movement
from tabpilot.explaining.shapley import SAMPLES, shapley_values
from tabpilot.explaining.subject import Subject, take
from tabpilot.explaining.surrogate import LEAST_ROWS, Surrogate, fit_surrogate
from tabpilot.explaining.what_if import WhatIf, compare_rows
from tabpilot.findings import Finding

MOST_ROWS, _POINTS, _TREE_COLUMNS, _SECONDS = 3000, 12, 12, 0.25


@dataclass(frozen=True, eq=False, repr=False)
class Example(Reportable):
    """One row explained. `contributions` has each column's value and contribution, largest first."""

    title: str
    output: str
    contributions: pl.DataFrame
    reasons: list[str]

    exported = ("title", "output", "contributions", "reasons")


@dataclass(frozen=True, eq=False, repr=False)
class Overview(Reportable):
    """A part is None, or empty, if the work did not stretch to it. None shows a real row."""

    importance: Importance
    dependence: Dependence | None
    surrogate: Surrogate | None
    examples: list[Example]
    what_if: WhatIf | None
    findings: list[Finding]

    template = "overview.html"
    exported = ("verdict", "importance", "dependence", "surrogate", "examples", "what_if", "findings")

    @property
    def verdict(self) -> str:
        return self.importance.verdict


def explain_within(subject: Subject, rows: Encoded, time_limit: float | None) -> Overview:
    """The overview for an experiment's report, in 1.5% of its time limit, which leaves some for drawing it.

    With no limit, the cost of a row is judged from the model's size and not timed, so that the report repeats.
    """
    graph = subject.model.graph
    if time_limit is None:
        row_seconds = 3e-6 + 6e-12 * array_bytes(graph) + 1e-8 * subject.starts[-1]
        return overview(subject, rows, _SECONDS / (row_seconds + 1e-4 * (graph.reads_table or holds_code(graph))))
    probe = take(rows, np.arange(min(len(rows.block), 32 if graph.reads_table else 256)))
    seconds = min(timeit.repeat(lambda: subject.score(probe.block, probe.table), number=1, repeat=2))
    row_seconds = seconds / len(probe.block) + 1e-8 * subject.starts[-1]
    return overview(subject, rows, max(0.015 * time_limit, min(_SECONDS, 0.04 * time_limit)) / row_seconds)


def overview(subject: Subject, rows: Encoded, work: float, output: Any = None) -> Overview:
    """Score about `work` rows in all. Importance and the tree use `rows`, and the rest uses the made-up ones."""
    columns, outputs = len(subject.columns), subject.choose(output)
    order = np.random.default_rng(0).permutation(len(rows.block))

    def some(count: float) -> Encoded:
        return take(rows, order[: int(count)])

    every = list(range(len(subject.outputs))) if output is None else outputs
    ranking = movement(subject, some(np.clip(0.4 * work / (columns + 1), 8, 1000)), every)
    if not columns:
        return Overview(ranking, None, None, [], None, rows.findings)
    typical, tree = background_rows(subject), None
    if (count := min(0.1 * work, len(order))) >= LEAST_ROWS:
        tree = fit_surrogate(subject, some(count), ranking.columns["column"].head(_TREE_COLUMNS).to_list(), outputs)
    names = variable(subject, ranking)[: int(0.25 * work / (_POINTS * len(typical.block)))]
    curves = measure_dependence(subject, typical, typical, names, outputs, _POINTS) if names else None

    examples, changed = [], None
    if (samples := min(SAMPLES, int(work / 10))) >= columns * len(typical.block):
        ranked = subject.score(typical.block, typical.table)[:, outputs].max(axis=1).argsort(kind="stable")
        ends = take(typical, ranked[[-1, 0]])
        examples = _examples(subject, ends, typical, outputs, samples)
        if all(example.reasons for example in examples):
            changed = _changed(subject, ends, examples[0].contributions["column"][0], output)
    return Overview(ranking, curves, tree, examples if changed else [], changed, rows.findings)


def _examples(subject: Subject, rows: Encoded, typical: Encoded, outputs: list[int], samples: int) -> list[Example]:
    shares = shapley_values(subject, rows, typical, outputs, likeliest=True, samples=samples)
    reasons, examples = reason_columns(subject, rows, shares, 3, "both")[::2], []
    for i, pick in enumerate(shares.picks[:, 0]):
        shown, values = subject.outputs[pick], [spell(value) for value in rows.table.row(i)]
        table = pl.DataFrame({"column": subject.model.columns, "value": values, "contribution": shares.values[i, 0]})
        end, start = shown.amount(shares.predictions[i, 0]), shown.amount(shares.bias[i, 0])
        examples.append(
            Example(
                f"Why {shown.words} is {end}, against a typical {start}",
                shown.name,
                table.sort(pl.col("contribution").abs(), descending=True, maintain_order=True),
                [series[i] for series in reasons if series[i]],
            )
        )
    return examples


def _changed(subject: Subject, rows: Encoded, name: str, output: Any) -> WhatIf:
    """The first row, with the second's value of one column."""
    j, first = subject.place(name), take(rows, np.array([0]))
    slots, block = slice(*subject.starts[j : j + 2]), first.block.copy()
    block[:, slots] = rows.block[1:, slots]
    return compare_rows(subject, first, Encoded(block, first.table.with_columns(rows.table[name][1:]), []), output)
