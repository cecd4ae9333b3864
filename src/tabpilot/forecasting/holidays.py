"""Finding out whose public holidays the series keep."""

import numpy as np

from tabpilot.builtin.transformers.dates import COUNTRIES, Holidays
from tabpilot.data.dates import DAY
from tabpilot.recipes.contracts import Rows
from tabpilot.scoring.forecast.layout import Layout
from tabpilot.scoring.forecast.panel import Panel, mean_present, ratio
from tabpilot.scoring.steps import Step
from tabpilot.splits.folds import spaced
from tabpilot.tasks.regression import Regression

_FEWEST_DAYS, _EVIDENCE = 200, 4.0


def find_holidays(layout: Layout, panel: Panel, cut: int) -> tuple[str, Step] | None:
    """The country whose holidays stand out most from the same days of the weeks beside them, up to the place `cut`."""
    clock = layout.clock
    if not (clock.within_day or (clock.unit == "day" and clock.step == 1)):
        return None
    days = clock.wall(panel.first + np.arange(cut + 1)) // DAY
    if np.ptp(days) < _FEWEST_DAYS:
        return None
    y = panel.y[spaced(len(panel.y), 500), : cut + 1]
    common = mean_present(ratio(y - mean_present(y, 1)[:, None], mean_present(np.abs(np.diff(y)), 1)[:, None]))
    seen, span = ~np.isnan(common), np.ptp(days) + 1
    daily = ratio(
        np.bincount((days - days[0])[seen], common[seen], span), np.bincount((days - days[0])[seen], None, span)
    )
    unusual = daily[7:-7] - mean_present(np.array([daily[:-14], daily[14:]]))
    x = (days[0] + 7 + np.flatnonzero(~np.isnan(unusual)))[:, None].astype(np.float32)
    unusual = unusual[~np.isnan(unusual)]
    if len(x) < _FEWEST_DAYS / 2 or not unusual.std():
        return None

    def evidence(step: Step) -> float:
        on = unusual[step.apply(x)[:, 0] == 1]
        return abs(on.sum()) / unusual.std() / len(on) ** 0.5 if len(on) > 3 else 0.0

    rows = Rows(x, np.empty(0), np.ones(len(x)), (), Regression(layout.target.name))
    calendars = {country: Holidays(country).fit(rows) for country in COUNTRIES}
    best = max(calendars, key=lambda country: evidence(calendars[country]))
    return (best, calendars[best]) if evidence(calendars[best]) > _EVIDENCE else None
