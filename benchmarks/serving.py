"""A real server under load: python benchmarks/serving.py MODEL ROWS

The clients share the machine with the server. In the middle of the 32 clients' run the model's file is replaced, and
every answer is checked against `predict` of the model that it names.
"""

import json
import statistics
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from http.client import HTTPConnection
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from processes import scoring_server

import tabpilot as tp
from tabpilot.data.sources import load_table
from tabpilot.findings import collecting

CLIENTS, SECONDS = 32, 6


def ask(connection: HTTPConnection, path: str, body: bytes | None = None) -> tuple[bytes, float]:
    start = time.perf_counter()
    connection.request("POST" if body else "GET", path, body)
    response = connection.getresponse()
    content = response.read()
    assert response.status == 200, content
    return content, time.perf_counter() - start


def spread(seconds: list[float]) -> str:
    return (
        f"median {statistics.median(seconds) * 1e3:.2f} ms, 99th percentile {np.quantile(seconds, 0.99) * 1e3:.1f} ms"
    )


def changed(model: tp.Model) -> tp.Model:
    """A model with other answers, so that one from the wrong model would be caught."""
    task = model.heads[0].task
    task = replace(task, sharpness=0.5) if hasattr(task, "sharpness") else replace(task, scale=2 * task.scale)
    return replace(model, heads=(replace(model.heads[0], task=task), *model.heads[1:]), about={"id": "second"})


def crowd(port: int, models: list[tp.Model], rows: list[dict], file: Path) -> str:
    with collecting():
        expected = {model.id: model.predict(rows).to_dicts() for model in models}
    bodies, end = [json.dumps({"rows": [row]}).encode() for row in rows], time.perf_counter() + SECONDS

    def client(number: int) -> list[tuple[int, bytes, float]]:
        connection, answers = HTTPConnection("127.0.0.1", port), []
        while time.perf_counter() < end:
            number = (number + CLIENTS) % len(rows)
            answers.append((number, *ask(connection, "/predict", bodies[number])))
        return answers

    with ThreadPoolExecutor(CLIENTS) as pool:
        results = pool.map(client, range(CLIENTS))
        time.sleep(SECONDS / 4)
        models[1].save(file)
        answers = [(number, json.loads(body), seconds) for result in results for number, body, seconds in result]
    makers = Counter(answer["model"] for _, answer, _ in answers)
    wrong = sum(answer["predictions"] != [expected[answer["model"]][number]] for number, answer, _ in answers)
    return (
        f"{len(answers) / SECONDS:,.0f} requests a second; {spread([seconds for *_, seconds in answers])}; "
        f"{makers[models[0].id]:,} answers from the old model and {makers['second']:,} from the new; {wrong} wrong"
    )


def batches(port: int, rows: list[dict]) -> str:
    body, waits = json.dumps({"rows": (rows * 10_000)[:10_000]}).encode(), []
    large, small = (HTTPConnection("127.0.0.1", port) for _ in range(2))
    with ThreadPoolExecutor(1) as pool:
        times = pool.submit(lambda: [ask(large, "/predict", body)[1] for _ in range(5)])
        while not times.done():
            waits.append(ask(small, "/health")[1])
            time.sleep(0.01)
    return f"{10_000 / statistics.median(times.result()):,.0f} rows a second; /health meanwhile: {spread(waits)}"


def measure(port: int, model: tp.Model, rows: list[dict], file: Path) -> None:
    connection, bodies = HTTPConnection("127.0.0.1", port), [json.dumps({"rows": [row]}).encode() for row in rows]
    print(f"| One row, one client | {spread([ask(connection, '/predict', body)[1] for body in bodies])} |")
    print(f"| Explaining one row | {spread([ask(connection, '/explain', body)[1] for body in bodies[:10]])} |")
    print(f"| 10,000 rows a request | {batches(port, rows)} |")
    print(f"| {CLIENTS} clients and a swap | {crowd(port, [model, changed(model)], rows, file)} |")


if __name__ == "__main__":
    model = tp.load(sys.argv[1])
    rows = json.loads(load_table(sys.argv[2]).head(1000).select(model.columns).write_json())
    with TemporaryDirectory() as folder:
        model.save(file := Path(folder, "model.tabpilot"))
        with scoring_server(file) as http:  # The clients here use http.client, which takes less of the machine.
            print("| Measure | Result |\n| --- | --- |")
            measure(http.base_url.port, model, rows, file)
