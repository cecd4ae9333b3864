"""What a series with no history is given: the level of the series that are most like it."""

import numpy as np

from tabpilot.scoring.forecast.features import level_periods
from tabpilot.scoring.forecast.layout import Layout
from tabpilot.scoring.forecast.panel import Panel, mean_present
from tabpilot.scoring.forecast.question import Question

_FEWEST_PEERS = 3


def recent_values(layout: Layout, panel: Panel, origin: int) -> np.ndarray:
    """Of every series, in the last periods up to `origin` in which any has a value."""
    seen = np.flatnonzero((~np.isnan(panel.y[:, : max(origin + 1, 0)])).any(axis=0))
    return panel.y[:, seen[-level_periods(layout) :]]


def typical(recent: np.ndarray) -> np.ndarray:
    """The middle of some series' means, and the range of nearly all their values."""
    return np.array([np.nanmedian(mean_present(recent, 1)), *np.nanquantile(recent, [0.01, 0.99])])


def newcomers(question: Question, fallback: np.ndarray) -> np.ndarray:
    """A forecast and its two bounds for each series of the question that has no history.

    Its peers share one of its keys or attributes, as the same product in other shops does. Of several such groups it
    takes the one whose sizes are most alike, and with none the `fallback`.
    """
    layout, panel, whole = question.layout, question.panel, question.whole or question.panel
    out, new = np.array(np.broadcast_to(fallback, (len(question.series), 3))), question.latest < 0
    categories = [place for place, column in enumerate(layout.static) if column.kind == "category"]
    for origin in np.unique(question.origins[new]):
        rows = np.flatnonzero(new & (question.origins == origin))
        recent = recent_values(layout, whole, origin + panel.first - whole.first)
        active = np.flatnonzero((~np.isnan(recent)).any(axis=1))
        if len(active) <= _FEWEST_PEERS:
            continue
        ranks = mean_present(recent[active], 1).argsort(kind="stable").argsort()
        spreads = np.full(len(rows), ranks.std(ddof=1))
        for place in categories:
            levels, theirs = panel.static[place, question.series[rows]], whole.static[place, active]
            for level in np.intersect1d(levels, theirs):
                if len(peers := np.flatnonzero(theirs == level)) >= _FEWEST_PEERS:
                    spread = ranks[peers].std(ddof=1)
                    closer = (levels == level) & (spread < spreads)
                    out[rows[closer]], spreads[closer] = typical(recent[active[peers]]), spread
    return out
