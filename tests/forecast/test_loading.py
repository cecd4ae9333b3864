"""Whatever is done to a forecaster's file, loading and using it gives an answer or a clear error."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from damage import alter_arrays, alter_manifest

import tabpilot as tp
from tabpilot.archive import write_archive
from tabpilot.scoring.forecast.smoothing import TopDown
from tabpilot.search.journal import Journal

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning", "ignore::tabpilot.TabpilotWarning")


@pytest.fixture
def path(shops, tmp_path):
    """A forecaster with each kind of member that is neither pretrained nor custom."""
    journal = Journal(shops.folder)
    steps = {trial.candidate.recipe: journal.step(trial) for trial in journal.trials}
    members = (steps["seasonal_naive"], steps["theta"], steps["linear"], TopDown(7, by=1))
    write_archive(tmp_path / "model", replace(shops.model, members=members, weights=np.full(4, 0.25)), compress=False)
    return tmp_path / "model"


def outcome(path, rows):
    """Any other exception fails the test, and so would a crash."""
    try:
        model = tp.load(path)
        assert len(model.predict(rows)) == len(rows) and repr(model)
    except tp.TabpilotError:
        return "refused"
    return "answered"


def test_an_altered_manifest(path, week):
    outcomes = Counter(outcome(path, week) for _ in alter_manifest(path, 500, seed=0))
    assert outcomes["refused"] > 300 and outcomes["answered"] > 10


def test_altered_arrays(path, week):
    outcomes = Counter(outcome(path, week) for _ in alter_arrays(path, 2))
    assert outcomes["refused"] > 5 and outcomes["answered"] > 10


def test_parts_that_do_not_fit_are_refused_at_load(shops, tmp_path):
    model = shops.model
    learnt = next(member for member in model.members if hasattr(member, "inputs"))
    for damage in [
        {"weights": np.ones(99)},
        {"members": (TopDown(7, by=7),), "weights": np.ones(1)},
        {"history": replace(model.history, first=2**31)},
        {"layout": replace(model.layout, clock=replace(model.layout.clock, step=1e300))},
        {"history": replace(model.history, known=model.history.known[:, :1])},
        {"layout": replace(model.layout, horizon=8)},
        {"members": (replace(learnt, inputs=2),), "weights": np.ones(1)},
    ]:
        replace(model, **damage).save(tmp_path / "model")
        with pytest.raises(tp.TabpilotError, match="damaged"):
            tp.load(tmp_path / "model")
