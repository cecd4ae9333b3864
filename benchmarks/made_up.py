"""Made-up tables of any size, each with the settings that train a model on it."""

import numpy as np
import polars as pl


def orders(rng: np.random.Generator, rows: int) -> pl.DataFrame:
    """An identifier, a time, numbers with blanks, and categories of 4 to 500 levels."""
    price, days, sizes = rng.lognormal(3, 1, rows), rng.gamma(2, 2, rows), rng.normal(size=(4, rows))
    product, channel = rng.zipf(1.3, rows) % 500, rng.integers(4, size=rows)
    risk = np.log(price) * (channel == 1) / 2 + days / 5 + np.cos(7.0 * product) + sizes[0] * sizes[1] - 2.5
    return pl.DataFrame(
        {
            "order": [f"SO-{number:09}" for number in rng.permutation(rows)],
            "placed": np.datetime64("2029-01-01", "ms") + 60_000 * rng.integers(10**6, size=rows),
            "price": price.round(2),
            "items": 1 + rng.poisson(1.5, rows),
            "days": pl.Series(np.where(rng.random(rows) < 0.1, np.nan, days.round(1)), nan_to_null=True),
            **{f"size_{i}": values.round(3) for i, values in enumerate(sizes)},
            "product": "P" + pl.Series(product).cast(pl.String),
            "channel": np.array(["shop", "web", "phone", "app"])[channel],
            "returned": rng.logistic(size=rows) < risk,
        }
    )


def visits(rng: np.random.Generator, rows: int) -> pl.DataFrame:
    """Series of 200 days, each with a level of its own and a weekly pattern."""
    site, day = np.divmod(np.arange(rows), 200)
    mean = rng.lognormal(3, 1, site[-1] + 1)[site] * (1 + 0.4 * np.sin(day * 2 * np.pi / 7) + day / 500)
    return pl.DataFrame({"site": site, "day": np.datetime64("2029-01-01") + day, "visits": rng.poisson(mean)})


def notes(rng: np.random.Generator, rows: int) -> pl.DataFrame:
    """Texts of 20 words from 5,000. Each of three topics has its own common words."""
    letters = np.random.default_rng(0).choice([*"aeioubdgklmnprst"], (5000, 6))
    words, topic = np.array(["".join(word) for word in letters]), rng.integers(3, size=rows)
    chosen = (rng.zipf(1.2, (rows, 20)) + 100 * topic[:, None] * (rng.random((rows, 20)) < 0.1)) % len(words)
    return pl.DataFrame({"note": [" ".join(row) for row in words[chosen]], "topic": np.array([*"abc"])[topic]})


JOBS = {
    "binary": (orders, {"target": "returned"}),
    "linear": (orders, {"target": "returned", "models": "linear"}),
    "forecast": (visits, {"target": "visits", "time_column": "day", "series_columns": "site", "horizon": 14}),
    "clustering": (orders, {"task": "clustering"}),
    "anomaly": (orders, {"task": "anomaly"}),
    "text": (notes, {"target": "topic", "encoder": "none"}),
}
