"""What keeps a large run's memory down, and that it changes no result."""

import sys
import time
import tracemalloc

import numpy as np
import polars as pl
import psutil
import pytest

from tabpilot.experiment import dataset
from tabpilot.experiment.study import Study
from tabpilot.scoring.steps import RowSummary
from tabpilot.scoring.steps.base import apply_in_parts
from tabpilot.search.workers import Workers
from tabpilot.settings import make_settings


def test_a_step_applied_in_parts_gives_the_same_block_in_less_memory_than_its_input():
    x = np.random.default_rng(0).standard_normal((20, 400_001), np.float32).T
    tracemalloc.start()
    block, peak = apply_in_parts(RowSummary(), x), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_array_equal(block, RowSummary().apply(x))
    assert peak < x.nbytes


def test_a_large_dataset_holds_its_numbers_once_and_loses_no_digit(train, monkeypatch):
    monkeypatch.setattr(dataset, "_LARGE_CELLS", 0)
    fine, noise = np.random.default_rng(0).normal(size=(2, 500))
    table = pl.DataFrame({"fine": fine, "coarse": noise.astype(np.float32), "count": [1, 2, None, 4, 5] * 100})
    labelled = table.with_columns(y=fine + noise)
    data = Study.of({"training": labelled}, make_settings(target="y")).data
    assert data.parsed.rows() == table.rows() and np.shares_memory(data.parsed["coarse"].to_numpy(), data.block)
    assert train(labelled, models="linear").record["importance"][0]["column"] in ("fine", "coarse")


@pytest.mark.skipif(sys.platform != "linux", reason="Other allocators decide for themselves.")
def test_a_worker_gives_back_what_a_long_call_freed():
    def litter():
        began, pieces = time.process_time(), [np.ones(10_000) for _ in range(2_000)]
        np.kept = pieces[::100]  # These pin the heap, as a cache would.
        while time.process_time() - began < 0.3:
            pass

    def held():
        return psutil.Process().memory_info().rss

    with Workers(1) as workers:
        before, _, after = (workers.submit(call).result() for call in (held, litter, held))
    assert after - before < 40e6
