"""Scoring a file of any size in constant memory."""

from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import polars as pl

from tabpilot.data.batches import BATCH_BYTES, read_batches
from tabpilot.data.outputs import check_output, with_input_columns, write_parts
from tabpilot.data.sources import as_source, load_table
from tabpilot.errors import TabpilotError
from tabpilot.findings import Finding, explaining_errors
from tabpilot.scoring.feed import BROKEN, FeedWatch
from tabpilot.scoring.forecast.forecaster import Forecaster
from tabpilot.scoring.model import Model


class _Withheld(Exception):
    """Stops the output from taking the place of the file that is there."""


def predict_file(
    model: Model,
    rows: Any,
    out: str | Path | None,
    *,
    include: Sequence[str] | None = None,
    strict: bool = False,
    batch_bytes: int = BATCH_BYTES,
) -> list[Finding]:
    """Write what `model.predict(rows)` gives to `out`, or as CSV to standard output, and say what was odd.

    `include` names input columns to carry along: all of them if it is empty. With `strict`, a broken feed leaves
    `out` as it was.
    """
    check_output(out, [rows])
    findings: list[Finding] = []
    if isinstance(model, Forecaster):  # Its rows are one horizon, and may read each other's known values.
        if strict:
            raise TabpilotError("A forecaster keeps no histograms to hold a feed against. Leave strict out.")
        with explaining_errors(findings):
            table = load_table(rows, findings)
            predictions, noticed = model.score_table(table)
            whole = model.tabulate(predictions)
            whole = whole if include is None else with_input_columns(whole, table, include or table.columns)
        return [*findings, *noticed, *write_parts(iter([whole]), out)]
    batches, watch = read_batches(as_source(rows), model.schema.columns, findings, batch_bytes), FeedWatch(model)

    def answers() -> Iterator[pl.DataFrame]:
        for batch in batches:
            encoded, given = model.schema.encode(batch.table), batch.table.head(batch.rows)
            watch.add(batch.table, encoded, batch.rows)
            part = model.tabulate(model.score_block(encoded.block[: batch.rows], encoded.table.head(batch.rows)))
            yield part if include is None else with_input_columns(part, given, include or given.columns)
        findings.extend(watch.findings())
        if strict and any(finding.code == BROKEN for finding in findings):
            raise _Withheld

    with closing(batches), explaining_errors(findings), suppress(_Withheld):
        findings.extend(write_parts(answers(), out))
    return findings
