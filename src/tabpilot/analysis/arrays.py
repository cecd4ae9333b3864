"""Making sense of bare actual values and predictions, from any model."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from tabpilot.analysis.scored import Kind, Scored
from tabpilot.data.frames import is_pandas
from tabpilot.data.levels import level_codes, loose_spelling
from tabpilot.data.numbers import as_number
from tabpilot.data.sources import load_table
from tabpilot.data.text import as_text
from tabpilot.data.values import natural_type
from tabpilot.errors import TabpilotError, listed, unknown
from tabpilot.findings import Finding
from tabpilot.tasks.infer import MOST_CLASSES, positive_by_name

MOST_UNSEEN = 30
_TASKS = ("binary", "multiclass", "regression")
_PAIRS = (("0", "1"), ("no", "yes"))


def as_columns(values: Any, name: str) -> list[pl.Series]:
    """A list, array, series or table as columns. Those with no name of their own are called after `name`."""
    if isinstance(values, pl.Series):
        return [values.alias(values.name or name)]
    if hasattr(values, "to_frame"):
        values = values.to_frame(name if values.name is None else values.name)
    if isinstance(values, pl.DataFrame) or is_pandas(values):
        return load_table(values).get_columns()
    array = np.asarray(values, object if isinstance(values, list | tuple) else None)
    if array.ndim not in (1, 2):
        raise TabpilotError(f"{name} must be a column or a table of values, not {type(values).__name__}.")
    if array.ndim == 2:
        return [
            as_columns(column, f"{name}{k + 1}" if len(array.T) > 1 else name)[0] for k, column in enumerate(array.T)
        ]
    if array.dtype != object:
        return [pl.Series(name, array)]
    return [pl.Series(name, [None if value != value else value for value in array], strict=False)]


def code_classes(actual: pl.Series, classes: Sequence[str]) -> tuple[np.ndarray, list[str]]:
    """Each row's class, or -1 for a blank; and the classes not among `classes`, which are coded after them."""
    if actual.dtype.is_integer() and not actual.has_nulls() and tuple(classes) == _PAIRS[0]:
        values = actual.to_numpy()
        if values.min() >= 0 and values.max() <= 1:
            return values.astype(np.intp, copy=False), []
    actual = actual.cast(pl.String) if actual.dtype in (pl.Categorical, pl.Enum, pl.Null) else actual
    distinct = actual.drop_nulls().unique().sort()
    codes = level_codes(distinct, classes).fill_null(-1).to_numpy().copy()
    strange = codes == len(classes)
    unseen = as_text(distinct.filter(strange)).to_list()
    codes[strange] += np.minimum(np.arange(len(unseen)), MOST_UNSEEN)
    if len(unseen) > MOST_UNSEEN:
        unseen[MOST_UNSEEN:] = [f"({len(unseen) - MOST_UNSEEN:,} others)"]
    if distinct.is_empty():
        return np.full(len(actual), -1), []
    return actual.replace_strict(distinct, codes, default=-1, return_dtype=pl.Int64).to_numpy(), unseen


def pair_up(
    actual: pl.Series,
    predicted: list[pl.Series],
    findings: list[Finding],
    *,
    task: str | None = None,
    classes: Sequence[Any] | None = None,
    positive_class: Any = None,
    kind: Kind | None = None,
) -> tuple[Scored, list[str]]:
    """Work out the task and what the predictions hold. Also gives the actual classes that they do not cover."""
    if task not in (None, *_TASKS):
        raise unknown("task", task, _TASKS)
    if len(actual) != len(predicted[0]) or not len(actual):
        raise TabpilotError(f"There are {len(actual):,} actual values and {len(predicted[0]):,} predictions.")
    predicted = [natural_type(column) for column in predicted]
    rows = Scored(actual.name, np.empty(0), np.empty(0), np.ones(len(actual)), np.arange(len(actual)), "values")
    if task is None and classes is None and positive_class is None and len(predicted) == 1:
        task = _infer_task(actual, predicted[0], findings)
    if task == "regression":
        if len(predicted) > 1:
            raise TabpilotError(f"Regression takes one column of predictions, not {len(predicted)}.")
        return replace(rows, y=as_number(actual).to_numpy(), p=_numbers(predicted)), []

    names = _infer_classes(actual, predicted) if classes is None else _spellings(pl.Series(list(classes), strict=False))
    if len(set(names)) < max(2, len(names)):
        raise TabpilotError(f"At least two different classes are needed, not {listed(names)}. Name them with classes.")
    kind = kind or _infer_kind(predicted, names)
    p = _block(predicted, names, kind)
    if len(names) == 2:
        guessing = classes is None and positive_class is None and len(predicted) == 1
        if kind == "probabilities" and len(predicted) == 1 and (named := _named_class(actual, predicted[0])) in names:
            p = np.hstack([p, 1 - p] if named == names[0] else [1 - p, p])
        if _positive_index(actual, names, positive_class, guessing, findings) == 0:
            names, p = names[::-1], 1 - p if kind == "labels" else p[:, ::-1]
        p = p[:, -1:]
    elif task == "binary" or positive_class is not None:
        raise TabpilotError(f"A binary task needs two classes, but there are {listed(names)}.")
    y, unseen = code_classes(actual, names)
    return replace(rows, y=y, p=p, kind=kind, classes=names, threshold=0.0 if kind == "scores" else 0.5), unseen


def _spellings(values: pl.Series) -> tuple[str, ...]:
    return tuple(as_text(values).drop_nulls())


def _distinct(series: pl.Series) -> pl.Series:
    values = natural_type(series.unique()).drop_nulls()
    return (values.drop_nans() if values.dtype.is_float() else values).unique().sort()


def _is_number(series: pl.Series) -> bool:
    return series.dtype.is_numeric() or series.dtype == pl.Boolean


def _infer_task(actual: pl.Series, predicted: pl.Series, findings: list[Finding]) -> str | None:
    """Regression, or None for some kind of classification."""
    head = actual.head(1000)
    plain = not as_text(head).str.contains(",").any()  # What a comma means may show only in later rows.
    if plain and _is_number(predicted) and len(first := _distinct(head)) > 20 and first.dtype.is_numeric():
        return "regression"
    values = _distinct(actual)
    if not (values.dtype.is_numeric() and _is_number(predicted)) or set(values.head(3)) <= {0, 1}:
        return None
    guesses = as_number(predicted)
    if len(values) == 2 and guesses.is_between(0, 1).all():
        return None
    if not 2 <= len(values) <= 20 or not guesses.is_in(as_number(values).implode()).all():
        return "regression"
    message = f"The few numbers in {actual.name!r} are taken as classes. If they are amounts, set task to regression."
    findings.append(Finding("assumed", (actual.name,), message, "note"))
    return None


def _infer_classes(actual: pl.Series, predicted: list[pl.Series]) -> tuple[str, ...]:
    names = _spellings(_distinct(actual))
    if len(names) > MOST_CLASSES:
        raise TabpilotError(f"{actual.name!r} has {len(names):,} different values, too many to be classes.")
    if len(predicted) > 1:
        return _classes_of_columns(names, [_named_class(actual, column) or column.name for column in predicted])
    if not _is_number(predicted[0]) or len(names) > 2:
        guessed = _distinct(predicted[0])
        if not guessed.dtype.is_float() or (guessed == guessed.round()).all():
            names += _spellings(guessed.filter(level_codes(guessed, names) == len(names)))
    for pair in _PAIRS if len(names) == 1 else ():
        if loose_spelling(names[0]) in pair:
            return tuple(names[0] if name == loose_spelling(names[0]) else name for name in pair)
    return names


def _named_class(actual: pl.Series, predicted: pl.Series) -> str | None:
    """`predict` names a class's column TARGET.CLASS, and carries the actual values along as input.TARGET."""
    prefixes = (f"{actual.name}.", f"{actual.name.removeprefix('input.')}.")
    return next((predicted.name.removeprefix(one) for one in prefixes if predicted.name.startswith(one)), None)


def _classes_of_columns(names: tuple[str, ...], headers: list[str]) -> tuple[str, ...]:
    """By the columns' names, whole or less a start such as "p_"; by their numbers; or else in sorted order."""
    candidates = [[re.sub(start, "", header) for header in headers] for start in ("^", r"^.*?[\s._]", r"^.*[\s._]")]
    candidates += [[str(k) for k in range(len(headers))]] if len(names) != len(headers) else []
    fitting = (one for one in candidates if (level_codes(pl.Series(names), one) < len(one)).all())
    return tuple(next(fitting, names))


def _infer_kind(predicted: list[pl.Series], names: tuple[str, ...]) -> Kind:
    if len(predicted) > 1:
        return "probabilities"
    column = predicted[0]
    if not _is_number(column):
        return "labels"
    shares = len(names) == 2 and as_number(column).is_between(0, 1).all()
    if not (shares and column.dtype.is_float()) and (level_codes(column.head(1000), names) < len(names)).all():
        return "labels"
    if shares:
        return "probabilities"
    if len(names) > 2:
        raise TabpilotError(
            f"There are {len(names)} classes ({listed(names)}) but one column of predictions, which are not labels. "
            "Give a column of probabilities for each class, or name the two classes with classes."
        )
    return "scores"


def _block(predicted: list[pl.Series], names: tuple[str, ...], kind: Kind) -> np.ndarray:
    if kind == "labels":
        codes, _ = code_classes(predicted[0], names)
        _refuse_rows((codes < 0) | (codes >= len(names)), f"are blank or not among the classes {listed(names)}")
        return (codes[:, None] == np.arange(len(names) == 2, len(names))).astype(float)
    p = _numbers(predicted)
    if len(predicted) > 1 and kind == "probabilities":
        if len(predicted) != len(names):
            raise TabpilotError(
                f"There are {len(predicted)} columns of probabilities but {len(names)} classes ({listed(names)}). "
                "Name each column's class, in order, with classes."
            )
        slack = 0.01 + 0.0005 * len(names)
        _refuse_rows((abs(p.sum(axis=1) - 1) > slack) | (p.min(axis=1) < 0), "are not probabilities that add up to 1")
    return p


def _numbers(predicted: list[pl.Series]) -> np.ndarray:
    columns = [as_number(column).to_numpy() for column in predicted]
    p = columns[0][:, None] if len(columns) == 1 else np.array(columns).T
    _refuse_rows(~np.isfinite(p).all(axis=1), "are blank, infinite or not numbers")
    return p


def _refuse_rows(bad: np.ndarray, fault: str) -> None:
    if bad.any():
        raise TabpilotError(
            f"The predictions of {bad.sum():,} of {len(bad):,} rows {fault} (first: row {bad.argmax() + 1}). "
            "Mend them, or leave those rows out."
        )


def _positive_index(
    actual: pl.Series, names: tuple[str, ...], chosen: Any, guess: bool, findings: list[Finding]
) -> int:
    """The second class, unless one is `chosen` or must be guessed: 1, True or "yes", or else the rarer."""
    if chosen is None and not guess:
        return 1
    if (index := positive_by_name(names, chosen)) is None:
        if chosen is not None:
            raise TabpilotError(f"positive_class is {chosen!r}, but the classes are {listed(names)}.")
        y, _ = code_classes(actual, names)
        index = int((y == 1).sum() <= (y == 0).sum())
        which = f"The rarer class, {names[index]!r},"
    elif guess and (as_number(pl.Series(names)) > 1).any():  # Of 1 and 2, other libraries give the chance of 2.
        which = f"The class {names[index]!r}"
    else:
        return index
    message = f"{which} is taken as positive. If that is wrong, set positive_class."
    findings.append(Finding("assumed", (actual.name,), message))
    return index
