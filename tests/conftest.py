import itertools

import pytest
from hypothesis import settings
from tables import numbers, with_target

import tabpilot as tp
from tabpilot.data.example import loans

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def train(tmp_path_factory):
    """`tp.train` with the least search, into a new folder."""
    root, numbers = tmp_path_factory.mktemp("experiments"), itertools.count()

    def run(data, target="y", **given):
        defaults = {"accuracy": 1, "n_jobs": 1, "quiet": True, "out": root / str(next(numbers))}
        return tp.train(data, target, **defaults | given)

    return run


@pytest.fixture(scope="session")
def loan_experiment(train):
    """A finished binary experiment on every kind of column but text. Do not change its folder."""
    return train(loans(1500), "default")


@pytest.fixture(scope="session")
def custom_model(train):
    """A regression that a custom recipe scores, with a library that tabpilot's own scoring never imports."""

    class Ridge:
        def fit(self, x, y):
            from sklearn.linear_model import Ridge

            self.ridge = Ridge().fit(x, y)

        def predict(self, x):
            return self.ridge.predict(x)

    table, _ = numbers(200)
    return train(with_target(table, table["x0"] * 2), recipes=[Ridge], models=["Ridge"], transformers=[]).model
