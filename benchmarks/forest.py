"""The forest kernel against LightGBM's own `predict`, on one thread, with 1,000 trees."""

import timeit

import lightgbm
import numpy as np

from tabpilot.builtin.models.lightgbm_text import forest_from_text


def table(rows: int, rng: np.random.Generator, awkward: bool) -> tuple[np.ndarray, np.ndarray]:
    """Twenty numbers; if `awkward`, a tenth are missing and three columns are categories of 30 levels."""
    x = rng.normal(size=(rows, 20)).astype(np.float32)
    if awkward:
        x[:, :3] = rng.integers(30, size=(rows, 3))
    y = np.sin(2 * x[:, :10]).sum(axis=1) + x[:, 10] * x[:, 11] + rng.normal(size=rows)
    x[rng.random(x.shape) < 0.1 * awkward] = np.nan
    return x, y


def measure(leaves: int, awkward: bool) -> str:
    rng = np.random.default_rng(0)
    data = lightgbm.Dataset(*table(20_000, rng, awkward), categorical_feature=[0, 1, 2] if awkward else [])
    booster = lightgbm.train({"num_leaves": leaves, "learning_rate": 0.03, "verbosity": -1}, data, 1000)
    forest, x = forest_from_text(booster.model_to_string(), 1, "identity"), table(20_000, rng, awkward)[0]
    np.testing.assert_allclose(forest.apply(x)[:, 0], booster.predict(x), atol=1e-4)
    theirs = min(timeit.repeat(lambda: booster.predict(x, num_threads=1), number=1, repeat=2))
    ours = min(timeit.repeat(lambda: forest.apply(x), number=1, repeat=5))
    rows = iter(x[:, None])  # A different row each time, so that no branch can be learnt.
    one = np.median(timeit.repeat(lambda: forest.apply(next(rows)), number=1, repeat=2000))
    kind = "missing values and categories" if awkward else "numbers"
    return f"| {leaves} | {kind} | {len(x) / ours:,.0f} | {theirs / ours:.0f}x | {one * 1e6:.0f} µs |"


if __name__ == "__main__":
    print("| Leaves | Features | Rows per second | Against LightGBM | One row |\n| --- | --- | --- | --- | --- |")
    for awkward in (False, True):
        for leaves in (15, 48, 127):
            print(measure(leaves, awkward))
