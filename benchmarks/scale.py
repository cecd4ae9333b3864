"""Train on made-up tables that are large in one way each, and print the time, the peak memory and the score."""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl
import psutil
from run import memory_in_use

import tabpilot as tp


def numbers(rng: np.random.Generator, rows: int, columns: int) -> tuple[pl.DataFrame, np.ndarray]:
    """Normal columns, and a noisy signal from the first five."""
    x = rng.standard_normal((columns, rows), np.float32)
    signal = x[0] + x[1] * x[2] + np.sin(2 * x[3]) + (x[4] > 1) + rng.standard_normal(rows, np.float32)
    return pl.DataFrame({f"x{i}": values for i, values in enumerate(x)}), signal


def long(rng: np.random.Generator) -> pl.DataFrame:
    table, signal = numbers(rng, 10_000_000, 45)
    codes = rng.integers(200, size=(5, len(table)), dtype=np.int16)
    levels = pl.Series([f"level {i}" for i in range(200)])
    kinds = {f"c{i}": levels.gather(column) for i, column in enumerate(codes)}
    return table.with_columns(**kinds, y=signal + rng.normal(size=200)[codes[0]] > 0)


def wide(rng: np.random.Generator) -> pl.DataFrame:
    table, signal = numbers(rng, 5_000, 10_000)
    return table.with_columns(y=signal > 0)


def classes(rng: np.random.Generator) -> pl.DataFrame:
    y = rng.integers(500, size=50_000)
    x = 1.5 * rng.normal(size=(500, 20))[y] + rng.normal(size=(len(y), 20))
    return pl.DataFrame(x, orient="row").with_columns(y="class " + pl.Series(y).cast(pl.String))


def levels(rng: np.random.Generator) -> pl.DataFrame:
    table, signal = numbers(rng, 4_000_000, 5)
    user = rng.integers(1_000_000, size=len(table))
    return table.with_columns(user="u" + pl.Series(user).cast(pl.String), y=signal + rng.normal(size=10**6)[user] > 0)


JOBS: dict[str, tuple[Callable[[np.random.Generator], pl.DataFrame], int]] = {
    "10-million-rows": (long, 300),
    "10000-columns": (wide, 40),
    "500-classes": (classes, 40),
    "million-levels": (levels, 60),
}


def measure(name: str, limit: float, folder: Path) -> None:
    JOBS[name][0](np.random.default_rng(0)).write_parquet(folder / "rows.parquet", compression="lz4")
    command = ["train", folder / "rows.parquet", "--target", "y", "--time-limit", limit, "--out", folder / "run"]
    started, peak = time.time(), 0
    process = psutil.Popen([sys.executable, "-m", "tabpilot", *map(str, command), "--quiet"], stdout=subprocess.DEVNULL)
    while process.poll() is None:
        peak = max(peak, memory_in_use(process))
        time.sleep(0.3)
    print(f"{name}: {time.time() - started:.0f} s of {limit:g}, {peak / 1e9:.1f} GB")
    experiment = tp.open_experiment(folder / "run")
    print(f"  {experiment.record['rows']:,} rows used; {experiment.score}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", default=list(JOBS), help=", ".join(JOBS))
    parser.add_argument("--limit", type=float, help="seconds, in place of each job's own")
    options = parser.parse_args()
    for job in options.jobs:
        with tempfile.TemporaryDirectory() as scratch:
            measure(job, options.limit or JOBS[job][1], Path(scratch))
