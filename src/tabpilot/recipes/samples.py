"""A small awkward table for trying recipes on."""

from functools import cache

import numpy as np
import polars as pl

KINDS = {
    "size [m2]": "number",
    "price": "number",
    "visits": "number",
    "change1": "number",
    "change2": "number",
    "colour": "category",
    "city": "category",
    "plan": "category",
    "opened": "date",
    "seen": "date",
    "note": "text",
}
TRAINING = 300
"""The rows after these are for scoring, and hold categories that the earlier ones lack."""
_WORDS = "the rent was late again but Tenant paid 40 in CASH, fine! café quiet noisy roof leaks new lease ended"


@cache
def sample_table() -> pl.DataFrame:
    """Gaps in every kind of column, zeros, negatives, rare levels and an odd name. `price` is whole and positive."""
    rng, rows = np.random.default_rng(0), 2 * TRAINING
    start = np.datetime64("2021-01-01T00:00", "us")
    new = np.arange(rows) >= TRAINING
    table = pl.DataFrame(
        {
            "size [m2]": rng.lognormal(4, 0.5, rows).round(1),
            "price": rng.lognormal(5, 0.3, rows).round(),
            "visits": rng.poisson(2, rows).astype(float),
            "change1": rng.normal(size=rows),
            "change2": rng.normal(size=rows),
            "colour": np.where(new & (rng.random(rows) < 0.2), "violet", rng.choice(["red", "blue", "зелёный"], rows)),
            "city": [f"city {number}" for number in rng.geometric(0.12, rows)],
            "plan": rng.choice(["basic", "plus"], rows, p=[0.9, 0.1]),
            "opened": start + rng.integers(900, size=rows).astype("m8[D]"),
            "seen": start + rng.integers(900 * 1440, size=rows).astype("m8[m]"),
            "note": [" ".join(rng.choice(_WORDS.split(), length)) for length in rng.integers(1, 12, rows)],
        }
    )
    gappy = [name for name in KINDS if name not in ("price", "change2")]
    return table.with_columns(table[name].scatter(np.flatnonzero(rng.random(rows) < 0.06), None) for name in gappy)


def sample_target(task: str) -> np.ndarray:
    """Positive amounts, or classes whose sorted order is not that of their frequency."""
    table = sample_table()
    signal = table["change2"].to_numpy() + np.random.default_rng(1).normal(size=len(table))
    if task == "regression":
        return np.exp(2 + 0.3 * signal)
    return np.where(signal > 0.4, "faulty", np.where((signal < -0.6) & (task == "multiclass"), "worn", "sound"))
