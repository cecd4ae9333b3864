import polars as pl
import pytest

import tabpilot as tp

pytest.importorskip("gensim")


def test_vectors_trained_on_the_text_beat_the_baseline_and_score_the_same_when_loaded(train, reviews):
    experiment, new = train(reviews(400), validation=reviews(300, 1), models=["word_vectors"]), reviews(100, 2)
    assert tp.evaluate(experiment.model, new).metrics["auc"] > 0.8
    assert tp.load(experiment.folder).predict(new).equals(experiment.model.predict(new))


def test_their_components_are_features_that_another_model_learns_from(train, reviews):
    experiment = train(reviews(300), models=["linear"], transformers=["text_word_vectors"])
    assert "text_word_vectors" in {feature["recipe"] for feature in experiment.record["features"]}
    assert experiment.score.value > 0.75


@pytest.mark.parametrize("header", ["", "4 2\n"])
def test_pretrained_vectors_carry_over_to_a_word_that_training_never_saw(train, tmp_path, header):
    (tmp_path / "vectors.txt").write_text(header + "good 1 0\nbad -1 0\nSplendid 0.9 0.1\nit 0 1\n")
    table = pl.DataFrame({"text": [f"it was {'good' if i % 2 else 'bad'} {i}" for i in range(100)], "y": [0, 1] * 50})
    model = train(table, models=["word_vectors"], word_vectors=tmp_path / "vectors.txt").model
    assert model.predict_row({"text": "it was splendid"})["y.1"] > 0.8
