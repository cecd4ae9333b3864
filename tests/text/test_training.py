import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from tables import codes

import tabpilot as tp
from tabpilot.builtin.text import with_text_recipes
from tabpilot.data.example import tickets
from tabpilot.recipes.registry import Registry
from tabpilot.scoring.steps.text import Embeddings, NGrams, TextLinear
from tabpilot.search.journal import Journal

RECIPES = with_text_recipes(Registry())
MANUAL = (Path(__file__).parents[2] / "docs/text.md").read_text(encoding="utf-8")
LEARNERS, TRANSFORMERS = (
    [name for name in names if "word_vectors" not in name and "predictions" not in name]
    for names in (RECIPES.learners, RECIPES.offered_transformers)
)
SECRET = "zanzibar4471"


def steps(model, kind):
    return [node.step for node in model.graph.nodes if isinstance(node.step, kind)]


@pytest.fixture(scope="module")
def every_learner(train, reviews, minilm):
    pytest.importorskip("transformers")
    return train(reviews(400), validation=reviews(300, 1), models=LEARNERS)


@pytest.fixture(scope="module")
def mixed(train, reviews):
    """A rating that needs both the review and the price. Four rows hold a secret, and one holds markup."""
    table, rng = reviews(800), np.random.default_rng(1)
    price = rng.normal(size=800)
    rating = 2 * (table["y"] == "happy").to_numpy() + np.abs(price)
    rating[4] = 9
    texts = [text + (f" {SECRET}" if i < 4 else " <b>bold</b>" * (i == 4)) for i, text in enumerate(table["review"])]
    table = pl.DataFrame({"review": texts, "price": price, "y": rating})
    return table, train(table, accuracy=3, encoder="none", models=["text_linear", "lightgbm"])


@pytest.mark.parametrize("name", LEARNERS)
def test_each_learner_beats_the_baseline_and_scores_the_same_when_loaded(every_learner, reviews, name, tmp_path):
    model = every_learner.model_for(every_learner.leaderboard.filter(recipe=name)["name"][0])
    new = reviews(100, 2)
    assert tp.evaluate(model, new).metrics["auc"] > 0.8
    model.save(tmp_path / "model")
    predicted = tp.load(tmp_path / "model").predict(new)
    assert predicted.equals(model.predict(new))
    assert model.predict_row(new.row(7, named=True)) == pytest.approx(predicted.row(7, named=True), abs=1e-5)


def test_a_fine_tuned_model_scores_without_pytorch_and_names_the_runtime_that_it_lacks(every_learner, tmp_path):
    every_learner.model_for(every_learner.leaderboard.filter(recipe="text_finetune")["name"][0]).save(tmp_path / "m")

    def score_without(*modules):
        code = f"import sys; sys.modules.update(dict.fromkeys({modules})); import tabpilot as tp; "
        code += "print(tp.load(sys.argv[1]).predict_row({'review': 'the soup was awful'})['y'])"
        return subprocess.run([sys.executable, "-c", code, tmp_path / "m"], capture_output=True, text=True)

    assert score_without("torch", "transformers", "huggingface_hub", "onnx").stdout == "sad\n"
    assert 'pip install ".[text]"' in score_without("onnxruntime").stderr


@pytest.mark.parametrize("name", TRANSFORMERS)
def test_each_transformer_gives_features_that_another_model_learns_from(train, reviews, minilm, name):
    experiment = train(reviews(300), models=["linear"], transformers=[name])
    assert name in {feature["recipe"] for feature in experiment.record["features"]}
    assert experiment.score.value > 0.75


def test_text_and_other_columns_are_weighed_together(mixed):
    _, experiment = mixed
    assert "text_linear_predictions" in {feature["recipe"] for feature in experiment.record["features"]}
    assert {row["column"] for row in experiment.record["importance"]} == {"review", "price"}
    rows = pl.DataFrame({"review": ["lovely soup", "awful soup", "awful soup"], "price": [0, 0, 2]})
    praised, plain, dear = experiment.model.predict(rows)["y"]
    assert praised > plain + 0.8 and dear > plain + 0.8
    assert tp.explain(experiment.model, rows).columns == ["contrib_review", "contrib_price", "contrib_bias"]


def test_predictions_as_features_do_not_learn_from_their_own_rows(train):
    rng = np.random.default_rng(0)
    texts = [" ".join(f"w{word}" for word in rng.integers(1000, size=20)) for _ in range(600)]
    experiment = train(pl.DataFrame({"text": texts, "y": rng.random(600) < 0.5}), models=["linear"])
    assert Journal(experiment.folder).derived[-1].recipe == "text_linear_predictions"
    held = experiment.holdout_predictions["y.True"]
    assert "no-better-than-baseline" in codes(experiment) and held.is_between(0.2, 0.8).mean() > 0.95


def test_a_rare_word_is_not_in_the_model_even_as_a_hash(mixed):
    _, experiment = mixed
    for ngrams in steps(experiment.model, NGrams):
        words = ngrams.vocabularies[0][0]
        assert list(words.find(words.grams.hashes([SECRET, "waiter"])[0]) >= 0) == [False, True]
    assert any("at least five rows" in kept for kept in experiment.model.about["keeps"])


def test_the_report_shows_the_words_and_the_worst_mistake_as_text(mixed):
    page = mixed[1].report.read_text(encoding="utf-8")
    pushing = dict(re.findall(r"<td>(lower|higher)</td><td>(.*?)</td>", page))
    assert "rude" in pushing["lower"].split(" · ")[:6] and "lovely" in pushing["higher"].split(" · ")[:6]
    assert "&lt;b&gt;bold&lt;/b&gt;" in page and "<b>bold" not in page


def test_a_run_with_text_is_refitted_and_resumed(mixed, tmp_path):
    table, experiment = mixed
    again = tp.refit(experiment.folder, table[5:], out=tmp_path / "refit")
    assert again.score.value < 0.7 * again.score.baseline
    resumed = tp.resume(again.folder, accuracy=2)
    assert len(resumed.leaderboard) > len(again.leaderboard) and resumed.leaderboard["failure"].is_null().all()


def test_text_alone_goes_to_the_text_models_and_a_megabyte_of_it_is_no_trouble(train, reviews):
    table = reviews(300)
    table[0, "review"] = "lovely soup " * 90_000
    experiment = train(table.with_columns(empty=pl.lit(None, pl.String)), column_kinds={"empty": "text"})
    assert set(experiment.leaderboard["recipe"]) == {"constant", "text_linear"}
    assert experiment.model.columns == ["review"] and len(steps(experiment.model, TextLinear)) <= 2
    assert experiment.model.predict_row({"review": "awful " * 200_000})["y"] == "sad"


def test_a_column_that_is_all_empty_is_no_text(train):
    table = pl.DataFrame({"x": np.arange(100) % 7, "note": [""] * 100, "y": np.arange(100) % 7 > 3})
    assert train(table, column_kinds={"note": "text"}).score.value > 0.9
    with pytest.raises(tp.TabpilotError, match="'text_linear' reads text, and no column holds any"):
        train(table, column_kinds={"note": "text"}, models=["text_linear"])


def test_chinese_with_empty_rows_emoji_and_a_column_of_punctuation(train):
    rng = np.random.default_rng(0)
    good = rng.random(400) < 0.5

    def padding():
        return "".join(rng.choice(list("今天我们点了外卖米饭面条送到家里"), 6))

    texts = [padding() + ("好吃" if one else "难吃") + padding() for one in good]
    texts[:30] = ["", None, "😀😀"] * 10
    marks = [" ".join(rng.choice(list("!?.,;-"), 6)) for _ in good]
    table = pl.DataFrame({"review": texts, "marks": marks, "y": good})
    experiment = train(table)
    predicted = experiment.model.predict(table)
    assert experiment.record["column_kinds"] == {"review": "text", "marks": "text"}
    assert (predicted["y"] == table["y"])[30:].all() and predicted["y.True"].is_finite().all()


@pytest.fixture(scope="module")
def questions():
    rng = np.random.default_rng(0)
    topic, urgent, count = rng.choice(["card", "loan", "transfer"], 300), rng.random(300) < 0.4, rng.integers(1, 5, 300)
    texts = [
        f"question {i} about {['one', 'two', 'three', 'four'][n - 1]} {about} {'right now' if now else 'some day'}"
        for i, (about, now, n) in enumerate(zip(topic, urgent, count, strict=True))
    ]
    return pl.DataFrame({"question": texts, "topic": topic, "urgent": urgent, "count": count + 0.5})


def test_three_targets_share_one_vocabulary_and_one_encoder(train, questions, minilm):
    model = train(questions, ["topic", "urgent", "count"], models=["text_encoder"], transformers=[]).model
    answer = model.predict_row({"question": "question about four loan right now"})
    assert (answer["topic"], answer["urgent"]) == ("loan", True) and answer["count"] > 4
    assert len(steps(model, NGrams)) == len(steps(model, Embeddings)) == 1


def test_text_alone_gets_a_list_of_tags(train):
    model = train(tickets(300).select("body", y=pl.col("tags").str.split(", "))).model
    assert model.predict_row({"body": "I cannot sign in. I want my money back."})["y"] == ["login", "refund"]


@pytest.mark.skipif(sys.version_info < (3, 14), reason="gensim has a build for this Python.")
@pytest.mark.parametrize("asked", [{"models": ["word_vectors"]}, {"transformers": ["text_word_vectors"]}])
def test_word_vectors_name_the_python_that_they_need(train, reviews, asked):
    with pytest.raises(tp.TabpilotError, match="word_vectors needs Python 3.12 or 3.13"):
        train(reviews(200), **asked)


def test_short_titles_are_text_and_names_are_not(train):
    first, last = ["Ann", "Bo", "Cy", "Di", "Ed"], ["Lee", "Ray", "Fox", "Kim", "Day", "Orr"]
    names = [f"{a} {b} {c}" for a in first for b in first for c in last][:75] * 2
    table = pl.DataFrame({"name": names, "title": [name.capitalize() for name in names], "y": [0, 1, 1] * 50})
    assert train(table).record["column_kinds"] == {"name": "category", "title": "text"}


def test_the_manual_lists_each_recipe_and_its_example_runs(tmp_path, monkeypatch):
    named = [name for name in [*RECIPES.learners, *RECIPES.offered_transformers] if "predictions" not in name]
    assert not [name for name in named if f"`{name}`" not in MANUAL]
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(re.search(r"```python\n(.*?)```", MANUAL, re.DOTALL)[1], names)
    assert names["answer"]["team"] == "billing"


def test_text_on_every_second_row_is_read(train, reviews):
    table = reviews(600).with_columns(pl.when(pl.int_range(600) % 2 == 1).then("review"))
    assert train(table, encoder="none").score.value > 0.7


def test_text_models_alone_get_no_features_made_for_others(train, reviews):
    experiment = train(reviews(200).with_columns(age=pl.int_range(200) % 7), models="text_linear", accuracy=3)
    assert not [one for one in Journal(experiment.folder).derived if one.recipe.endswith("_predictions")]
