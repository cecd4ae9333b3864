import numpy as np
import polars as pl
import pytest
from scipy.spatial.distance import cdist
from sklearn.metrics import adjusted_rand_score, silhouette_score
from sklearn.mixture import GaussianMixture
from unlabelled import PLANTED, STRUCTURELESS, among_noise, blobs, customers, slanted

import tabpilot as tp
from tabpilot.metrics.clustering import silhouette
from tabpilot.unsupervised.partitions import LEAST_VARIANCE, Partition


def codes(experiment):
    return {finding.code: finding for finding in experiment.findings}


@pytest.mark.parametrize("name", PLANTED)
def test_planted_clusters_are_recovered_in_new_rows(cluster, name):
    rows, labels = PLANTED[name](np.random.default_rng(0), 1300)
    experiment = cluster(rows[:800])
    assert adjusted_rand_score(labels[800:], experiment.model.predict(rows[800:])["cluster"]) > 0.93
    assert "no-better-than-baseline" not in codes(experiment)


@pytest.mark.parametrize("rows", [120, 900])
@pytest.mark.parametrize("name", STRUCTURELESS)
def test_a_table_without_clusters_is_said_to_have_none(cluster, name, rows):
    experiment = cluster(STRUCTURELESS[name](np.random.default_rng(rows), rows))
    assert "no real cluster structure" in codes(experiment)["no-better-than-baseline"].message


def test_noise_columns_are_named_and_can_be_kept(cluster):
    rows = among_noise(np.random.default_rng(0), 600)[0]
    experiment = cluster(rows)
    assert experiment.model.columns == ["x0", "x1"] and "coin" in codes(experiment)["noise-column"].columns
    assert cluster(rows, keep_columns="coin").model.columns == ["x0", "x1", "coin"]


@pytest.mark.parametrize("recipe", ["kmeans", "gaussian_mixture"])
def test_the_number_of_clusters_and_the_model_can_be_fixed(cluster, table, recipe):
    experiment = cluster(table, n_clusters=5, models=recipe)
    assert experiment.model.predict(table)["cluster"].n_unique() == 5
    assert experiment.leaderboard["recipe"].to_list() == [recipe]


def test_clusters_are_described_largest_first(segments, table):
    described, sizes = segments.record["clusters"], np.bincount(segments.model.predict(table)["cluster"])
    assert [one["rows"] for one in described] == sizes.tolist() == sorted(sizes, reverse=True)
    first, second, third = segments.model.about["clusters"]
    assert "low spend" in first and "plan is 'basic'" in first and "high age" in second and "high spend" in third
    assert "identifier" in codes(segments) and "customer_id" not in segments.model.columns


def test_a_blank_number_leaves_the_choice_to_the_other_columns(cluster):
    rows, labels = blobs(np.random.default_rng(0), 600)
    found = cluster(rows).model.predict(rows.with_columns(x2=None))
    assert adjusted_rand_score(labels, found["cluster"]) > 0.97


def test_one_wild_value_does_not_become_a_cluster(cluster):
    rows, labels = blobs(np.random.default_rng(0), 400)
    rows[7, "x0"] = 1e9
    assert adjusted_rand_score(labels, cluster(rows).model.predict(rows)["cluster"]) > 0.97


def test_the_score_is_held_out_and_is_not_called_accuracy(segments, table):
    score, held = segments.score, segments.holdout_predictions
    assert score.metric == "silhouette" and score.baseline < score.low < score.value < score.high
    assert score.rows == len(held) == len(table) // 4 and "constant guess" not in str(score)
    assert (segments.model.predict(table[held["row"]])["cluster"] == held["cluster"]).mean() > 0.98
    assert segments.record["dunn"] > 0


def test_a_large_table_is_sampled_and_its_counter_still_left_out(cluster):
    rows, labels = customers(np.random.default_rng(0), 30_000)
    experiment = cluster(rows.rename({"customer_id": "number"}))
    assert "10,000 of 30,000" in codes(experiment)["sampled"].message and "identifier" in codes(experiment)
    assert adjusted_rand_score(labels, experiment.model.predict(rows)["cluster"]) > 0.93


def test_a_row_is_explained_by_its_own_cluster(segments, table):
    shares, predicted = tp.explain(segments, table[:5]), segments.model.predict(table[:5])
    assert shares["output"].to_list() == [f"cluster.{k}" for k in predicted["cluster"]]
    assert (shares.select(pl.sum_horizontal("^contrib_.*$")).to_series() > 0.5).all()


def test_a_mixture_assigns_rows_as_scikit_learn_does():
    z = slanted(np.random.default_rng(0), 300)[0].to_numpy()
    theirs = GaussianMixture(4, reg_covar=LEAST_VARIANCE, max_iter=50, random_state=0).fit(z).predict(z)
    assert (Partition.fit("gaussian_mixture", z, 4, 0).labels(z) == theirs).all()


def test_the_silhouette_from_distances_is_scikit_learns():
    x, labels = np.random.default_rng(0).normal(size=(60, 3)), np.r_[np.arange(59) % 3, 7]
    assert silhouette(cdist(x, x), labels) == pytest.approx(silhouette_score(x, labels))


def test_a_wide_table_with_no_time_still_gets_its_number_of_clusters(train):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(400, 260)) + rng.normal(size=(4, 260))[rng.integers(4, size=400)]
    experiment = train(pl.from_numpy(x), None, task="clustering", time_limit=0.001)
    assert len(experiment.record["clusters"]) == 4 and len(experiment.model.columns) > 200
    assert "no-better-than-baseline" not in {finding.code for finding in experiment.findings}
