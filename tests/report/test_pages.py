"""Every kind of page, drawn by a real browser."""

import os
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from html import unescape

import numpy as np
import polars as pl
import pytest
from sklearn.tree import DecisionTreeRegressor

import tabpilot as tp
from tabpilot.data.example import loans

BROWSER = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
FLAGS = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
FLAGS += " --disable-component-update --disable-sync"
COLUMN, LABEL = "<script>document.title='ran'</script>", "<b>'bold'</b>"
needs_browser = pytest.mark.skipif(not BROWSER, reason="Chromium is not installed")


def drawn(path, folder, script=""):
    """The page after its scripts, and then `script`, have run. Plotly's own source is left out."""
    page = folder / "page.html"
    tidy = "for (const script of document.querySelectorAll('script')) script.remove();"
    page.write_text(f"{path.read_text(encoding='utf-8')}<script>{script};{tidy}</script>", encoding="utf-8")
    command = [BROWSER, *FLAGS.split(), f"--user-data-dir={folder / 'profile'}", "--dump-dom", page.as_uri()]
    command += ["--no-sandbox"] if os.geteuid() == 0 else []
    dom = subprocess.run(command, capture_output=True, encoding="utf-8", check=True, timeout=120).stdout
    assert dom.count("data-chart=") == dom.count('class="plot-container')
    return dom


def awkward(rows, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.integers(3, size=rows)
    y = np.where(rng.random(rows) < 0.8, x, rng.integers(3, size=rows))
    return pl.DataFrame({COLUMN: np.array([LABEL, "p", "q"])[x], "y": np.array([LABEL, COLUMN, "plain"])[y]})


@needs_browser
def test_users_text_stays_text_in_tables_and_charts(train, tmp_path):
    experiment = train(awkward(300))
    tp.monitor(experiment.model, awkward(200, 1), tmp_path / "history", name=LABEL).save_report(tmp_path / "m.html")
    for path in (experiment.report, tmp_path / "m.html"):
        dom = drawn(path, tmp_path)
        assert "<title>tabpilot" in dom
        assert f"<td>{COLUMN}</td>" in unescape(dom) and f"<td>{COLUMN}" not in dom
        assert LABEL in {unescape(text) for text in re.findall(r">([^<>]+)</text>", dom)}


@needs_browser
def test_the_slider_updates_the_confusion_matrix(tmp_path):
    tp.evaluate_predictions([1, 1, 1, 0, 0], [0.9, 0.6, 0.3, 0.4, 0.1]).save_report(tmp_path / "e.html")
    move = "const s = document.querySelector('.slider input'); s.value = 20; s.dispatchEvent(new Event('input'))"
    shown = dict(re.findall(r'data-show="(\w+)">([^<]*)', drawn(tmp_path / "e.html", tmp_path, move)))
    assert [shown[name] for name in ("threshold", "tp", "fp", "fn", "tn", "precision")] == [
        "0.2",
        "3",
        "1",
        "0",
        "1",
        "75.0%",
    ]


def test_every_result_has_a_page_that_opens_with_its_verdict(loan_experiment):
    model, rows, x = loan_experiment.model, loans(300, 1), np.random.default_rng(0).random((200, 2))
    results = [
        tp.evaluate(model, rows.filter(default="no"), time_column="applied"),
        tp.evaluate_predictions(x > 0.5, x),
        tp.evaluate_predictions(x[:, 0], x[:, 1]),
        tp.evaluate_predictions(list("abc"), list("abb")),
        tp.evaluate_predictions([1], [0.3]),
        tp.evaluate_clusters(x, x[:, 0] > 0.5),
        tp.compare([model, model], rows),
        tp.drift(model, rows),
        tp.resample(DecisionTreeRegressor(), x, x.sum(axis=1)),
        tp.diagnose(DecisionTreeRegressor(), x, x.sum(axis=1)),
    ]
    for result in results:
        frame = result._repr_html_()
        assert frame.startswith("<iframe")
        assert f"<p>{result.verdict}</p>" in unescape(unescape(frame[:20_000]))


def test_the_experiments_report_is_in_a_reviewers_order_and_needs_no_network(loan_experiment):
    page = loan_experiment.report.read_text(encoding="utf-8").partition("<script>")[0]
    order = [
        "Data",
        "Validation",
        "Features",
        "Models",
        "Results on the audit rows",
        "Explanations",
        "Findings",
        "To reproduce this run",
    ]
    assert re.findall("<h2>(.*?)</h2>", page) == order
    assert page.index('class="verdict') < page.index("<h2>")
    assert not re.search("(src|href)=", page)


def test_a_model_with_a_metric_that_is_not_built_in_is_judged_on_the_usual_one(loan_experiment):
    (head,) = loan_experiment.model.heads
    model = replace(loan_experiment.model, heads=(replace(head, score=replace(head.score, metric="profit")),))
    assert tp.evaluate(model, loans(200, 1)).headline == tp.compare([model, model], loans(200, 1)).metric == "auc"


def test_writing_a_report_imports_nothing_slow(loan_experiment, tmp_path):
    code = (
        "import sys, tabpilot as tp, tabpilot.report.experiment; from tabpilot.data.example import loans;"
        "tp.evaluate(sys.argv[1], loans(99, 1)).save_report(sys.argv[2]); tp.drift(sys.argv[1], loans(99, 1));"
        "print({'sklearn', 'scipy.stats', 'plotly', 'lightgbm'} & set(sys.modules))"
    )
    output = subprocess.check_output(
        [sys.executable, "-c", code, loan_experiment.folder, tmp_path / "r.html"], text=True
    )
    assert output.strip() == "set()"
