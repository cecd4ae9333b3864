"""How often the reported 95% interval holds the model's score on many fresh rows, over simulated tables."""

import argparse
import tempfile

import numpy as np
import polars as pl

import tabpilot as tp

SIZES = (200, 600, 2000, 7000)
TASKS = ("binary", "regression", "multiclass", "noise")


def simulate(task: str, rows: int, world: int, seed: int) -> pl.DataFrame:
    """`world` fixes the effects, and `seed` the rows."""
    fixed, rng = np.random.default_rng(world), np.random.default_rng([world, seed])
    x, level = rng.normal(size=(rows, 8)), rng.integers(15, size=rows)
    signal = x[:, :4] @ fixed.normal(0, 0.6, 4) + np.sin(2 * x[:, 4]) + 0.6 * x[:, 0] * x[:, 5]
    signal = (signal + fixed.normal(0, 0.5, 15)[level]) * (task != "noise") + rng.normal(0, fixed.uniform(0.7, 2), rows)
    y = signal if task == "regression" else np.digitize(signal, [-0.8, 0.8] if task == "multiclass" else [0.4])
    return pl.DataFrame(x, orient="row").with_columns(level=pl.Series(level).cast(pl.String) + "th", y=y)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=64)
    parser.add_argument("--first", type=int, default=0, help="the first table's seed")
    parser.add_argument("--accuracy", type=int, default=2)
    options = parser.parse_args()
    results = []
    for world in range(options.first, options.first + options.tables):
        task, rows = TASKS[world % 4], SIZES[world // 4 % 4]
        with tempfile.TemporaryDirectory() as folder:
            run = tp.train(simulate(task, rows, world, 0), "y", accuracy=options.accuracy, out=folder, quiet=True)
            score = run.score
            fresh = tp.evaluate(run.model, simulate(task, 20_000, world, 1)).metrics[score.metric]
        results.append((task, rows, score.low <= fresh <= score.high, score.value, fresh))
    table = pl.DataFrame(results, ["task", "rows", "covered", "reported", "fresh"], orient="row")
    print(table.group_by("task", maintain_order=True).agg(pl.col("covered", "reported", "fresh").mean()))
    print(table.group_by("rows", maintain_order=True).agg(pl.col("covered").mean()))
    print(f"Covered: {table['covered'].sum()} of {len(table)}")


if __name__ == "__main__":
    main()
