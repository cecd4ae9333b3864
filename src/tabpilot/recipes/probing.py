"""Finding out, by experiment, what a transformer does not declare."""

import timeit
from dataclasses import replace

import numpy as np
import polars as pl

from tabpilot.recipes.adapters import fit_transformer
from tabpilot.recipes.cards import FORECAST, Card, Job
from tabpilot.recipes.contracts import Feature
from tabpilot.recipes.outputs import Features
from tabpilot.recipes.samples import KINDS, TRAINING, sample_table, sample_target

_FEATURES = [Feature(name, kind, (name,), TRAINING) for name, kind in KINDS.items()]  # type: ignore[arg-type]


def probed(card: Card) -> Card:
    """With its speed, and whether it reads the target: it does unless shuffling that changes nothing.

    A wrong guess cannot leak, because one that is thought not to read the target is never given the real one.
    """
    group = next(card.inputs.groups(_FEATURES), None)
    if card.kind != "transformer" or group is None or FORECAST in card.tasks:
        return card
    x = sample_table().head(TRAINING)[[feature.name for feature in group]]
    if card.fills_gaps is None:
        filling = replace(card, fills_gaps=True)
        card = filling if not _scores_gaps(card, x) and _scores_gaps(filling, x) else card
    try:
        outputs = [_outputs(card, x, task) for task in card.tasks]
        seconds = timeit.timeit(lambda: _fitted(card, x, card.tasks[0]), number=1)
    except Exception:
        return card  # It is cross-fitted to be safe, and the run or the checks will say what is wrong.
    blind = all(np.array_equal(one, other, equal_nan=True) and len(np.unique(one)) > 1 for one, other in outputs)
    reads_target = not blind if card.reads_target is None else card.reads_target
    return replace(card, reads_target=reads_target, row_seconds=seconds / len(x))


def _scores_gaps(card: Card, x: pl.DataFrame) -> bool:
    """Whether a row with a missing number scores alone. Some recipes take the mean of each batch to fill it."""
    gaps = [column.is_null().arg_true()[0] for column in x if column.dtype.is_float() and column.has_nulls()]
    try:
        if gaps:
            _fitted(card, x, card.tasks[0])(x[gaps[:1]])
    except Exception:
        return False
    return True


def _fitted(card: Card, x: pl.DataFrame, task: str, shift: int = 0) -> Features:
    y = np.roll(sample_target(task)[:TRAINING], shift)
    y, classes = (y, None) if task == "regression" else (y.astype(object), sorted(set(y.tolist())))
    return fit_transformer(card, x, Job(y, None, classes, x.columns))


def _outputs(card: Card, x: pl.DataFrame, task: str) -> tuple[np.ndarray, np.ndarray]:
    fitted = [_fitted(card, x, task, shift) for shift in range(2 if card.reads_target is None else 1)]
    return fitted[0](x.clone()), fitted[-1](x.clone())
