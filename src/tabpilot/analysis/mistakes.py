"""Where a model goes wrong: by class, by row and by slice of the rows."""

from itertools import pairwise

import numpy as np
import polars as pl

from tabpilot.analysis.scored import Scored
from tabpilot.data.text import as_text
from tabpilot.data.values import natural_type
from tabpilot.metrics.classification import class_counts, log_losses
from tabpilot.metrics.panel import RATES
from tabpilot.metrics.significance import holm, z_test
from tabpilot.scoring.sketches import row_losses, some_rows

LEAST_SLICE = 30
_SLICES = {"column": pl.String, "value": pl.String, "rows": pl.Int64, "ratio": pl.Float64, "p_value": pl.Float64}


def confusion_table(matrix: np.ndarray, scored: Scored) -> pl.DataFrame:
    """Weighted rows by actual class (down) and predicted class (across)."""
    names = list(scored.classes)
    if any(scored.strangers):
        matrix, names = np.vstack([matrix, scored.strangers]), [*names, "(unseen)"]
        matrix[0, 1] -= sum(scored.strangers)
    return pl.DataFrame(
        {"actual": names, **{f"predicted {name}": matrix[:, k] for k, name in enumerate(scored.classes)}}
    )


@np.errstate(invalid="ignore", divide="ignore")
def per_class_table(matrix: np.ndarray, scored: Scored, rankings: dict[str, np.ndarray]) -> pl.DataFrame:
    counts = class_counts(matrix)
    rates = {name: rate(counts) for name, rate in RATES.items()} | (rankings if scored.kind != "labels" else {})
    return pl.DataFrame({"class": scored.classes, "rows": matrix.sum(axis=1), **rates}).fill_nan(None)


def costliest_rows(scored: Scored, count: int = 10) -> pl.DataFrame:
    """The rows that add most to the log loss or squared error, with their `share` of it. `row` counts from 0."""
    losses = log_losses(scored.y, scored.p) if scored.kind == "probabilities" else scored.losses()
    weighted = losses * scored.w
    top = np.argpartition(weighted, -min(count, len(losses)))[-count:]
    top = top[np.lexsort((top, -weighted[top]))]
    worst, share = scored.take(top), weighted[top] / (weighted.sum() or 1)
    if scored.kind == "values":
        shown = {"actual": worst.y, "predicted": worst.p[:, 0]}
    else:
        shown = {"actual": np.array(scored.classes)[worst.y], "predicted": np.array(scored.classes)[worst.labels]}
        shown |= {"probability_of_actual": np.exp(-losses[top])} if scored.kind == "probabilities" else {}
    return pl.DataFrame({"row": worst.positions, **shown, "loss": losses[top], "share": share})


def worst_slices(scored: Scored, inputs: pl.DataFrame) -> pl.DataFrame:
    """Ranges and levels of single columns where the error is `ratio` times the other rows', beyond chance.

    The error is the absolute error or the Brier score. P-values carry Holm's correction for all the slices tried.
    """
    scored = scored.take(some_rows(len(scored.y), 30_000))
    losses = row_losses(scored.y, scored.p) if scored.kind == "values" else scored.losses()
    found = [
        (series.name, *compared)
        for series in inputs[scored.positions]
        for compared in _against_the_rest(*slices_of(series), losses, scored.w)
    ]
    table = pl.DataFrame(found, schema=_SLICES, orient="row")
    table = table.with_columns(p_value=holm(table["p_value"].to_numpy()))
    return table.filter(pl.col("p_value") < 0.05, pl.col("ratio") > 1.2).sort("ratio", descending=True).head(10)


def slices_verdict(slices: pl.DataFrame, rows: int) -> str:
    if slices.is_empty():
        return "No slice of one column has clearly more error than the other rows."
    column, value, count, ratio, _ = slices.row(0)
    advice = (
        "They are few, so the model may be under-fitting them; more rows like these would help most."
        if count < 0.1 * min(rows, 30_000)
        else "They are many, so more of them is unlikely to help: they are noisier, or the model under-fits them."
    )
    return f"The worst slice is where {column!r} is {value}, with {ratio:.1f} times the error of other rows. {advice}"


def slices_of(series: pl.Series) -> tuple[np.ndarray, list[str]]:
    """Each row's slice, and the slices' names: fifths of a number or date, or the commonest levels."""
    series = natural_type(series)
    if (series.dtype.is_numeric() or series.dtype in (pl.Date, pl.Datetime)) and series.n_unique() > 10:
        series = series.fill_nan(None) if series.dtype.is_float() else series
        known = series.drop_nulls().sort()
        cuts = known[np.arange(1, 5) * len(known) // 5].unique(maintain_order=True)
        shown = [f"{cut:.6g}" if isinstance(cut, float) else str(cut).removesuffix(" 00:00:00") for cut in cuts]
        between = [f"from {low} to below {high}" for low, high in pairwise(shown)]
        codes = np.where(series.is_null().to_numpy(), len(cuts) + 1, cuts.search_sorted(series, "right").to_numpy())
        return codes.astype(np.intp), [f"below {shown[0]}", *between, f"{shown[-1]} or more", "missing"]
    text = as_text(series).alias("level")
    levels = text.drop_nulls().value_counts().sort("count", "level", descending=True)["level"].head(30)
    codes = text.cast(pl.Enum(levels), strict=False).to_physical().cast(pl.Int64).fill_null(len(levels) + 1).to_numpy()
    return np.where(text.is_null().to_numpy(), len(levels), codes), [*map(repr, levels), "missing", "a rare level"]


def _against_the_rest(
    codes: np.ndarray, names: list[str], losses: np.ndarray, w: np.ndarray
) -> list[tuple[str, int, float, float]]:
    rows, weight, total = (np.bincount(codes, values, len(names)) for values in (None, w, w * losses))
    mean, compared = total.sum() / weight.sum(), []
    scatter = np.bincount(codes, (w * (losses - mean)) ** 2, len(names))
    for k in np.flatnonzero((rows >= LEAST_SLICE) & (rows <= len(codes) - LEAST_SLICE)):
        others = weight.sum() - weight[k]
        inside, outside = total[k] / weight[k], (total.sum() - total[k]) / others
        error = np.sqrt(scatter[k] / weight[k] ** 2 + max(scatter.sum() - scatter[k], 0) / others**2)
        compared.append((names[k], int(rows[k]), inside / max(outside, 1e-12), z_test(inside - outside, error)))
    return compared
