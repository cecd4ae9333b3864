import numpy as np
import polars as pl

from tabpilot.recipes.outputs import Features


def test_outputs_that_come_from_the_target_are_not_chosen_by_their_values():
    rows = pl.DataFrame({"x": [0.0, 1.0]})

    def widening(table):
        return table.to_numpy() * np.arange(400)

    assert set(Features.of(widening, rows, {}, blind=False).kept) == set(range(100, 400))
    assert set(Features.of(widening, rows, {}, blind=True).kept) == set(range(300))
