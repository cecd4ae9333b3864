"""The dense kernels against plain NumPy, and scoring on several threads."""

import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from tabpilot.scoring.steps import Distances, Network
from tabpilot.scoring.threads import share_out
from tabpilot.tasks.base import apply_link

RNG = np.random.default_rng(0)


def floats(*shape):
    return RNG.normal(size=shape).astype(np.float32)


@pytest.mark.parametrize("link", ["identity", "exp", "sigmoid", "softmax"])
@pytest.mark.parametrize("widths", [(0, 2), (5, 1), (70, 9), (33, 64, 8), (4, 100, 3, 40)])
def test_network(widths, link):
    weights = tuple(floats(*shape) / 4 for shape in itertools.pairwise(widths))
    step, x = Network(weights, tuple(map(floats, widths[1:])), link), floats(13, widths[0])
    expected = x.astype(float)
    for layer, (matrix, bias) in enumerate(zip(weights, step.biases, strict=True)):
        expected = (np.maximum(expected, 0) if layer else expected) @ matrix + bias
    for block in (x, np.asfortranarray(x), np.repeat(x, 2, axis=0)[::2]):
        np.testing.assert_allclose(step.apply(block), apply_link(link, expected), rtol=2e-5, atol=2e-6)


def test_a_missing_input_spoils_only_its_own_row():
    step, x = Network((floats(3, 5), floats(5, 1)), (floats(5), floats(1))), floats(20, 3)
    x[2, 1] = np.nan
    assert np.flatnonzero(np.isnan(step.apply(x))).tolist() == [2]


@pytest.mark.parametrize("smoothness", [None, 0, 1, 2])
def test_distances_keep_their_precision_near_and_far(smoothness):
    centres = floats(45, 7) * np.geomspace(0.01, 30, 45, dtype=np.float32)[:, None]
    x = np.vstack([centres + np.float32(1e-4), centres, floats(10, 7)])
    d = np.linalg.norm(x[:, None].astype(float) - centres, axis=2)
    near = np.minimum(d, 60)
    expected = d if smoothness is None else np.exp(-near) * [1, 1 + near, 1 + near + near**2 / 3][smoothness]
    np.testing.assert_allclose(Distances(centres, smoothness).apply(x), expected, rtol=2e-5)


@pytest.mark.parametrize("size", [1, 5, 13, 100, 1100])
def test_a_rows_result_is_the_same_to_the_last_bit_in_any_batch(every_step, plain_rows, size):
    rows = plain_rows.head(40 * size)
    parts = pl.concat(map(every_step.predict, rows.iter_slices(size)))
    assert_frame_equal(parts, every_step.predict(plain_rows).head(40 * size), check_exact=True)
    assert every_step.predict_row(rows.row(size, named=True)) == parts.row(size, named=True)


def test_calls_from_many_threads_do_not_disturb_each_other(every_step, plain_rows):
    batches = [plain_rows.slice(7 * i, 1 + 60 * i) for i in range(32)]
    with ThreadPoolExecutor(8) as pool:
        together = list(pool.map(every_step.predict, batches))
    for batch, answers in zip(batches, together, strict=True):
        assert_frame_equal(answers, every_step.predict(batch), check_exact=True)


def test_an_error_on_another_thread_reaches_the_caller():
    caller, failed = threading.current_thread(), threading.Event()

    def work(item):
        if threading.current_thread() is not caller:
            failed.set()
            raise ValueError("from a helper")
        failed.wait(30)

    with pytest.raises(ValueError, match="from a helper"):
        share_out(work, range(4), threads=2)
