from collections import Counter
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, Ridge

from tabpilot.builtin.text.dual import LOGISTIC, SQUARED, Design, Solver
from tabpilot.builtin.text.languages import STOP_WORDS, language_of
from tabpilot.builtin.text.vocabulary import learn_vocabulary
from tabpilot.scoring.steps.text import Grams, NGrams, TextLinear, Tokeniser
from tabpilot.scoring.steps.text.readings import ENTRY, pack, unpack
from tabpilot.tasks.base import apply_link


@pytest.mark.parametrize(
    ("tokeniser", "text", "words"),
    [
        (Tokeniser(), "Sooooo GOOD :) <3 👍🏽", ["sooo", "good", ":)", "<3", "👍", "🏽"]),
        (Tokeniser(), "Don’t pay &amp; see https://a.example/x", ["don't", "pay", "&", "see", "http"]),
        (Tokeniser(), "很好吃！おいしいＯＫ", ["很", "好", "吃", "!", "お", "い", "し", "い", "ok"]),
        (Tokeniser(), "बहुत अच्छा। Größe", ["बहुत", "अच्छा", "।", "größe"]),
        (Tokeniser(standardise=False), "So GOOD", ["So", "GOOD"]),
        (Tokeniser(sentences=True), "Yes. No", ["yes", ".", "\n", "no"]),
        (Tokeniser(stop_words=STOP_WORDS["en"]), "it is not the best", ["not", "best"]),
        (Tokeniser(roots="stems", language="en"), "running mice", ["run", "mice"]),
        (Tokeniser(roots="lemmas", language="en"), "were mice", ["be", "mouse"]),
    ],
)
def test_text_is_cut_into_words(tokeniser, text, words):
    assert tokeniser.words(text) == words


@pytest.mark.parametrize(
    ("text", "language"),
    [
        ("the soup was cold and we left", "en"),
        ("red cotton shirt xl", "en"),
        ("die Suppe war kalt und wir sind gegangen", "de"),
        ("la sopa estaba fría y nos fuimos", "es"),
        ("汤是凉的", "zh"),
        ("zupa była zimna więc wyszliśmy", ""),
    ],
)
def test_the_language_is_told(text, language):
    assert language_of(Counter(Tokeniser().words(text))) == language


@pytest.mark.parametrize("words", [True, False])
def test_tfidf_is_scikit_learns(reviews, words):
    texts = reviews(1500)["review"]
    step = NGrams(((learn_vocabulary(Grams(Tokeniser(), words, 3), texts.to_list(), 10**6),),))
    entries, offsets = unpack(step.apply(texts.to_frame()), ENTRY)
    ours = csr_array((entries["value"].copy(), entries["index"].astype(int), offsets))
    unit = {"token_pattern": r"\w+"} if words else {"analyzer": "char"}
    theirs = TfidfVectorizer(ngram_range=(1, 3), min_df=5, sublinear_tf=True, **unit).fit_transform(" " + texts + " ")
    assert ours.shape == theirs.shape
    np.testing.assert_allclose((ours @ ours[:50].T).toarray(), (theirs @ theirs[:50].T).toarray(), atol=1e-5)


def test_no_ngram_spans_two_sentences():
    assert len(Grams(Tokeniser(sentences=True), True, 2).hashes(["good. bad"])[0]) == 4


@given(st.lists(st.none() | st.text(), min_size=1, max_size=5))
def test_any_text_is_read_alone_as_in_a_batch(texts):
    clean = [Tokeniser().clean(text or "") for text in texts] * 5
    step = NGrams((tuple(learn_vocabulary(Grams(Tokeniser(), words, 2), clean, 99) for words in (True, False)),))
    table = pl.DataFrame({"text": texts}, {"text": pl.String})
    assert step.apply(table).to_list() == [step.apply(table[i]).item() for i in range(len(texts))]


@pytest.mark.parametrize("classes", [0, 2, 3, 12])
def test_the_solver_reaches_scikit_learns_optimum(classes):
    rng = np.random.default_rng(classes)
    sparse, dense = rng.random((200, 15)) * (rng.random((200, 15)) < 0.2), rng.normal(0, 0.3, (200, 4))
    dense[:, -1], weight = 1, rng.integers(0, 3, 200).astype(float)
    both = np.hstack([sparse, dense])
    scores = both @ rng.normal(0, 3, (19, max(classes, 1))) + rng.normal(size=(200, max(classes, 1)))
    y = np.r_[np.arange(classes), scores.argmax(axis=1)[classes:]] if classes else scores[:, 0]
    weight[:classes] = 1
    ideal = np.eye(classes)[y][:, classes == 2 :] if classes else y[:, None]

    matrix = csr_array(sparse)
    entries = np.array(list(zip(matrix.indices, matrix.data, strict=True)), ENTRY)
    x = Design(entries, matrix.indptr.astype(np.int64), dense.astype(np.float32))
    solver = Solver.of(x, ideal, np.zeros(ideal.shape[1]), LOGISTIC if classes else SQUARED)
    for _ in range(60):
        solver.sweep(3 * weight, rng)
    if classes:
        expected = (
            LogisticRegression(alpha=1 / 3, fit_intercept=False, tol=1e-8).fit(both, y, weight).predict_proba(both)
        )
        found = apply_link("sigmoid" if classes == 2 else "softmax", solver.margins(x))
        np.testing.assert_allclose(found, expected[:, classes == 2 :], atol=0.01)
    else:
        expected = Ridge(1 / 3, fit_intercept=False).fit(both, y, weight).predict(both)
        np.testing.assert_allclose(solver.margins(x)[:, 0], expected, atol=0.03)


def test_fold_models_merge_into_the_mean_of_their_margins():
    table = pack([np.array([(0, 1), (2, 1), (10**9, 1)], ENTRY)]).to_frame()
    short = TextLinear((np.float32([[1]]),), (True,), np.float32([1]))
    long = replace(short, weights=(np.float32([[3], [5], [7]]),))
    assert [step.apply(table).item() for step in (short, long, TextLinear.mean([short, long]))] == [2, 11, 6.5]
