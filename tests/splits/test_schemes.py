import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tabpilot.splits.folds import deal_folds, sample_rows, spaced
from tabpilot.splits.scheme import InnerFolds, expanding_windows, k_fold, validation_table


@given(st.lists(st.integers(0, 3), min_size=10, max_size=200), st.integers(2, 8))
def test_each_class_is_spread_evenly_over_the_folds(labels, count):
    labels = np.array(labels)
    folds = deal_folds(labels, None, count, 0)
    for rows in [labels >= 0, *(labels == label for label in set(labels))]:
        assert np.ptp(np.bincount(folds[rows], minlength=count)) <= 2


@given(st.lists(st.integers(0, 30), min_size=10, max_size=200))
def test_a_group_is_never_divided(groups):
    folds = deal_folds(np.arange(len(groups)) % 2, np.array(groups), 4, 0)
    assert len(set(zip(groups, folds, strict=True))) == len(set(groups))


def test_a_sample_keeps_a_rare_class_at_its_own_share():
    labels = np.append(np.zeros(50_000, int), [1, 1, 1])
    chosen, weight = sample_rows(labels, 1000, 0)
    assert labels[chosen].sum() == 3 and 900 < len(chosen) < 1100
    assert np.average(labels[chosen], weights=weight) == pytest.approx(labels.mean(), rel=0.1)


def schemes():
    labels = np.arange(200) % 2
    folds = deal_folds(labels, None, 5, 0)
    yield k_fold([folds], 5, False, False, InnerFolds(folds), None, "")
    yield k_fold([folds], 2, False, True, InnerFolds(folds), None, "")
    yield expanding_windows(np.random.default_rng(0).integers(40, size=200), None, "t")
    yield validation_table(labels, None, 150, 0)


@pytest.mark.parametrize("scheme", list(schemes()))
def test_nothing_stops_on_the_audit_rows_and_no_row_is_predicted_by_a_fit_that_saw_it(scheme):
    splits = scheme.repeats[0]
    assert not np.intersect1d(scheme.search, scheme.audit).size
    for split in splits:
        assert not np.intersect1d(split.stop, scheme.audit).size
        assert not np.intersect1d(split.train, np.union1d(split.held, split.stop)).size
    assert sorted(np.concatenate([split.held for split in splits])) == sorted([*scheme.search, *scheme.audit])


def test_windows_predict_only_later_rows_and_the_shipped_fit_sees_the_latest():
    times = np.random.default_rng(0).integers(40, size=200)
    *windows, final = expanding_windows(times, None, "t").repeats[0]
    assert all(times[split.train].max() < times[split.held].min() and not split.ships for split in windows)
    assert final.ships and len(final.train) == 200


@pytest.mark.parametrize("period", [2, 3, 7, 24])
def test_spaced_positions_see_every_turn_of_rows_that_take_turns(period):
    positions = spaced(period * 6_000 - 1, 6_000)
    assert len(positions) <= 6_000 and (np.diff(positions) > 0).all()
    assert np.bincount(positions % period) == pytest.approx(6_000 / period, rel=0.05)
    assert spaced(5, 6).tolist() == [0, 1, 2, 3, 4]
