"""Steps against slow, obviously right versions."""

from datetime import date, timedelta

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from tabpilot.scoring.graph import Graph, Node
from tabpilot.scoring.steps import Arithmetic, Calendar, Curves, Distances, Lookup, LookupTable, RowSummary, Select
from tabpilot.scoring.steps.lookup import number_rows

NAN = float("nan")
keys = arrays(np.float32, (30, 2), elements=st.sampled_from([0.0, -0.0, 1.0, 2.0, 2.5, NAN]))


def block(*rows):
    return np.array(rows, np.float32)


@given(keys)
def test_rows_get_one_number_exactly_when_they_are_equal(x):
    first_seen = {}
    expected = [first_seen.setdefault(tuple(np.nan_to_num(row, nan=9).tolist()), len(first_seen)) for row in x]
    assert number_rows(x).tolist() == expected


def test_lookups_side_by_side_keep_their_own_keys_defaults_and_inputs():
    pair = LookupTable(block([1, 2], [2, NAN]), block([10, 11], [20, 21]), block(-1, -2))
    relative = LookupTable(block([1], [2]), block([100], [200]), block(50), relative=True)
    step = Lookup.side_by_side([Lookup((relative,)), Lookup((pair,))])
    assert step.apply(block([2, 201, 1, 2], [7, 0, 2, NAN], [1, 0, 2, 1])).tolist() == [
        [1, 10, 11],
        [-50, 20, 21],
        [-100, -1, -2],
    ]


@given(st.dates(date(1700, 1, 1), date(2300, 1, 1)))
def test_calendar(day):
    parts = Calendar().apply(block([(day - date(1970, 1, 1)) / timedelta(1)], [NAN]))
    assert parts[0].tolist() == [day.year, day.month, day.day, day.weekday(), day.timetuple().tm_yday]
    assert np.isnan(parts[1]).all()


def test_division_by_zero_is_missing():
    out = Arithmetic("/-*+").apply(block([1, 0, 5, 3, 2, 4, 1, NAN]))
    np.testing.assert_array_equal(out, block([NAN, 2, 8, NAN]))


def test_row_summary_passes_over_missing_values():
    out = RowSummary().apply(block([0, 4, NAN], [NAN, NAN, NAN]))
    np.testing.assert_array_equal(out, block([2, 2, 0, 4, 1, 1], [NAN, NAN, NAN, NAN, 0, 3]))


@given(arrays(np.float32, (20, 1), elements=st.floats(-5, 15, width=32)))
def test_curves_interpolate_and_stay_level_past_the_ends(x):
    step = Curves(block([0, 1, 10, np.inf, np.inf]), block(3, 5, -1, 0, 0, 42).reshape(1, 6, 1))
    np.testing.assert_allclose(step.apply(x)[:, 0], np.interp(x[:, 0], [0, 1, 10], [3, 5, -1]), atol=1e-5)
    assert step.apply(block([NAN])).item() == 42


def test_distances():
    assert Distances(block([0, 0], [3, 8]), scales=block(1, 2)).apply(block([3, 2])).tolist() == [[5, 4]]


def test_a_graph_drops_what_nothing_reads_and_merges_steps_of_a_kind():
    graph = Graph.of(
        [
            Node(Arithmetic("+"), ("a", "b"), ("sum",)),
            Node(Arithmetic("*"), ("a", "c"), ("unread",)),
            Node(Arithmetic("-"), ("a", "b"), ("difference",)),
            Node(Select(np.array([2, 0])), ("sum", "unread", "difference"), ("first", "second")),
        ],
        ["first", "second"],
    )
    assert len(graph.nodes) == 2 and "c" not in graph.needs
    x = np.arange(10_000, dtype=np.float32).reshape(-1, 2) ** 1.1
    np.testing.assert_array_equal(graph.bind(["a", "b"])(x, None), np.column_stack([x[:, 0] - x[:, 1], x.sum(axis=1)]))
