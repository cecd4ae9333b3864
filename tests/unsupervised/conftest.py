from functools import partial

import numpy as np
import pytest
from unlabelled import customers


@pytest.fixture(scope="session")
def cluster(train):
    return partial(train, target=None, task="clustering")


@pytest.fixture(scope="session")
def detect(train):
    return partial(train, target=None, task="anomaly")


@pytest.fixture(scope="session")
def table():
    return customers(np.random.default_rng(0), 900)[0]


@pytest.fixture(scope="session")
def segments(cluster, table):
    return cluster(table)


@pytest.fixture(scope="session")
def detector(detect, table):
    return detect(table, accuracy=3)
