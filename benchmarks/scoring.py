"""Scoring through each interface: a pandas batch, one row, the file, start-up and streaming.

    python benchmarks/scoring.py SUITE MODELS

MODELS holds SET.tabpilot for each tabular set of the suite. One that is absent is trained first, for 30 s.
"""

import argparse
import json
import subprocess
import sys
import time
import timeit
import warnings
from pathlib import Path
from statistics import geometric_mean, median
from tempfile import TemporaryDirectory

import pandas as pd
from processes import command

import tabpilot as tp

LIGHT = {"accuracy": 1, "models": ["lightgbm"], "transformers": [], "max_latency_ms": 0.18}


def trained(path: Path, suite: Path, spec: dict, **settings: object) -> Path:
    if not path.exists():
        with TemporaryDirectory() as folder:
            given = {name: spec[name] for name in ("target", "task", "metric")} | settings
            tp.train(suite / spec["name"] / "train.parquet", out=folder, quiet=True, **given).model.save(path)
    return path


def speeds(path: Path, rows: pd.DataFrame) -> tuple[float, float, float]:
    """Rows per second at best of three, the median milliseconds for one of 200 different rows, and megabytes."""
    model, records = tp.load(path), iter(rows.sample(200, replace=True, random_state=0).to_dict("records"))
    batch = min(timeit.repeat(lambda: model.predict(rows), number=1, repeat=3))
    one = median(timeit.repeat(lambda: model.predict_row(next(records)), number=1, repeat=200))
    return len(rows) / batch, one * 1e3, path.stat().st_size / 1e6


def run(*arguments: object) -> float:
    """The seconds that a new Python process takes."""
    started = time.perf_counter()
    subprocess.run([sys.executable, "-W", "ignore", *map(str, arguments)], stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - started


def start_up(path: Path, rows: pd.DataFrame) -> None:
    row = rows.head(1).to_json(orient="records")[1:-1]
    script = "import json, sys, tabpilot as tp; tp.load(sys.argv[1]).predict_row(json.loads(sys.argv[2]))"
    imports = min(run("-c", "import numpy, polars, numba") for _ in range(3))
    ours = min(run("-c", script, path, row) for _ in range(3))
    helps = min(run("-m", "tabpilot", "--help") for _ in range(3))
    print(f"Start-up: {ours:.2f} s, {ours / imports:.1f}x the imports' {imports:.2f} s. --help: {helps:.2f} s.")


def streaming(path: Path, rows: pd.DataFrame, sizes: list[int]) -> None:
    with TemporaryDirectory() as folder:
        source = Path(folder, "rows.csv")
        header, _, body = rows.to_csv(index=False).partition("\n")
        for copies in (-(-size // len(rows)) for size in sizes):
            with source.open("w") as file:
                file.writelines([header, "\n", *[body] * copies])
            started, peak = time.perf_counter(), command("predict", path, source) / 1e6
            seconds = time.perf_counter() - started
            size = f"{copies * len(rows):,} rows ({source.stat().st_size / 1e6:,.0f} MB of CSV)"
            print(f"Streaming {size}: {seconds:.1f} s, {peak:,.0f} MB at the peak.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", type=Path)
    parser.add_argument("models", type=Path)
    parser.add_argument("--example", default="adult", help="the set for the light model, start-up and streaming")
    parser.add_argument("--stream", type=int, nargs="*", default=[500_000, 5_000_000], help="numbers of rows")
    given = parser.parse_args()
    warnings.simplefilter("ignore", tp.TabpilotWarning)
    specs = {
        one["name"]: one for one in json.loads((given.suite / "suite.json").read_text()) if one["kind"] == "tabular"
    }

    def rows(name: str) -> pd.DataFrame:
        return pd.read_parquet(given.suite / name / "test.parquet").drop(columns=specs[name]["target"])

    def show(label: str, figures: tuple[float, ...]) -> None:
        print("| {} | {:,.0f} | {:.3f} | {:.2f} |".format(label, *figures))

    paths = {n: trained(given.models / f"{n}.tabpilot", given.suite, spec, time_limit=30) for n, spec in specs.items()}
    light = trained(given.models / f"{given.example}.light.tabpilot", given.suite, specs[given.example], **LIGHT)
    print("| Model | Rows per second | One row (ms) | Saved size (MB) |\n| --- | --- | --- | --- |")
    measured = {name: speeds(path, rows(name)) for name, path in paths.items()}
    for name, figures in measured.items():
        show(name, figures)
    show("Geometric mean", tuple(map(geometric_mean, zip(*measured.values(), strict=True))))
    show(f"{given.example}, light", speeds(light, rows(given.example)))
    start_up(paths[given.example], rows(given.example))
    streaming(light, rows(given.example), given.stream)


if __name__ == "__main__":
    main()
