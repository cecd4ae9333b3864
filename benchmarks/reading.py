"""How long reading takes: a CSV with its schema inferred against `polars.read_csv`, and rows on their way to a model.

python benchmarks/reading.py [--megabytes 100 1000] [--repeats 2]
"""

import argparse
import tempfile
import timeit
from collections.abc import Callable
from datetime import datetime
from pathlib import Path

import numpy as np
import polars as pl

import tabpilot as tp
from tabpilot.data.example import loans
from tabpilot.data.infer import infer_schema
from tabpilot.data.sources import load_table

TARGET = 2.0


def best(work: Callable[[], object], repeats: int, number: int = 1) -> float:
    return min(timeit.repeat(work, number=number, repeat=repeats)) / number


def write_csv(path: Path, megabytes: int) -> int:
    """Loans, with a date, three labels and five numbers, and eleven more measurements. Gives the number of rows."""
    block, rng = loans(50_000), np.random.default_rng(0)
    block = block.with_columns(pl.Series(f"x{i}", rng.normal(size=len(block)).round(5)) for i in range(11))
    rows = 0
    with path.open("wb") as file:
        while file.tell() < megabytes * 1e6:
            block.with_columns(pl.col("loan_id") + rows).write_csv(file, include_header=not rows)
            rows += len(block)
    return rows


def time_file(path: Path, megabytes: int, repeats: int) -> None:
    rows = write_csv(path, megabytes)
    peer = best(lambda: pl.read_csv(path), repeats)
    read = best(lambda: tp.read(path), repeats)
    ours = best(lambda: infer_schema(load_table(path), {}, ()), repeats)
    print(
        f"{megabytes:,} MB, {rows:,} rows: polars {peer:.2f} s; tp.read {read:.2f} s ({read / peer:.2f}x); "
        f"with the schema {ours:.2f} s ({ours / peer:.2f}x; the target is {TARGET}x)"
    )


def time_rows() -> None:
    table = loans(10_000).drop("default")
    schema = infer_schema(table, {}, ())[0]
    row = table.row(0, named=True)
    for day in (datetime(2024, 3, 5, 10, 30), "2024-03-05", "2024-03-05T10:30:00+02:00", "5 Mar 2024"):
        dated = row | {"applied": day}
        print(f"One row with {day!r}: {1e6 * best(lambda one=dated: schema.encode_row(one), 5, 500):.1f} µs")
    frame = table.to_pandas()
    converting, encoding = best(lambda: load_table(frame), 20), best(lambda: schema.encode(table), 20)
    print(f"10,000 pandas rows: {1e3 * converting:.2f} ms to convert, {1e3 * encoding:.2f} ms to encode")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, nargs="*", default=[100, 1000])
    parser.add_argument("--repeats", type=int, default=2)
    options = parser.parse_args()
    time_rows()
    with tempfile.TemporaryDirectory() as folder:
        for size in options.megabytes:
            time_file(Path(folder, "table.csv"), size, options.repeats)
