import numpy as np

from tabpilot.metrics.catalogue import METRICS
from tabpilot.metrics.score import estimate


def auc_interval(y, p, **given):
    score, better = estimate(METRICS["auc"], y, p[:, None], np.ones(len(y)), np.array([0.5]), **given)
    return score.low, score.high, better


def test_two_groups_that_agree_give_no_narrower_an_interval_than_their_rows():
    rng = np.random.default_rng(0)
    y = np.tile(rng.integers(2, size=100), 2)
    p = y + np.tile(rng.normal(size=100), 2)
    low, high, _ = auc_interval(y, p, groups=np.arange(200) // 100)
    assert (low, high) == auc_interval(y, p)[:2] and high - low > 0.1


def test_one_positive_row_says_nothing_about_auc():
    assert auc_interval((np.arange(500) == 499).astype(int), np.arange(500) / 500) == (0, 1, False)
