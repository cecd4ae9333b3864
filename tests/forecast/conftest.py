from datetime import date

import numpy as np
import polars as pl
import pytest

SHOPS = {"time_column": "day", "horizon": 7, "series_columns": "shop"}


def shop_sales(days=207, absent=0.1):
    """Three shops with a weekly pattern and promotions. Visits are known only afterwards."""
    rng = np.random.default_rng(0)
    day, size = np.tile(np.arange(days), 3), np.repeat([40, 100, 300], days)
    promotion = rng.random(3 * days) < 0.2
    sales = rng.poisson(size * np.array([1, 1, 1, 1.2, 1.5, 2, 0.5])[day % 7] * (1 + 0.6 * promotion))
    table = pl.DataFrame(
        {
            "shop": np.repeat(["A", "B", "C"], days),
            "day": np.datetime64("2030-01-07") + day,
            "region": np.repeat(["north", "north", "south"], days),
            "promotion": promotion.astype(int),
            "visits": 3 * sales + rng.poisson(10, 3 * days),
            "sales": sales,
        }
    )
    return table.filter((rng.random(3 * days) > absent) | (day >= 199))


@pytest.fixture(scope="session")
def earlier():
    return shop_sales().filter(pl.col("day") <= date(2030, 7, 25))


@pytest.fixture(scope="session")
def later():
    """The two weeks after `earlier`."""
    return shop_sales(214).filter(pl.col("day") > date(2030, 7, 25))


@pytest.fixture(scope="session")
def week(later):
    return later.filter(pl.col("day") <= date(2030, 8, 1))


@pytest.fixture(scope="session")
def shops(train, earlier, week):
    return train(earlier, "sales", **SHOPS, known_columns="promotion", test=week, accuracy=2)


@pytest.fixture(scope="session")
def forecast(train):
    """Train on one series, with only the methods that take no time."""

    def run(times, y, horizon=4, name="y", **given):
        given = {"models": ["seasonal_naive", "ets"]} | given
        return train(pl.DataFrame({"t": times, name: y}), name, time_column="t", horizon=horizon, **given)

    return run
