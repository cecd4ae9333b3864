"""One row's prediction, before and after some of its values change."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl

from tabpilot.analysis.reportable import Reportable
from tabpilot.data.names import respellings
from tabpilot.data.schema import Encoded, one_row_table
from tabpilot.data.sources import load_table
from tabpilot.errors import TabpilotError, listed, unknown
from tabpilot.explaining.background import spell
from tabpilot.explaining.shapley import shapley_values
from tabpilot.explaining.subject import Subject
from tabpilot.findings import Finding

_EFFECTS = {"column": pl.String, "before": pl.String, "after": pl.String, "effect": pl.Float64}


@dataclass(frozen=True, eq=False, repr=False)
class WhatIf(Reportable):
    """`before` and `after` are as `predict_row` gives them. `effects` shares the change in `output` among columns."""

    output: str
    before: dict[str, Any]
    after: dict[str, Any]
    effects: pl.DataFrame
    verdict: str
    findings: list[Finding]

    template = "what_if.html"
    exported = ("verdict", "output", "before", "after", "effects", "findings")

    def __repr__(self) -> str:
        return f"<what if: {self.verdict}>"


def what_if(model: Any, row: Any, changes: Mapping[str, Any], *, output: Any = None, trust: bool = False) -> WhatIf:
    """Score a row, as a dict or a table of one, again with `changes`: new values by column, and None for missing.

    This is what the model would say, which need not be what would happen.
    """
    subject = Subject.of(model, trust)
    return compare_rows(subject, *_both_rows(subject, row, changes), output)


def compare_rows(subject: Subject, old: Encoded, new: Encoded, output: Any = None) -> WhatIf:
    model, chosen = subject.model, subject.choose(output)
    pick = chosen[subject.score(old.block, old.table)[0, chosen].argmax()]
    shares, shown = shapley_values(subject, new, old, [pick]), subject.outputs[pick]
    effects = [
        (name, spell(was[0]), spell(now[0]), effect)
        for name, was, now, effect in zip(model.columns, old.table, new.table, shares.values[0, 0], strict=True)
        if was[0] != now[0]
    ]
    effects.sort(key=lambda effect: -abs(effect[-1]))
    changed = " and ".join(f"{name} were {now}" for name, _, now, _ in effects)
    start, end = shown.amount(shares.bias.item()), shown.amount(shares.predictions.item())
    verdict = f"If {changed}, {shown.words} would go from {start} to {end}."
    if not effects:
        verdict = f"Nothing that the model uses has changed, so {shown.words} stays at {start}."
    before, after = (model.tabulate(model.score_block(one.block, one.table)).row(0, named=True) for one in (old, new))
    findings = list(dict.fromkeys([*old.findings, *new.findings]))
    return WhatIf(shown.name, before, after, pl.DataFrame(effects, _EFFECTS, orient="row"), verdict, findings)


def _both_rows(subject: Subject, row: Any, changes: Mapping[str, Any]) -> tuple[Encoded, Encoded]:
    schema = subject.model.schema
    if not isinstance(changes, Mapping):
        raise TabpilotError(f"changes must be a dict from column names to new values, not {type(changes).__name__}.")
    table = one_row_table(_by_name(row)) if hasattr(row, "items") and not hasattr(row, "columns") else load_table(row)
    if len(table) != 1:
        raise TabpilotError(f"what_if takes one row, and this table has {len(table):,}.")
    values, changes = schema.match_row(table.row(0, named=True)), _by_name(changes)
    renames = respellings(changes, subject.model.columns)
    changes = {renames.get(name, name): value for name, value in changes.items()}
    for name, value in changes.items():
        if name not in values and name not in subject.model.about.get("inputs", ()):
            raise unknown("column", name, values)
        if isinstance(value, list | tuple):
            raise TabpilotError(f"Give {name!r} one new value. To try many, use dependence.")
    old = schema.encode(table)
    kept = [table[name] for name in table.columns if name not in changes]
    new = schema.encode(pl.DataFrame([*kept, *one_row_table(changes)]))
    for finding in new.findings:
        if finding.code == "unreadable-value" and (name := finding.columns[0]) in changes:
            kind = subject.columns[subject.place(name)].kind
            raise TabpilotError(f"Column {name!r} takes a {kind}, and {listed([changes[name]])} is not one.")
    return old, new


def _by_name(row: Any) -> dict[str, Any]:
    return {str(name): value for name, value in row.items()}
