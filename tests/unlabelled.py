"""Tables with planted clusters, each with its true labels, and tables with none."""

import numpy as np
import polars as pl


def frame(x):
    return pl.DataFrame({f"x{k}": values for k, values in enumerate(np.asarray(x).T)})


def _around(rng, rows, centres, shares=None, spreads=None):
    centres = np.array(centres, float)
    labels = rng.choice(len(centres), rows, p=shares)
    noise = rng.normal(size=(rows, centres.shape[1]))
    return centres[labels] + noise * (1 if spreads is None else np.array(spreads)[labels, None]), labels


def blobs(rng, rows):
    x, labels = _around(rng, rows, [[0, 0, 0], [8, 0, 3], [0, 8, 8], [8, 9, -4]])
    return frame(x * [1, 1000, 0.01]), labels


def unequal(rng, rows):
    x, labels = _around(rng, rows, [[0, 0], [10, 2], [3, 11]], [0.8, 0.15, 0.05], [1.8, 0.6, 0.8])
    return frame(x), labels


def slanted(rng, rows):
    x, labels = _around(rng, rows, [[-9, -5.5], [-4.6, 0.1], [2, 0.5]])
    return frame(x @ [[0.6, -0.6], [-0.4, 0.8]]), labels


def among_noise(rng, rows):
    x, labels = _around(rng, rows, [[0, 0], [8, 0], [4, 7]])
    table = frame(np.hstack([x, rng.normal(size=(rows, 10)), rng.random((rows, 5))]))
    return table.with_columns(coin=rng.choice(["a", "b"], rows), die=rng.choice(list("abcdef"), rows)), labels


def among_correlated_noise(rng, rows):
    x, labels = _around(rng, rows, [[0, 0], [8, 0], [4, 7]])
    return frame(np.hstack([x, rng.normal(size=(rows, 1)) + 0.6 * rng.normal(size=(rows, 5))])), labels


def spread_thin(rng, rows):
    x, labels = _around(rng, rows, rng.normal(size=(3, 30)))
    return frame(x), labels


def many(rng, rows):
    x, labels = _around(rng, rows, [[10 * i, 10 * j] for i in range(4) for j in range(3)])
    return frame(x), labels


def categories(rng, rows):
    labels = rng.integers(3, size=rows)
    codes = np.where(rng.random((rows, 6)) < 0.85, labels[:, None], rng.integers(5, size=(rows, 6)))
    return frame(np.array(list("abcde"))[codes]), labels


def customers(rng, rows):
    """An identifier, a skewed number, blanks, a telling category and one of many levels."""
    labels = rng.choice(3, rows, p=[0.5, 0.3, 0.2])
    plans = np.array(["basic", "<b>pro</b>", "team"])
    table = pl.DataFrame(
        {
            "customer_id": np.arange(rows),
            "spend": np.exp(np.array([3, 5.5, 8])[labels] + 0.4 * rng.normal(size=rows)),
            "age": np.where(
                rng.random(rows) < 0.15, np.nan, np.array([25, 62, 43])[labels] + 3 * rng.normal(size=rows)
            ),
            "plan": np.where(rng.random(rows) < 0.9, plans[labels], rng.choice(plans, rows)),
            "town": [f"town {k}" for k in rng.zipf(1.3, rows) % 200],
        }
    )
    return table, labels


PLANTED = {
    one.__name__: one
    for one in (blobs, unequal, slanted, among_noise, among_correlated_noise, spread_thin, many, categories, customers)
}
STRUCTURELESS = {
    "one blob": lambda rng, rows: frame(rng.normal(size=(rows, 4))),
    "uniform": lambda rng, rows: frame(rng.random((rows, 2))),
    "one column": lambda rng, rows: frame(rng.random((rows, 1))),
    "correlated": lambda rng, rows: frame(rng.normal(size=(rows, 1)) + 0.3 * rng.normal(size=(rows, 5))),
    "mixed uniforms": lambda rng, rows: frame(rng.random((rows, 2)) @ rng.normal(size=(2, 3))),
    "skewed": lambda rng, rows: frame(np.exp(rng.normal(size=(rows, 1)) + rng.normal(size=(rows, 3)))),
    "ratings": lambda rng, rows: frame(
        (rng.normal(size=(rows, 1)) + 0.6 * rng.normal(size=(rows, 4))).round().clip(-2, 2)
    ),
    "independent categories": lambda rng, rows: frame(rng.choice(list("abc"), (rows, 3), p=[0.6, 0.3, 0.1])),
    "flags and blanks": lambda rng, rows: frame(
        np.hstack(
            [rng.random((rows, 2)) < 0.3, np.where(rng.random((rows, 2)) < 0.3, np.nan, rng.normal(size=(rows, 2)))]
        )
    ),
}
