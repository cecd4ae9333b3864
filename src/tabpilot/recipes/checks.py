"""The promises that every transformer and learner keeps, built in or not."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from tabpilot.archive import read_archive, write_archive
from tabpilot.errors import TabpilotError
from tabpilot.recipes.contracts import Control, Learner, Rows, Transformer
from tabpilot.scoring.steps import Block, Step
from tabpilot.splits.scheme import InnerFolds


class Broken(TabpilotError):
    """A recipe ran, but broke a promise."""


def check_transformer(recipe: Transformer, training: Rows, new: Rows) -> Block:
    """Gives the features of the `new` rows."""
    _require(recipe.cross_fitted or not recipe.reads_target, "It reads the target, so it must be cross-fitted.")
    before = _snapshot(training)
    step = recipe.fit(training)
    _require(before == _snapshot(training), "Fitting changed its input.")
    output = _check_step(step, new)
    names = recipe.names(training, output.shape[1])
    _require(len(set(names)) == output.shape[1], f"It has {output.shape[1]} outputs and {len(set(names))} names.")
    if recipe.cross_fitted:
        crossed = recipe.cross_fit(training, InnerFolds(np.arange(len(training)) % 2))
        _require(crossed.shape == (len(training), output.shape[1]), "Its number of outputs depends on the fold.")
    return output


def check_learner(recipe: Learner, training: Rows, new: Rows) -> Block:
    before = _snapshot(training)
    step = recipe.fit(training, Control(seed=0, iterations=10 if recipe.stops_early else None)).step
    _require(before == _snapshot(training), "Fitting changed its input.")
    output, task = _check_step(step, new), training.task
    _require(output.shape[1] == task.width, f"It gives {output.shape[1]} values for a row, not {task.width}.")
    _require(bool(np.isfinite(output).all()), "Some of its predictions are missing or infinite.")
    if task.link != "identity":
        total = output.sum(axis=1) if task.width > 1 else 1
        _require(output.min() >= 0 and output.max() <= 1.001 and np.allclose(total, 1, atol=1e-3), "Bad probabilities.")
    return output


def _check_step(step: Step, new: Rows) -> Block:
    before = _snapshot(new)
    batch = step.apply(new.x)
    _require(before == _snapshot(new), "Scoring changed its input.")
    _require(batch.ndim == 2 and len(batch) == len(new), f"It gives shape {batch.shape} for {len(new)} rows.")
    _require(_close(step.apply(new.x), batch, batch), "The same rows scored differently the second time.")
    for row in _telling_rows(new):
        alone = step.apply(new.take(np.array([row])).x)
        _require(
            _close(alone, batch[row : row + 1], batch),
            f"Row {row + 1} gives {alone[0, :3]} alone and {batch[row, :3]} in a batch. A row's result must not "
            "depend on the rows beside it: learn what is needed when fitting.",
        )
    with tempfile.TemporaryDirectory() as folder:
        write_archive(Path(folder, "step"), step, compress=False)
        loaded = read_archive(Path(folder, "step"), Step, trust=True)
    _require(_close(loaded.apply(new.x), batch, batch), "It scores differently once saved and loaded.")
    return batch


def _telling_rows(rows: Rows) -> list[int]:
    """The first and last rows and, for some columns, one with a gap and one with the largest (or an unseen) value."""
    table = rows.x if isinstance(rows.x, pl.DataFrame) else pl.from_numpy(rows.x, orient="row").fill_nan(None)
    columns = table.get_columns()[:: table.width // 6 + 1]
    found = [row for column in columns for row in (column.is_null().arg_max(), column.arg_max())]
    return sorted({0, len(rows) - 1, *filter(None, found)})


def _close(one: Block, other: Block, batch: Block) -> bool:
    scale = np.nan_to_num(np.abs(batch)).mean(axis=0)
    return one.shape == other.shape and np.allclose(one, other, rtol=1e-4, atol=1e-4 * scale + 1e-9, equal_nan=True)


def _snapshot(rows: Rows) -> list[Any]:
    x = rows.x.hash_rows().to_numpy() if isinstance(rows.x, pl.DataFrame) else rows.x
    return [x.tobytes(), rows.x.shape, rows.y.tobytes(), rows.weight.tobytes()]


def _require(kept: bool, message: str) -> None:
    if not kept:
        raise Broken(message)
