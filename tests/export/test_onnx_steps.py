"""Each converter against its own step. What a tree can split on must be the same to the last bit."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tables import awkward_block, learning_rows

from tabpilot.builtin import builtin_registry
from tabpilot.builtin.transformers.projections import PCA, ClusterDistances, TruncatedSVD
from tabpilot.export.onnx.agreement import open_session
from tabpilot.export.onnx.builder import Builder, side_by_side
from tabpilot.export.onnx.pipeline import convert
from tabpilot.recipes.contracts import Brief, Control
from tabpilot.scoring.steps import (
    Arithmetic,
    Bins,
    Blend,
    Calendar,
    Chain,
    Curves,
    Lookup,
    LookupTable,
    RowSummary,
    Select,
)
from tabpilot.unsupervised.anomaly import from_the_others

LEARNERS = builtin_registry().learners
EDGES = [0.0, -0.0, 1.0, -1.0, np.nan, 1e30, -1e20, 1e-30, 0.1, 3.0]


def in_onnx(step, x):
    width = step.apply(x).shape[1]
    builder = Builder([])
    result = convert(step, side_by_side([builder.input(f"x{i}", np.float32, "") for i in range(x.shape[1])]))
    for k in range(width):
        builder.output(f"y{k}", result.cast(np.float32).columns([k]))
    session = open_session(builder.model().SerializeToString())
    return np.column_stack(session.run(None, {f"x{i}": np.ascontiguousarray(values) for i, values in enumerate(x.T)}))


def assert_identical(step, x):
    np.testing.assert_array_equal(in_onnx(step, x), step.apply(x).astype(np.float32))


def mixed(rows, columns, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, columns))
    return np.where(rng.random(x.shape) < 0.6, rng.choice(EDGES, x.shape), x).astype(np.float32)


@pytest.mark.parametrize(
    ("step", "columns"),
    [(Arithmetic("/+*-/*"), 12), (RowSummary(), 3), (Bins(np.float32([-1, 0, 0.1, 2])), 1)],
    ids=["arithmetic", "summary", "bins"],
)
def test_formulas_are_identical(step, columns):
    assert_identical(step, mixed(3000, columns))


def test_the_calendar_is_identical_over_many_centuries():
    assert_identical(Calendar(), np.float32([np.nan, *range(-800, 22_000), *range(-700_000, 2_900_000, 97)])[:, None])


@given(st.lists(st.tuples(st.integers(1, 4), st.booleans()), min_size=1, max_size=3), st.integers(0, 99))
def test_lookups_are_identical_for_any_number_of_keys(shapes, seed):
    x, tables, start = mixed(200, sum(arity + relative for arity, relative in shapes), seed), [], 0
    for arity, relative in shapes:
        keys = np.unique(np.nan_to_num(x[:100, start : start + arity] + 0, nan=7e7), axis=0)
        values = np.random.default_rng(seed).normal(size=(len(keys), 2)).astype(np.float32)
        tables.append(LookupTable(np.where(keys == 7e7, np.nan, keys), values, np.float32([np.nan, 5]), relative))
        start += arity + relative
    assert_identical(Lookup(tuple(tables)), x)


@pytest.mark.parametrize("recipe", [PCA(), TruncatedSVD(), ClusterDistances()], ids=lambda recipe: recipe.name)
def test_projections_are_identical(recipe):
    assert_identical(recipe.fit(learning_rows("binary")), awkward_block(2000, seed=5))


def test_what_an_isolation_forest_reads_is_identical():
    rng = np.random.default_rng(0)
    knots, table = np.float32([[-1, 0, 0.1, 2], [-2, 1, np.inf, np.inf]]), rng.normal(size=(2, 5, 1)).astype(np.float32)
    assert_identical(Curves(knots, table), mixed(3000, 2))
    x = rng.normal(size=(3000, 40)).astype(np.float32)
    assert_identical(from_the_others(x, np.arange(5)), x)


@pytest.mark.parametrize("kind", ["binary", "multiclass", "skewed"])
@pytest.mark.parametrize("name", LEARNERS)
def test_every_learner_agrees_on_ties_blanks_and_unseen_categories(name, kind):
    rows, learner = learning_rows(kind, 300), LEARNERS[name]
    proposals = list(learner.propose(Brief(rows.task, len(rows), rows.features, 0.5, pace=8)))
    step = (proposals[0].recipe if proposals else learner).fit(rows, Control(0, iterations=15)).step
    x = np.vstack([rows.x, awkward_block(300, seed=5, levels=12), np.full((1, 4), np.nan, np.float32)])
    if not proposals:  # The constant reads nothing.
        step = Chain((Select(np.arange(0)), step))
    np.testing.assert_allclose(in_onnx(step, x), step.apply(x), rtol=1e-4, atol=1e-6)


def test_a_forest_may_have_trees_with_no_split_and_sets_with_no_member():
    rows = learning_rows("regression")
    step = LEARNERS["lightgbm"].fit(rows, Control(0, iterations=10)).step
    step = replace(
        step,
        sizes=np.insert(step.sizes, 0, 0),
        outputs=np.insert(step.outputs, 0, 0),
        leaves=np.insert(step.leaves, 0, 3, axis=0),
        category_set=np.where(step.feature == 3, 0, -1).astype(np.int32),
        members=np.zeros((1, 10), bool),
    )
    assert (step.feature == 3).any()
    assert_identical(step, rows.x)


@pytest.mark.parametrize("width", [1, 4])
def test_a_blend_keeps_its_members_and_classes_apart(width):
    step, x = Blend(np.float32([0.5, 0.3, 0.2])), np.random.default_rng(0).random((50, 3 * width), np.float32)
    assert_identical(step, x)
