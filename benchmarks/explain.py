"""The speed and error of Shapley values: python benchmarks/explain.py EXPERIMENT ROWS.

The reference is exact for up to 10 columns, and otherwise takes 32 times the default number of samples.
"""

import sys
import time
import warnings

import numpy as np

import tabpilot as tp
from tabpilot.explaining.overview import MOST_ROWS, explain_within
from tabpilot.explaining.shapley import SAMPLES
from tabpilot.explaining.subject import Subject


def seconds(call, *arguments, **keywords):
    started = time.perf_counter()
    call(*arguments, **keywords)
    return time.perf_counter() - started


def main(folder, path):
    model, rows = tp.load(folder), tp.read(path)
    names, few = [f"contrib_{name}" for name in model.columns], rows.head(10)
    exact = len(names) <= 10
    reference = tp.explain(model, few, exact=exact, samples=32 * SAMPLES)[names].to_numpy()
    found = tp.explain(model, few)[names].to_numpy()
    same_top = np.mean(abs(found).argmax(axis=1) == abs(reference).argmax(axis=1))
    print(f"{len(names)} columns; against {'exact values' if exact else 'more samples'}:", end=" ")
    print(f"error {abs(found - reference).sum() / abs(reference).sum():.1%}, same first reason {same_top:.0%}")

    one = min(seconds(tp.explain, model, rows.head(1)) for _ in range(5))
    each = seconds(tp.explain, model, rows.head(50)) / 50
    scoring = min(seconds(model.predict, rows.head(5000)) for _ in range(2)) / len(rows.head(5000))
    print(f"one row {1e3 * one:.1f} ms; in a batch {1e3 * each:.1f} ms a row, or {each / scoring:,.0f} predictions")
    subject = Subject(model)
    sample = subject.read(rows, MOST_ROWS)
    for limit in (None, 10, 120):
        print(f"the report's explanations, time_limit={limit}: {seconds(explain_within, subject, sample, limit):.2f} s")


if __name__ == "__main__":
    with warnings.catch_warnings(action="ignore"):
        main(*sys.argv[1:])
