from dataclasses import replace
from datetime import date

import numpy as np
import pytest
from tables import learning_rows

from tabpilot.builtin import builtin_registry
from tabpilot.builtin.transformers.dates import Holidays
from tabpilot.builtin.transformers.encoders import FrequencyEncoder, TargetEncoder, WeightOfEvidence
from tabpilot.builtin.transformers.numbers import GroupAggregate
from tabpilot.recipes.contracts import Feature, Transformer
from tabpilot.splits.scheme import InnerFolds

TRANSFORMERS = builtin_registry().transformers


def columns(rows, *which):
    return replace(rows, x=rows.x[:, which], features=tuple(rows.features[i] for i in which))


def folds(rows, ordered=False):
    return InnerFolds(np.arange(len(rows)) % 5, ordered)


@pytest.mark.parametrize("ordered", [False, True])
@pytest.mark.parametrize("recipe", [TargetEncoder(), WeightOfEvidence(), FrequencyEncoder(), GroupAggregate()])
def test_fast_cross_fitting_equals_a_fit_for_each_fold(recipe, ordered):
    rows = columns(learning_rows("binary"), 3, 2)
    rows = replace(rows, weight=np.random.default_rng(0).uniform(0.5, 1.5, len(rows)))
    slow = Transformer.cross_fit(recipe, rows, folds(rows, ordered))
    np.testing.assert_allclose(recipe.cross_fit(rows, folds(rows, ordered)), slow, atol=1e-5)


def test_target_encoding_of_a_row_ignores_that_rows_own_target():
    rows = columns(learning_rows("regression"), 3)
    before = TargetEncoder().cross_fit(rows, folds(rows))
    rows.y[0] += 1000
    after = TargetEncoder().cross_fit(rows, folds(rows))
    assert after[0] == pytest.approx(before[0]) and not np.allclose(after, before)


def test_in_time_order_target_encoding_ignores_later_rows():
    rows = columns(learning_rows("regression"), 3)
    early = folds(rows).fold < 3
    before = TargetEncoder().cross_fit(rows, folds(rows, ordered=True))
    rows.y[~early] += 1000
    np.testing.assert_allclose(
        TargetEncoder().cross_fit(rows, folds(rows, ordered=True))[early], before[early], atol=1e-6
    )


def test_frequency_is_a_share_of_the_rows_and_zero_for_the_unseen():
    rows = columns(learning_rows("binary").take(np.arange(4)), 3)
    rows.x[:, 0] = [1, 1, 2, np.nan]
    assert FrequencyEncoder().fit(rows).apply(np.float32([[1], [np.nan], [7]]))[:, 0].tolist() == [0.5, 0.25, 0]


def test_holidays_reach_years_after_training():
    days = np.float32(
        [[(date(*day) - date(1970, 1, 1)).days] for day in [(2021, 3, 3), (2029, 7, 4), (2029, 7, 5), (2029, 7, 9)]]
    )
    rows = replace(columns(learning_rows("binary").take(np.arange(1)), 0), x=days[:1])
    assert Holidays("US").fit(rows).apply(days)[:, 0].tolist() == [0, 1, 0.5, 0]


@pytest.mark.parametrize("name", TRANSFORMERS)
def test_each_transformer_proposes_features_with_distinct_readable_names(name):
    rows, rng = learning_rows("binary"), np.random.default_rng(0)
    more = [("opened", "date", 300), ("closed", "date", 300), ("shop", "category", 20), ("town", "category", 5)]
    x = np.column_stack([rows.x, *(rng.integers(size, size=len(rows)) for *_, size in more)]).astype(np.float32)
    features = (*rows.features, *(Feature(column, kind, (column,), size) for column, kind, size in more))
    idea = next(iter(TRANSFORMERS[name].propose(features, rows.task, len(rows))))
    given = columns(replace(rows, x=x, features=features), *map(features.index, idea.inputs))
    block = idea.recipe.fit(given).apply(given.x)
    names = idea.recipe.names(given, block.shape[1])
    assert len(set(names)) == block.shape[1] and np.nanstd(block) > 0
    assert all(idea.inputs[0].name in text for text in names)
