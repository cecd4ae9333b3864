"""Setting a forecast that was saved earlier beside what then happened."""

import numpy as np
import polars as pl

from tabpilot.data.names import match_columns
from tabpilot.data.numbers import as_number
from tabpilot.errors import TabpilotError, listed
from tabpilot.findings import Finding
from tabpilot.scoring.forecast.layout import Layout, series_names


def saved_bands(
    layout: Layout, saved: pl.DataFrame, actual: pl.DataFrame, findings: list[Finding]
) -> tuple[np.ndarray, int]:
    """For each row of `actual`, the saved forecast and its two bounds, or NaN. Also the tick at which it was made."""
    target, time = layout.target.name, layout.clock.column.name
    answers = [target, f"{target}.lower", f"{target}.upper"]
    ours = _cells(layout, saved, "saved forecast", answers).drop_nulls()
    if ours.select("series", "tick").is_duplicated().any():
        raise TabpilotError("The saved forecast has several rows for one series and period. Judge one at a time.")
    paired = _cells(layout, actual, "actual values", []).join(ours, ["series", "tick"], "left", maintain_order="left")
    if not (found := paired.drop_nulls().n_unique(["series", "tick"])):
        raise TabpilotError(f"No row of the saved forecast has the series and {time!r} of an actual value.")
    if found < len(saved):
        message = f"{len(saved) - found:,} of the forecast's {len(saved):,} rows have no actual value to be judged by."
        findings.append(Finding("rows-dropped", (time,), message, "note"))
    return paired[:, 2:].to_numpy(), int(ours["tick"].to_numpy().min()) - layout.gap - 1


def _cells(layout: Layout, table: pl.DataFrame, what: str, numbers: list[str]) -> pl.DataFrame:
    clock = layout.clock
    needed = [*(key.name for key in layout.keys), clock.column.name, *numbers]
    table = match_columns(table, needed)
    if absent := [name for name in needed if name not in table]:
        raise TabpilotError(f"The table of the {what} lacks {listed(absent)}.")
    ticks = clock.ticks(clock.moments(table[clock.column.name]))
    cells = pl.DataFrame({"series": series_names(table, layout.keys), "tick": ticks})
    return cells.with_columns(as_number(table[name]).alias(str(place)) for place, name in enumerate(numbers)).fill_nan(
        None
    )
