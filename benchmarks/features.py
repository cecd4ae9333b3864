"""Each feature as each interface offers it. A feature prepares an interface, untimed, and yields the call to time."""

import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from functools import partial

from bench import Bench
from made_up import JOBS
from processes import command, scoring_server, wait_for_run, web_app

import tabpilot as tp

PYTHON, COMMAND, SERVER, WEB = "Python", "Command line", "Scoring server", "Web app"
Calls = Iterator[tuple[str, Callable[[], object]]]
SQL = "select product, channel, count(*) as orders, avg(price) as price from data group by all"


def start(bench: Bench, rows: int) -> Calls:
    """A new process, up to its first answer."""

    def open_and_close(server: AbstractContextManager) -> None:
        with server:
            pass

    model = bench.model("binary")
    script = f"import tabpilot; tabpilot.load({str(model)!r})"
    yield PYTHON, partial(subprocess.run, [sys.executable, "-c", script], check=True)
    yield COMMAND, partial(command, "--help")
    yield SERVER, lambda: open_and_close(scoring_server(model))
    yield WEB, lambda: open_and_close(web_app(bench.fresh()))


def profile(bench: Bench, rows: int) -> Calls:
    file = bench.file("binary", rows)
    yield PYTHON, partial(tp.profile, file)
    yield COMMAND, partial(command, "profile", file)
    bench.web.get("/")
    yield WEB, partial(bench.upload, file)


def wrangle(bench: Bench, rows: int) -> Calls:
    file = bench.file("binary", rows)
    yield PYTHON, partial(tp.wrangle, file, sql=SQL)
    yield COMMAND, partial(command, "wrangle", file, "--sql", SQL)
    yield WEB, partial(bench.post, f"/datasets/{bench.upload(file)}/wrangle", sql=SQL)


def train(job: str, bench: Bench, rows: int) -> Calls:
    file, settings = bench.file(job, rows), JOBS[job][1] | {"accuracy": 1}
    yield PYTHON, lambda: tp.train(file, **settings, quiet=True, out=bench.fresh())
    flags = [word for name, value in settings.items() for word in (f"--{name.replace('_', '-')}", value)]
    yield COMMAND, lambda: command("train", file, *flags, "--out", bench.fresh())
    dataset = bench.upload(file)
    yield WEB, lambda: wait_for_run(bench.web, bench.post("/experiments", dataset=dataset, settings=settings)["id"])


def predict(job: str, bench: Bench, rows: int) -> Calls:
    model, file = bench.model(job), bench.file(job, rows)
    yield PYTHON, partial(tp.load(model).predict, file)
    yield COMMAND, partial(command, "predict", model, file)
    yield SERVER, bench.serving(model, "/predict", file, batch=10_000)
    yield WEB, partial(bench.post, f"/experiments/{bench.opened(model)}/predictions", dataset=bench.upload(file))


def forecast(bench: Bench, rows: int) -> Calls:
    """`rows` is the length of the history that is given."""
    model, history, future = bench.model("forecast"), bench.file("forecast", rows), bench.fresh(".csv")
    yield PYTHON, partial(tp.load(model).forecast, history=history)
    yield COMMAND, partial(command, "forecast", model, "--history", history)
    tp.load(model).forecast().select("site", "day").write_csv(future)  # The server takes no history.
    yield SERVER, bench.serving(model, "/predict", future, batch=10_000)
    yield WEB, partial(bench.post, f"/experiments/{bench.opened(model)}/forecasts", history=bench.upload(history))


def evaluate(bench: Bench, rows: int) -> Calls:
    """The web app gives drift in the same answer."""
    model, file = bench.model("binary"), bench.file("binary", rows)
    yield PYTHON, partial(tp.evaluate, tp.load(model), file)
    yield COMMAND, partial(command, "evaluate", model, file)
    yield WEB, partial(bench.post, f"/experiments/{bench.opened(model)}/evaluations", dataset=bench.upload(file))


def drift(bench: Bench, rows: int) -> Calls:
    model, file = bench.model("binary"), bench.fresh(".csv")
    tp.read(bench.file("binary", rows)).drop("returned").write_csv(file)
    yield PYTHON, partial(tp.drift, tp.load(model), file)
    yield COMMAND, partial(command, "drift", model, file)
    yield WEB, partial(bench.post, f"/experiments/{bench.opened(model)}/evaluations", dataset=bench.upload(file))


def compare(bench: Bench, rows: int) -> Calls:
    models, file = [bench.model("binary"), bench.model("linear")], bench.file("binary", rows)
    yield PYTHON, partial(tp.compare, [*map(tp.load, models)], file)
    yield COMMAND, partial(command, "compare", *models, file)
    yield WEB, partial(bench.post, "/comparisons", experiments=[*map(bench.opened, models)], dataset=bench.upload(file))


def diagnose(bench: Bench, rows: int) -> Calls:
    model, file = bench.model("binary"), bench.file("binary", rows)
    yield PYTHON, partial(tp.diagnose, model, file)
    yield COMMAND, partial(command, "diagnose", model, file)


def explain(bench: Bench, rows: int) -> Calls:
    """Shapley values and reasons. The web app takes one row at a time."""
    model, file = bench.model("binary"), bench.file("binary", rows)
    yield PYTHON, partial(tp.explain, tp.load(model), file, reasons=3)
    yield COMMAND, partial(command, "explain", model, file)
    yield SERVER, bench.serving(model, "/explain", file, batch=100)
    ask = partial(bench.post, f"/experiments/{bench.opened(model)}/explanation", dataset=bench.upload(file))
    yield WEB, lambda: [ask(row=row + 1) for row in range(rows)]


def importance(bench: Bench, rows: int) -> Calls:
    model, file = bench.model("binary"), bench.file("binary", rows)
    yield PYTHON, partial(tp.importance, tp.load(model), file)
    yield COMMAND, partial(command, "explain", model, file, "--importance")
    path = f"/experiments/{bench.opened(model)}/views"
    yield WEB, partial(bench.post, path, dataset=bench.upload(file), view="importance")


def export(bench: Bench, rows: int) -> Calls:
    """To ONNX, of a model trained on `rows`."""
    model = bench.model("binary", rows)
    yield PYTHON, partial(tp.export_onnx, tp.load(model), bench.fresh(".onnx"))
    yield COMMAND, partial(command, "export", model, "--onnx", bench.fresh(".onnx"))


def pages(bench: Bench, rows: int) -> Calls:
    """All the pages of a data set and an experiment, one after another."""
    dataset, experiment = bench.upload(bench.file("binary", rows)), bench.opened(bench.model("binary"))
    paths = ["/", "/datasets", f"/experiments/new?dataset={dataset}"]
    paths += [f"/datasets/{dataset}{tab}" for tab in ("", "/profile", "/split", "/wrangle")]
    paths += [f"/experiments/{experiment}{tab}" for tab in ("", "/framed", "/explain", "/predict", "/evaluate")]
    yield WEB, lambda: [bench.web.get(path) for path in paths]


FEATURES: dict[str, tuple[Callable[[Bench, int], Calls], float]] = {
    "start": (start, 0),
    "profile": (profile, 1),
    "wrangle": (wrangle, 1),
    "train": (partial(train, "binary"), 0.25),
    "train-forecast": (partial(train, "forecast"), 0.25),
    "cluster": (partial(train, "clustering"), 0.25),
    "anomaly": (partial(train, "anomaly"), 0.25),
    "predict": (partial(predict, "binary"), 1),
    "predict-text": (partial(predict, "text"), 0.25),
    "forecast": (forecast, 1),
    "evaluate": (evaluate, 1),
    "drift": (drift, 1),
    "compare": (compare, 1),
    "diagnose": (diagnose, 0.025),
    "explain": (explain, 0.001),
    "importance": (importance, 1),
    "export": (export, 0.25),
    "pages": (pages, 1),
}
"""Each with the share of --rows that it is given."""
