"""ONNX Runtime against `predict`: python benchmarks/onnx_agreement.py MODEL ROWS [MODEL ROWS ...]

Each model scores its rows as they are, and again with a tenth of the values missing and a tenth of the categories
unseen. "Relative" is the bound that export holds, under which no value counts as less than a tenth of its column's
mean size. "Strict" has no such floor. The exit status is 1 if a relative difference passes 1e-4 or a label differs.
"""

import argparse
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

import tabpilot as tp
from tabpilot.data.sources import load_table
from tabpilot.export.onnx.agreement import Agreement, open_session, run_session
from tabpilot.findings import collecting


def spoiled(model: tp.Model, rows: pl.DataFrame) -> pl.DataFrame:
    rng, table = np.random.default_rng(0), model.schema.encode(rows).table
    for column in model.schema.columns:
        values, draws = table[column.name].clone(), rng.random(len(table))
        if column.kind == "category":
            values.scatter(np.flatnonzero(draws > 0.9), "never seen")
        table = table.with_columns(values.scatter(np.flatnonzero(draws < 0.1), None))
    return table


def measure(path: Path, source: Path, most: int | None) -> tuple[str, bool]:
    model, rows = tp.load(path), load_table(source)[:most]
    with TemporaryDirectory() as folder:
        tp.export_onnx(model, file := Path(folder, "model.onnx"))
        session, size = open_session(file), file.stat().st_size
    agreements, strict, start = [], 0.0, time.perf_counter()
    answers = [(table, run_session(session, model, table)) for table in (rows, spoiled(model, rows))]
    speed = 2 * len(rows) / (time.perf_counter() - start)
    for table, theirs in answers:
        with collecting():
            ours = model.predict(table)
        agreements.append(Agreement.of(ours, theirs))
        for series in ours.select(pl.selectors.float()):
            gaps = np.abs(theirs[series.name] - series.to_numpy())
            strict = max(strict, (gaps / np.maximum(series.abs().to_numpy(), 1e-300)).max())
    differences, labels = [one.difference for one in agreements], sum(one.other_labels for one in agreements)
    figures = " | ".join(f"{value:.0e}" for value in (*differences, strict))
    line = f"| {path.name} | {len(rows):,} | {figures} | {labels} | {size / 1e6:.1f} MB | {speed:,.0f} |"
    return line, max(differences) <= 1e-4 and not labels


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", metavar="MODEL ROWS", nargs="+", type=Path)
    parser.add_argument("--rows", type=int, help="take only the first so many")
    options, passed = parser.parse_args(), True
    print("| Model | Rows | Relative | With blanks and unseen | Strict | Labels that differ | File | Rows per second |")
    print("| --- " * 8 + "|")
    for path, source in zip(options.paths[::2], options.paths[1::2], strict=True):
        line, agrees = measure(path, source, options.rows)
        print(line, flush=True)
        passed &= agrees
    sys.exit(not passed)
