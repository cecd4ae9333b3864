import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn.datasets import make_classification, make_friedman1
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import tabpilot as tp
from tabpilot.cli import main
from tabpilot.data.example import loans
from tabpilot.experiment.keeper import throwaway_runs
from tabpilot.metrics import significance
from tabpilot.splits import resampling

X, Y = make_classification(600, 6, n_informative=4, n_clusters_per_class=3, flip_y=0.05, random_state=0)


def test_a_real_model_beats_the_baseline_and_not_itself(loan_experiment):
    model, rows = loan_experiment.model, loans(800, 1)
    result = tp.compare({"flat": loan_experiment.model_for(0), "blend": model}, rows)
    assert (result.winner, result.tests["test"].to_list()) == ("blend", ["DeLong", "McNemar", "paired bootstrap"])
    assert result.models["megabytes"][0] > result.models["megabytes"][1]
    same = tp.compare([model, model], rows)
    assert same.winner is None and same.tests["p_holm"].to_list() == [1, 1, 1]


def test_the_paired_bootstrap_with_holm_fires_falsely_at_its_rate():
    rng, models, fired = np.random.default_rng(0), [tp.Predictions(name) for name in "abc"], []
    for _ in range(150):
        y = rng.normal(size=150)
        rows = pl.DataFrame({"y": y, **{name: y + rng.normal(size=150) for name in "abc"}})
        fired.append(tp.compare(models, rows, "y").tests["significant"].any())
    assert 0.01 <= np.mean(fired) <= 0.085


def test_tests_over_splits_fire_falsely_near_their_rate():
    """Two lines, each through one of two equally useful columns."""
    rng, fired = np.random.default_rng(0), []
    for seed in range(300):
        x = rng.normal(size=(2, 100))
        y = x.sum(axis=0) + rng.normal(size=100)

        def gaps(pairs, x=x, y=y):
            slopes = [x[:, train] @ y[train] / (x[:, train] ** 2).sum(axis=1) for train, _ in pairs]
            errors = [(y[held] - b[:, None] * x[:, held]) ** 2 for b, (_, held) in zip(slopes, pairs, strict=True)]
            return np.array([np.subtract(*error.mean(axis=1)) for error in errors])

        flat = np.zeros(100)
        holdouts, halves = (
            resampling.repeated_holdout(flat, None, 15, 0.2, seed),
            resampling.repeated_folds(flat, None, 2, 5, seed),
        )
        fired.append(
            [significance.corrected_t(gaps(holdouts), 0.25), significance.five_by_two(gaps(halves).reshape(5, 2))]
        )
    assert ((np.array(fired) < 0.05).mean(axis=0) <= 0.08).all()


@pytest.mark.parametrize("test", ["corrected-t", "5x2cv"])
def test_estimators_are_compared_over_shared_splits(test):
    estimators = {"stump": DecisionTreeClassifier(max_depth=1), "neighbours": KNeighborsClassifier()}
    assert tp.compare_estimators(estimators, X, Y, test=test, metric="auc").winner == "neighbours"


def test_information_criteria_match_their_definitions_or_are_refused(loan_experiment):
    x, y = make_friedman1(200, random_state=0)
    line = LinearRegression().fit(x, y)
    residuals, found = y - line.predict(x), tp.information_criteria(line, x, y)
    likelihood = stats.norm.logpdf(residuals, scale=residuals.std()).sum()
    assert (found["aic"], found["bic"]) == pytest.approx((24 - 2 * likelihood, 12 * np.log(200) - 2 * likelihood))
    for model, rows in [(DecisionTreeRegressor().fit(x, y), (x, y)), (loan_experiment.model, (loans(50),))]:
        with pytest.raises(tp.TabpilotError, match="count of parameters does not measure"):
            tp.information_criteria(model, *rows)


def test_split_is_stratified_grouped_or_by_time(tmp_path):
    rows = loans(1000)
    parts = tp.split(rows, "default")
    assert [len(part) for part in parts] == [700, 150, 150]
    assert pl.concat(parts).sort("loan_id").equals(rows)
    assert np.ptp([(part["default"] == "yes").mean() for part in parts]) < 0.015
    assert sum(part["branch"].nunique() for part in tp.split(rows.to_pandas(), group_column="branch")) == 60
    early, late = tp.split(rows, shares=(80, 20), time_column="applied")
    assert early["applied"].max() < late["applied"].min()
    rows.write_csv(data := str(tmp_path / "rows.csv"))
    assert [main(["split", data, "--out", str(tmp_path)]) for _ in range(2)] == [0, 2]
    assert len(pl.read_parquet(tmp_path / "validation.parquet")) == 150


def test_each_part_of_a_split_file_is_read_as_the_whole_was(tmp_path):
    lines = ["x;day", "1,5;01/25/2024", *(f"{k},250;03/{k:02}/2024" for k in range(1, 13))]
    (file := tmp_path / "rows.csv").write_text("\n".join(lines))
    assert main(["split", str(file), "--out", str(tmp_path), "--format", "csv"]) == 0
    parts = [tp.read(tmp_path / f"{name}.csv") for name in ("train", "validation", "test")]
    assert pl.concat(parts).sort("x").equals(tp.read(file).sort("x"))


def test_numbers_under_a_dates_name_are_divided_and_rewritten_as_numbers(tmp_path, train):
    rng = np.random.default_rng(0)
    rows = pl.DataFrame({"due_date": rng.integers(40_000, 50_000, 200), "noise": rng.normal(size=200)})
    rows = rows.with_columns(y=pl.col("due_date") / 1000 + rng.normal(size=200))
    rows.write_csv(file := tmp_path / "rows.csv")
    assert tp.wrangle(file).table.equals(rows) and pl.concat(tp.split(file)).sort("y").equals(rows.sort("y"))
    experiment = train(file, column_kinds={"due_date": "number"}, models="linear", transformers=[])
    assert tp.resample(experiment.folder, file, folds=2, metric="rmse").value < 1.5


def test_no_way_of_resampling_divides_a_group_or_looks_ahead():
    groups, flat = np.repeat(np.arange(20), 5), np.zeros(100)
    windows = resampling.time_windows(groups, 4)
    pairs = resampling.repeated_holdout(flat, groups, 3, 0.2, 0) + resampling.repeated_folds(flat, groups, 4, 2, 0)
    assert all(
        set(groups[a]).isdisjoint(groups[b]) for a, b in pairs + windows + resampling.out_of_bag(100, groups, 3, 0)
    )
    assert all(train.max() < held.min() for train, held in windows)


@pytest.mark.parametrize("method", ["kfold", "holdout", "bootstrap", ".632+"])
def test_each_estimate_covers_the_score_on_fresh_rows(method):
    x, y = make_classification(20_000, 6, flip_y=0.2, random_state=0)
    result = tp.resample(LogisticRegression(), x[:300], y[:300], method=method, metric="accuracy", repeats=6)
    assert (
        result.low < LogisticRegression().fit(x[:300], y[:300]).score(x[300:], y[300:]) < result.high < result.low + 0.3
    )


def test_632_plus_is_not_fooled_by_a_model_that_memorises_noise():
    y = np.random.default_rng(0).integers(2, size=600)
    result = tp.resample(KNeighborsClassifier(1), X, y, method=".632+", metric="accuracy", repeats=8)
    assert result.value == pytest.approx(0.5, abs=0.07)  # Plain .632 would say 0.68.


def test_an_experiment_can_be_resampled(loan_experiment):
    result = tp.resample(loan_experiment.folder, loans(800, 1), folds=2)
    assert result.metric == "auc" and 0.6 < result.value < result.splits["training"].mean()


def test_a_refit_for_resampling_saves_once_and_predicts_as_a_full_one(loan_experiment, tmp_path, monkeypatch):
    rows, saves, save = loans(300, seed=3), [], tp.Model.save
    full = tp.refit(loan_experiment.folder, rows, out=tmp_path / "full", quiet=True)
    monkeypatch.setattr(tp.Model, "save", lambda model, path: saves.append(save(model, path)))
    with throwaway_runs():
        brief = tp.refit(loan_experiment.folder, rows, out=tmp_path / "brief", quiet=True)
    assert len(saves) == 1 and full.report.exists() and not brief.report.exists()
    assert brief.model.predict(rows).equals(full.model.predict(rows))


def test_ctrl_c_during_a_refit_ends_the_resampling(loan_experiment, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("tabpilot.tabular.refit_members", interrupt)
    with pytest.raises(KeyboardInterrupt):
        tp.resample(loan_experiment.folder, loans(200, 1), folds=2)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(("depth", "fit", "helps"), [(1, "under-fitting", False), (None, "over-fitting", True)])
def test_a_stump_under_fits_and_an_unpruned_tree_over_fits(seed, depth, fit, helps):
    classes = make_classification(900, 8, n_informative=5, flip_y=0.05, random_state=seed)
    amounts = make_friedman1(900, noise=1, random_state=seed)
    for tree, rows in [(DecisionTreeClassifier, classes), (DecisionTreeRegressor, amounts)]:
        result = tp.diagnose(tree(max_depth=depth, random_state=0), *rows)
        assert (result.fit, result.more_rows_help) == (fit, helps)
        assert fit in result.verdicts["bias_variance"]


def test_the_right_model_is_well_fitted_and_a_short_booster_needs_iterations():
    rng = np.random.default_rng(0)
    assert tp.diagnose(LinearRegression(), X, X[:, 0] + rng.normal(size=600)).fit == "well fitted"
    result = tp.diagnose(GradientBoostingRegressor(n_estimators=8), *make_friedman1(400, random_state=0))
    assert "still falling" in result.verdicts["iterations"] and result.fit == "under-fitting"
