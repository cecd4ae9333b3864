"""The rows that a row is compared with, and the way back from features to the user's values."""

from datetime import datetime
from typing import Any

import numpy as np
import polars as pl

from tabpilot.data.dates import DAY
from tabpilot.data.schema import CategoryColumn, Column, DateColumn, Encoded, NumberColumn
from tabpilot.errors import TabpilotError
from tabpilot.explaining.subject import Subject

MOST_BACKGROUND = 100


def background_rows(subject: Subject, given: Any = None) -> Encoded:
    """A sample of the user's rows, or else the made-up ones in the model file."""
    if given is not None:
        return subject.read(given, MOST_BACKGROUND, "background")
    model = subject.model
    if model.sketches is None:
        raise TabpilotError("This model file holds no sketches of its training rows. Pass some rows as background.")
    block, parsed = model.sketches.typical.copy(), []
    for column, start, end in zip(subject.columns, subject.starts, subject.starts[1:], strict=False):
        parsed.append(decode(column, block[:, start:end]))
        if column.kind in ("date", "text"):  # A date's parts are missing together, and blank text has no length.
            block[:, start:end] = np.column_stack(column.encode(parsed[-1]))
    return Encoded(block, pl.DataFrame(parsed), [])


def decode(column: Column, features: np.ndarray) -> pl.Series:
    """The parsed values that would be encoded as these features. Text cannot be recovered, so it is blank."""
    first = pl.Series(column.name, features[:, 0], nan_to_null=True)
    if isinstance(column, NumberColumn):
        return first.cast(pl.String).cast(pl.Float64) + column.origin  # By way of text, 0.1 comes back as 0.1.
    if isinstance(column, CategoryColumn):
        return pl.Series(column.name, [*column.levels, None], pl.String).gather(first.cast(pl.Int64))
    if isinstance(column, DateColumn):
        seconds = np.round(np.nan_to_num(features[:, -1]) * 3600).astype(np.int64)
        return (first.cast(pl.Int64) * DAY + pl.Series(seconds * 1_000_000)).cast(pl.Datetime("us"))
    return pl.Series(column.name, [None] * len(features), pl.String)


def spell(value: Any) -> str:
    """A parsed value, for a sentence."""
    match value:
        case None:
            return "missing"
        case float():
            return f"{value:,.10g}" if abs(value) >= 1e4 else f"{value:.6g}"
        case datetime():
            return f"{value:%Y-%m-%d %H:%M}".removesuffix(" 00:00")
    return repr(value if len(value) <= 60 else f"{value[:57]}...")
