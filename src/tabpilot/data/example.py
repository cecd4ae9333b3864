"""Made-up tables, for the demo and for trying things out."""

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


def demand(shops: int = 8, weeks: int = 130, seed: int = 0) -> pl.DataFrame:
    """Weekly units of five products, which follow the season, promotions and the price.

    The last shop opens late and the one before it closes. A few weeks are absent, and returns can make one negative.
    """
    rng = np.random.default_rng(seed)
    products = {"milk": (150, 1.1), "coffee": (60, 6.5), "tea": (25, 3.2), "soup": (12, 2.4), "kettle": (0.8, 29.0)}
    shop, product, week = np.indices((shops, len(products), weeks)).reshape(3, -1)
    usual, list_price = np.array([*products.values()])[product].T
    promotion = rng.random(len(week)) < 0.12
    discount = promotion * rng.choice([0.1, 0.2, 0.3], len(week))
    season = 1 + 0.3 * np.cos(2 * np.pi * week / 52 + product)
    rate = usual * rng.lognormal(0, 0.4, shops)[shop] * season * (1 + 0.3 * promotion) / (1 - discount) ** 2
    table = pl.DataFrame(
        {
            "shop": [f"S{number + 1:02}" for number in shop],
            "product": np.array([*products])[product],
            "week": np.datetime64("2024-01-01") + 7 * week,
            "promotion": np.where(promotion, "yes", "no"),
            "price": np.round(list_price * (1 - discount), 2),
            "units": rng.poisson(rate * rng.gamma(50, 1 / 50, len(week))) - rng.poisson(0.05, len(week)),
        }
    )
    shut = ((shop == shops - 1) & (week < 0.7 * weeks)) | ((shop == shops - 2) & (week > 0.6 * weeks))
    return table.filter(~shut & ((rng.random(len(week)) > 0.02) | (week > 0.85 * weeks)))
