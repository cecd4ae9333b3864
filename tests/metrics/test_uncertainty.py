"""Intervals and tests, against references and in seeded simulations. Bounds allow for the simulation's own error."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

import tabpilot as tp
from tabpilot.metrics import significance
from tabpilot.metrics.divergence import divergences
from tabpilot.metrics.intervals import auc_influence, delong_interval, normal_interval, wilson_interval

seeds = st.integers(0, 10**6).map(np.random.default_rng)


def covers(intervals, truth):
    return np.mean([low <= truth <= high for low, high in intervals])


@given(seeds)
def test_delong_variance_matches_the_pairwise_definition(rng):
    y = np.repeat([0, 1], rng.integers(2, 20, 2))
    score = rng.integers(5, size=len(y)).astype(float)
    wins = (np.sign(np.subtract.outer(score[y == 1], score[y == 0])) + 1) / 2
    value, influence = auc_influence(y, score, np.ones(len(y)))
    expected = sum(wins.mean(axis=axis).var(ddof=1) / wins.shape[1 - axis] for axis in (0, 1))
    assert (value, influence @ influence) == pytest.approx((wins.mean(), expected))


@given(seeds)
def test_p_values_match_scipy(rng):
    a, b = rng.random((2, 60)) < 0.6
    expected = stats.binomtest((a & ~b).sum(), (a != b).sum()).pvalue
    assert significance.mcnemar(a, b) == pytest.approx(expected)
    gaps = rng.normal(0.3, 1, 10)
    assert significance.corrected_t(gaps, 0) == pytest.approx(stats.ttest_1samp(gaps, 0).pvalue)
    halves = gaps.reshape(5, 2)
    t = halves[0, 0] / np.sqrt(((halves - halves.mean(axis=1, keepdims=True)) ** 2).sum() / 5)
    assert significance.five_by_two(halves) == pytest.approx(2 * stats.t.sf(abs(t), 5))
    before, after = rng.integers(1, 40, (2, 2))
    tail = min(stats.fisher_exact([before, after], side).pvalue for side in ("less", "greater"))
    assert (
        min(1, 4 * tail) - 1e-9
        <= significance.same_shares(before, after, False)
        <= 4 * tail * (1.5 if tail < 0.01 else 9)
    )


def test_holm_steps_down():
    assert significance.holm(np.array([0.04, 0.01, 0.03, 0.5])) == pytest.approx([0.09, 0.04, 0.09, 0.5])


@given(seeds)
def test_divergences_match_scipy(rng):
    from scipy.spatial.distance import jensenshannon

    before, after = rng.integers(1, 99, (2, 6))
    kl = stats.entropy(after, before)
    expected = {"psi": kl + stats.entropy(before, after), "kl": kl, "js": jensenshannon(before, after) ** 2}
    assert divergences(before, after) == pytest.approx(expected)


@pytest.mark.parametrize(("interval", "share", "rows"), [(wilson_interval, 0.9, 60), (normal_interval, 0.4, 500)])
def test_intervals_of_proportions_cover(interval, share, rows):
    hits = np.random.default_rng(0).binomial(rows, share, 4000)
    assert 0.935 < covers([interval(k / rows, rows) for k in hits], share) < 0.97


@pytest.mark.parametrize("weighted", [False, True])
def test_delong_covers_and_fires_falsely_at_its_rate(weighted):
    rng, y = np.random.default_rng(0), np.repeat([0, 1], [140, 60])
    w, pairs = rng.uniform(0.2, 2, 200) if weighted else np.ones(200), rng.normal(y, 1, (1000, 2, 200))
    assert 0.93 < covers([delong_interval(y, a, w) for a, _ in pairs], stats.norm.cdf(0.5**0.5)) < 0.97
    assert 0.03 < np.mean([significance.delong(y, a, b, w) < 0.05 for a, b in pairs]) < 0.07


def test_mcnemar_fires_falsely_no_more_than_its_rate():
    pairs = np.random.default_rng(0).random((3000, 2, 300)) < 0.8
    assert 0.025 < np.mean([significance.mcnemar(a, b) < 0.05 for a, b in pairs]) < 0.055


def test_the_bootstrap_covers_grouped_rows_only_when_told_the_groups():
    rng, groups, found = np.random.default_rng(0), np.repeat(np.arange(60), 5), {"told": [], "untold": []}
    for _ in range(120):
        y = rng.normal(size=300)
        result = tp.evaluate_predictions(y, y + rng.normal(size=60)[groups], groups=groups)
        for name, scored in [("told", result.scored), ("untold", replace(result.scored, groups=None))]:
            found[name].append(replace(result, scored=scored, effort=(30, 10**6)).intervals["mae"])
    assert 0.9 <= covers(found["told"], (2 / np.pi) ** 0.5) < 0.995
    assert covers(found["untold"], (2 / np.pi) ** 0.5) < 0.8


def test_a_bootstrap_of_a_sample_of_many_rows_is_scaled_to_all_of_them():
    rng = np.random.default_rng(0)
    p = special.expit(rng.normal(size=40_000))
    y = rng.random(40_000) < p
    low, high = replace(tp.evaluate_predictions(y, p), effort=(200, 2000)).intervals["brier"]
    assert (high - low) / 2 == pytest.approx(1.96 * stats.sem((y - p) ** 2), rel=0.15)
