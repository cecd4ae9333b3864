"""Least-squares corrections to a regression's blend."""

from types import SimpleNamespace

import numpy as np
import pytest

from tabpilot.metrics.catalogue import METRICS
from tabpilot.search.blend import Limits
from tabpilot.search.corrections import correct_blend
from tabpilot.search.trials import Candidate, Trial
from tabpilot.tasks.regression import Regression

SIGNAL, FAULT, NOISE, OTHER = np.random.default_rng(0).normal(size=(4, 5000))


def corrected(outputs, metric="rmse", **limits):
    """The weights that follow from a blend of the first of `outputs` alone."""
    y, ones = SIGNAL + 0.3 * NOISE, np.ones(5000)
    problem = SimpleNamespace(task=Regression("y"), y=y, learnable=y, weight=ones, fit_weight=ones)
    trials = [
        Trial(number, "y", Candidate("", "", {}, ()), output=np.float32(output[:, None]), score=np.std(y - output))
        for number, output in enumerate([0 * y, *outputs])
    ]
    weights = correct_blend(problem, METRICS[metric], trials, np.arange(5000), Limits(**limits), {trials[1]: 1.0})
    return [weights.get(trial, 0) for trial in trials[1:]]


def test_a_model_that_errs_the_same_way_but_further_is_taken_away():
    assert corrected([SIGNAL + 0.2 * FAULT, SIGNAL + 0.6 * FAULT]) == pytest.approx([1.5, -0.5], abs=0.06)


def test_one_wild_row_does_not_bring_a_model_in():
    wild = SIGNAL + 30 * (np.arange(5000) == 0)
    assert abs(corrected([wild, 2 * wild - SIGNAL + 0.3 * OTHER])[1]) < 0.01


def test_a_model_that_adds_only_noise_or_is_a_copy_stays_out():
    assert corrected([SIGNAL, SIGNAL + OTHER, SIGNAL]) == [1, 0, 0]


@pytest.mark.parametrize("given", [{"corrections": 0}, {"allows": lambda members: len(members) < 2}, {"metric": "mae"}])
def test_limits_and_other_losses_leave_the_blend_alone(given):
    assert corrected([SIGNAL + 0.2 * FAULT, SIGNAL + 0.6 * FAULT], **given) == [1, 0]
