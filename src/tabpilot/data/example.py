"""A made-up table, for the demo and for trying things out."""

import numpy as np
import polars as pl


def loans(rows: int = 5000, seed: int = 0) -> pl.DataFrame:
    """Loans and whether they defaulted, which depends on a ratio, a category, an interaction and the season."""
    rng = np.random.default_rng(seed)
    income = np.round(rng.lognormal(10.7, 0.5, rows), -2)
    amount = np.round(rng.lognormal(9.2, 0.7, rows), -2)
    age, late = rng.integers(19, 75, rows), rng.poisson(0.5, rows)
    purposes = {"car": 0.0, "home": -0.6, "study": 0.2, "business": 0.8, "holiday": 0.4}
    purpose, branch = rng.integers(len(purposes), size=rows), rng.integers(60, size=rows)
    days = rng.integers(730, size=rows)
    risk = (
        1.3 * np.log(amount / income)
        + np.array([*purposes.values()])[purpose]
        + 0.7 * late * (age < 35)
        + 0.4 * late
        + 0.6 * np.sin(branch * 12.9)
        + 0.4 * np.cos(days / 365 * 2 * np.pi)
    )
    return pl.DataFrame(
        {
            "loan_id": np.arange(rows) + seed * 1_000_000,
            "applied": np.datetime64("2024-01-01") + days,
            "income": pl.Series(np.where(rng.random(rows) < 0.04, np.nan, income), nan_to_null=True),
            "amount": amount,
            "age": age,
            "late_payments": late,
            "purpose": np.array([*purposes])[purpose],
            "branch": [f"B{number:02}" for number in branch],
            "default": np.where(rng.logistic(size=rows) < risk - 0.5, "yes", "no"),
        }
    )
