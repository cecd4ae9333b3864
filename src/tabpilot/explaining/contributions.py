"""`explain` and `reasons`: why each row got its prediction, in numbers and in words."""

from typing import Any

import numpy as np
import polars as pl

from tabpilot.data.frames import is_pandas
from tabpilot.data.schema import Encoded
from tabpilot.data.sources import load_table
from tabpilot.errors import unknown
from tabpilot.explaining.background import background_rows, spell
from tabpilot.explaining.shapley import SAMPLES, Shares, shapley_values
from tabpilot.explaining.subject import Subject, check_count
from tabpilot.findings import warn

_DIRECTIONS = {"both": np.abs, "up": np.positive, "down": np.negative}


def explain(
    model: Any,
    rows: Any,
    *,
    output: Any = None,
    background: Any = None,
    samples: int = SAMPLES,
    exact: bool = False,
    reasons: int = 0,
    direction: str = "both",
    trust: bool = False,
) -> Any:
    """Shapley values: `contrib_<column>` and `contrib_bias`, which sum to each row's probability or predicted value.

    If the model has several outputs, the column `output` names the one explained: by default the row's likeliest
    class or tag, or the first target. `output="all"` gives a line for each row and output. `reasons` adds the columns
    that `tabpilot.reasons` gives, at no further cost.
    """
    check_count("samples", samples, 1, 10**7)
    check_count("reasons", reasons, 0, 100)
    if direction not in _DIRECTIONS:
        raise unknown("direction", direction, _DIRECTIONS)
    subject, table, every = Subject.of(model, trust), load_table(rows), output == "all"
    chosen = list(range(len(subject.outputs))) if every else subject.choose(output)
    encoded, compared = subject.model.schema.encode(table), background_rows(subject, background)
    warn([*encoded.findings, *compared.findings])
    shares = shapley_values(subject, encoded, compared, chosen, likeliest=not every, samples=samples, exact=exact)

    places = np.repeat(np.arange(len(shares.picks)), shares.picks.shape[1])
    columns = [pl.Series("row", places)] if every else []
    if every or len(subject.outputs) > 1:
        columns.append(pl.Series("output", [one.name for one in subject.outputs]).gather(shares.picks.ravel()))
    columns += _contributions(subject, shares) + reason_columns(subject, encoded, shares, reasons, direction)
    result = pl.DataFrame(columns)
    return result.to_pandas().set_index(rows.index[places]) if is_pandas(rows) else result


def reasons(model: Any, rows: Any, top: int = 3, **options: Any) -> Any:
    """Each row's `top` reasons in words, strongest first: `reason_1` with its `column_1`, and so on.

    `direction="up"` keeps to what raises the prediction, and "down" to what lowers it. A row with fewer reasons has
    blanks. The other keywords are those of `explain`.
    """
    check_count("top", top, 1, 100)
    table = explain(model, rows, reasons=top, **options)
    return table[[name for name in table.columns if not name.startswith("contrib_")]]


def _contributions(subject: Subject, shares: Shares) -> list[pl.Series]:
    """A column that training saw and the model does not use contributes 0."""
    model, lines = subject.model, shares.bias.size
    used = dict(zip(model.columns, shares.values.reshape(lines, len(model.columns)).T, strict=True))
    names = model.about.get("inputs", model.columns)
    own_bias = max((name for name in names if name.rstrip("_") == "bias"), default="") + "_"
    columns = [pl.Series(f"contrib_{own_bias if n == 'bias' else n}", used.get(n, np.zeros(lines))) for n in names]
    return [*columns, pl.Series("contrib_bias", shares.bias.ravel())]


def reason_columns(subject: Subject, rows: Encoded, shares: Shares, top: int, direction: str) -> list[pl.Series]:
    if not top:
        return []
    names, picks = subject.model.columns, shares.picks.ravel()
    values = shares.values.reshape(len(picks), len(names))
    strengths = _DIRECTIONS[direction](values)
    cells = [series.to_list() for series in rows.table]
    found: list[list[str | None]] = [[None] * len(picks) for _ in range(2 * top)]
    for line, strongest in enumerate(np.argsort(-strengths, axis=1, kind="stable")[:, :top]):
        output, noise = subject.outputs[picks[line]], 1e-6 * np.abs(values[line]).sum()
        for rank, j in enumerate(strongest[strengths[line, strongest] > noise]):
            value, share = spell(cells[j][line // shares.picks.shape[1]]), values[line, j]
            effect = f"{'raises' if share > 0 else 'lowers'} {output.words} by {output.change(abs(share))}"
            found[2 * rank][line], found[2 * rank + 1][line] = f"{names[j]} is {value}, which {effect}.", names[j]
    headings = [f"{word}_{rank + 1}" for rank in range(top) for word in ("reason", "column")]
    return [pl.Series(heading, texts, pl.String) for heading, texts in zip(headings, found, strict=True)]
