"""Protected columns, and results by group."""

from html import unescape

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score
from tables import codes

import tabpilot as tp
from tabpilot.analysis.scored import Scored
from tabpilot.explaining.group_measures import group_measures


def hires(rows, seed=0):
    """Height gives sex away, and the outcome depends on it. `coin` and `age` are tied to nothing."""
    rng = np.random.default_rng(seed)
    man, skill = rng.random(rows) < 0.5, rng.normal(size=rows)
    sex = np.where(man, "man", np.where(rng.random(rows) < 0.1, "Woman ", "woman"))
    sex[:3] = "other"
    columns = {"sex": sex, "height": 165 + 14 * man + rng.normal(0, 5, rows), "skill": skill}
    columns |= {"coin": rng.choice(list("ht"), rows), "age": rng.integers(18, 70, rows)}
    return pl.DataFrame(columns | {"y": skill + 1.5 * man + rng.logistic(0, 0.5, rows) > 1})


@pytest.fixture(scope="module")
def hiring(train):
    return train(hires(1200), protected_columns=["sex", "age"])


def test_protected_columns_are_reported_on_and_never_used(hiring):
    assert not {"sex", "age"} & {*hiring.model.columns, *hiring.model.about["inputs"]}
    assert len(hiring.model.predict(hires(5).drop("sex", "age"))) == 5
    assert {"disparity", "proxy"} <= codes(hiring)
    page = unescape(hiring.report.read_text(encoding="utf-8").partition("<script>")[0])
    assert "<h2>Fairness</h2>" in page and hiring.record["fairness"]["verdict"] in page


def test_the_reports_rates_are_of_held_out_predictions(train):
    validation = hires(400, 1)
    experiment = train(hires(300), protected_columns="sex", validation=validation, models=["linear"])
    groups = pl.DataFrame(experiment.record["fairness"]["groups"]).filter(measure="auc")
    held_out = experiment.holdout_predictions
    rows = validation[held_out["row"]].with_columns(p=held_out["y.True"]).filter(sex="man")
    assert groups["rows"].sum() == len(validation)
    assert groups.filter(group="man")["value"].item() == pytest.approx(roc_auc_score(rows["y"], rows["p"]))


def test_rates_match_a_direct_count(hiring):
    rows = hires(2000, 1)
    found, women = tp.fairness(hiring, rows), rows.filter(pl.col("sex").is_in(["woman", "Woman "]))
    y, (label, _, p) = women["y"].to_numpy(), (series.to_numpy() for series in hiring.model.predict(women))
    assert dict(found.groups.filter(group="woman")["measure", "value"].rows()) == pytest.approx(
        {
            "auc": roc_auc_score(y, p),
            "selection_rate": label.mean(),
            "actual_rate": y.mean(),
            "error_rate": (label != y).mean(),
            "false_positive_rate": label[~y].mean(),
            "false_negative_rate": (~label[y]).mean(),
        }
    )
    assert found.gaps.filter(measure="selection_rate")["column", "lowest", "highest"].rows() == [
        ("sex", "woman", "man")
    ]
    assert found.proxies["column", "proxy"].rows() == [("sex", "height")]
    assert found.groups.filter(column="age")["group"].n_unique() == 5


def test_a_tiny_group_is_counted_and_named_but_has_no_rates(hiring):
    found = tp.fairness(hiring, hires(300, 1), "Sex")
    assert found.groups.filter(group="other")["rows", "value"].unique().rows() == [(3, None)]
    assert "'other'" in next(finding.message for finding in found.findings if finding.code == "small-group")
    assert "too few to compare" in tp.fairness(hiring, hires(20, 1)).verdict


def test_groups_that_differ_only_by_chance_seldom_raise_an_alarm(hiring):
    results = [tp.fairness(hiring, hires(300, seed), ["coin", "age"]) for seed in range(1, 31)]
    assert sum(result.alarm for result in results) <= 3


@pytest.mark.parametrize("copies", [1, 5])
def test_intervals_cover_also_when_rows_come_in_groups(copies):
    rng, covered = np.random.default_rng(0), []
    for _ in range(200):
        p, y, units = (np.repeat(values, copies) for values in (rng.random(60), rng.integers(2, size=60), range(60)))
        rows = Scored("y", y, p[:, None], np.ones(len(y)), np.arange(len(y)), "probabilities", groups=units)
        covered.append([low <= 0.5 <= high for _, (_, low, high) in group_measures(rows)])
    assert np.mean(covered, axis=0) == pytest.approx([0.95] * 6, abs=0.045)


def test_amounts_and_many_classes_have_measures_of_their_own(train):
    rows = hires(400).with_columns(pay=pl.col("height") * 100, grade=pl.col("skill").round().clip(-1, 1).cast(str))
    experiment = train(rows.drop("y"), ["pay", "grade"], protected_columns="sex", task=None, models=["linear"])
    found = tp.fairness(experiment, rows).groups.filter(group="man")
    mean = found.filter(target="pay", measure="mean_actual")["value"].item()
    assert mean == pytest.approx(rows.filter(sex="man")["pay"].mean())
    assert found.filter(pl.col("measure").str.starts_with("selection_rate."))["value"].sum() == pytest.approx(1)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"protected_columns": "sexx"}, "Did you mean 'sex'"),
        ({"protected_columns": "age", "monotonic": {"age": 1}}, "'age' two roles"),
        ({"protected_columns": "age", "time_column": "age"}, "'age' two roles"),
        ({"protected_columns": "age", "validation": hires(50).drop("age")}, "validation table lacks .* 'age'"),
    ],
)
def test_mistakes_are_named(train, settings, message):
    with pytest.raises(tp.TabpilotError, match=message):
        train(hires(100), **settings)
