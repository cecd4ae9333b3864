"""Which columns could hold clusters. The others are noise, which would blur every distance."""

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.special import chdtri

from tabpilot.unsupervised.contract import Assignment
from tabpilot.unsupervised.nulls import round_contest
from tabpilot.unsupervised.peaks import has_valley
from tabpilot.unsupervised.space import Space
from tabpilot.unsupervised.view import View

_ROWS, _MOST_CONTESTS = 2000, 6


def telling_features(space: Space, assignment: Assignment) -> np.ndarray:
    """Features that depend on each other form a family. Marks the families that have several peaks, or clusters.

    If no family has, it marks those of more than one feature, and failing that, all.
    """
    rows, seed = assignment.learning[:_ROWS], assignment.settings.seed
    rng, x, codes, peaked = np.random.default_rng(seed), space.x[rows], [], np.zeros(len(space.features), bool)
    for place, feature in enumerate(space.features):
        its = x[:, space.owners == place]
        codes.append(_level_codes(its) if feature.kind == "category" else _range_codes(its))
        peaked[place] = feature.kind != "category" and has_valley(its[its[:, 1] == 0, 0], rng)
    families = connected_components(_links(codes), directed=False)[1]
    sizes, telling = np.bincount(families), np.bincount(families, peaked) > 0
    doubtful = [family for family in np.argsort(-sizes, kind="stable") if sizes[family] > 1 and not telling[family]]
    if doubtful and (telling.any() or len(doubtful) > 1):
        view = View.of(space, rows[:600], seed)
        for family in doubtful[:_MOST_CONTESTS]:
            part = view.part(np.flatnonzero(families == family))
            telling[family] = assignment.late or any(round_contest(part, count, 5, seed).won for count in (2, 3, 5))
    return (telling if telling.any() else sizes > 1 if doubtful else ~telling)[families]


def _level_codes(coordinates: np.ndarray) -> np.ndarray:
    marks = coordinates[:, :-1][:, :8]
    return marks @ np.arange(1, marks.shape[1] + 1)


def _range_codes(coordinates: np.ndarray) -> np.ndarray:
    """Five ranges, or more where a common value lies on an edge. A blank counts as the median."""
    edges = np.quantile(coordinates[:, 0], [0.1, 0.35, 0.65, 0.9])
    return np.searchsorted(edges, coordinates[:, 0]) + np.searchsorted(edges, coordinates[:, 0], "right")


def _links(codes: list[np.ndarray]) -> np.ndarray:
    """Which pairs are linked, beyond chance and more than slightly: by a trend, or by a chi-squared test."""
    rows, marks = len(codes[0]), [column[:, None] == np.unique(column) for column in codes]
    sizes, cells = np.array([mark.shape[1] for mark in marks]), np.hstack(marks).astype(np.float32)
    shares, starts = cells.mean(axis=0), np.cumsum(sizes) - sizes
    cells = (cells - shares) / np.sqrt(np.maximum(shares * rows**0.5, 2))  # Thin cells count for less.
    squares = np.add.reduceat(np.add.reduceat((cells.T @ cells) ** 2, starts), starts, axis=1)
    units = np.array([(column - column.mean()) / (column.std() or 1) for column in codes])
    tests = [(squares, np.maximum(np.outer(sizes - 1, sizes - 1), 1)), ((units @ units.T) ** 2 / rows, 1)]
    freedoms = np.arange(sizes.max() ** 2 + 1)
    needed = np.fmax(chdtri(freedoms, 0.001 / len(codes)), freedoms + 0.02 * rows)
    return np.logical_or.reduce([found > needed[free] for found, free in tests])
