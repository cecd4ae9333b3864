import json
from dataclasses import replace

import pytest

from tabpilot.data.example import loans


@pytest.fixture(scope="session")
def old(loan_experiment):
    return loan_experiment.model


@pytest.fixture(scope="session")
def new(old):
    """A model that reads the same columns and gives other answers."""
    head = replace(old.heads[0], task=replace(old.heads[0].task, sharpness=0.3))
    return replace(old, heads=(head,), about=old.about | {"id": "newer"})


@pytest.fixture
def rows():
    return json.loads(loans(200, seed=1).write_json())


@pytest.fixture
def file(old, tmp_path):
    old.save(tmp_path / "loans.tabpilot")
    return tmp_path / "loans.tabpilot"
