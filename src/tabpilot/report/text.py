"""The report's section on text: the words that move the prediction, and the most confident mistakes."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import polars as pl

from tabpilot.analysis.mistakes import costliest_rows
from tabpilot.analysis.scored import Scored
from tabpilot.builtin.text.vocabulary import LEAST_ROWS
from tabpilot.experiment.study import Study
from tabpilot.scoring.model import Model
from tabpilot.scoring.sketches import some_rows
from tabpilot.scoring.steps.text import Tokeniser
from tabpilot.scoring.steps.text.readings import texts_of
from tabpilot.tasks.base import Task, invert_link

_SHOWN_WORDS, _TRIED_WORDS, _SHOWN_CHARACTERS = 10, 300, 300
_MOST_TARGETS, _MOST_COLUMNS, _SAMPLE_WORDS, _OTHER_ROWS = 12, 3, 100_000, 4
_LEAST_Z = 2.5
"""A word is shown only if its rows' targets stand this many standard errors from the mean."""


@dataclass(frozen=True)
class TextSection:
    """For one target: by text column, the words that push toward each outcome; and rows with their text."""

    target: str
    words: dict[str, pl.DataFrame]
    mistakes: pl.DataFrame


def text_sections(model: Model, study: Study, audited: list[Scored]) -> list[TextSection]:
    data = study.data
    texts = [f for f in study.problems[0].features if f.words and f.name in model.graph.table_needs][:_MOST_COLUMNS]
    if not texts:
        return []
    words = {}
    for text in texts:
        rows = some_rows(data.training, int(_SAMPLE_WORDS / text.words) + 50)
        ideals = [t.task.ideal(t.task.learnable(t.y[rows])) for t in data.targets[:_MOST_TARGETS]]
        words[text.name] = pushing_words(model, data.parsed[rows], text.name, ideals)
    inputs = data.parsed[list(words)][study.scheme.audit]
    places = data.positions[study.scheme.audit]
    return [
        TextSection(head.task.target, {name: words[name][i] for name in words}, _mistakes(scored, inputs, places))
        for i, (head, scored) in enumerate(zip(model.heads[:_MOST_TARGETS], audited, strict=False))
    ]


def pushing_words(model: Model, rows: pl.DataFrame, column: str, ideals: list[np.ndarray]) -> list[pl.DataFrame]:
    """A table for each target. The targets nominate words, and the model's answer to each word alone ranks them."""
    places = defaultdict(list)
    for place, text in enumerate(texts_of(rows[column])):
        for word in dict.fromkeys(Tokeniser().words(text)):
            places[word].append(place)
    common = [word for word, found in places.items() if len(found) >= LEAST_ROWS]
    if not common:
        return [pl.DataFrame() for _ in ideals]
    centred = np.hstack([_both_ways((ideal - ideal.mean(axis=0)) / (ideal.std(axis=0) + 1e-9)) for ideal in ideals])
    strength = np.array([centred[places[word]].sum(axis=0) / len(places[word]) ** 0.5 for word in common])
    nominees = np.argsort(-strength, axis=0)[: np.clip(_TRIED_WORDS // centred.shape[1], 5, 2 * _SHOWN_WORDS)]
    tried = np.unique(nominees)

    margins = _margins_alone(model, rows, column, [common[i] for i in tried])
    tables, ranked = [], iter(zip(nominees.T, strength.T, strict=True))
    for head, its in zip(model.heads[: len(ideals)], margins, strict=False):
        lines = []
        for outcome, pushes in zip(_outcomes(head.task), _both_ways(its - np.median(its, axis=0)).T, strict=True):
            named, z = next(ranked)
            push = {common[i]: pushes[np.searchsorted(tried, i)] for i in named if z[i] > _LEAST_Z}
            best = sorted((word for word in push if push[word] > 0), key=push.__getitem__, reverse=True)
            lines.append((outcome, " · ".join(best[:_SHOWN_WORDS])))
        tables.append(pl.DataFrame(lines, schema=["toward", "words"], orient="row"))
    return tables


def _margins_alone(model: Model, rows: pl.DataFrame, column: str, words: list[str]) -> list[np.ndarray]:
    """Each head's margins for each word as the whole text, averaged over a few rows' other columns."""
    others = rows[model.columns][some_rows(len(rows), _OTHER_ROWS if len(model.columns) > 1 else 1)]
    blanks = [pl.lit(None, pl.String).alias(one.name) for one in model.schema.columns if one.kind == "text"]
    table = others[np.tile(np.arange(len(others)), len(words))].with_columns(blanks)
    predictions = model.score_table(table.with_columns(pl.Series(column, np.repeat(words, len(others)))))[0]
    margins = [invert_link(head.task.link, p) for head, p in zip(model.heads, predictions, strict=True)]
    return [margin.reshape(len(words), len(others), -1).mean(axis=1) for margin in margins]


def _both_ways(values: np.ndarray) -> np.ndarray:
    return np.hstack([-values, values]) if values.shape[1] == 1 else values


def _outcomes(task: Task) -> list[str]:
    return [str(label) for label in getattr(task, "classes", ("lower", "higher"))]


def _mistakes(scored: Scored, inputs: pl.DataFrame, places: np.ndarray) -> pl.DataFrame:
    worst = costliest_rows(scored).filter(pl.col("actual") != pl.col("predicted")).drop("loss", "share")
    rows = worst["row"].to_numpy()
    shown = [
        text.str.slice(0, _SHOWN_CHARACTERS).alias(text.name + "_" * (text.name in worst)) for text in inputs[rows]
    ]
    return worst.with_columns(row=places[rows] + 1).hstack(shown)
