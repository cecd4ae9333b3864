"""Which methods a forecast will try in the time that it has, and that in words."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from tabpilot.data.dates import DAY
from tabpilot.errors import counted
from tabpilot.experiment.plan import counted_work, describe_time
from tabpilot.experiment.recipes import leash_for
from tabpilot.forecasting.holidays import find_holidays
from tabpilot.forecasting.hosted import recipe_methods
from tabpilot.forecasting.methods import Fixed, Method, Problem
from tabpilot.forecasting.periods import describe_period
from tabpilot.forecasting.portfolio import Portfolio
from tabpilot.forecasting.pretrained import CHRONOS, Pretrained
from tabpilot.scoring.forecast.features import Features

if TYPE_CHECKING:
    from tabpilot.forecasting.job import Job

_START_UP = 2.0
"""The seconds of a time limit that go on imports and reading."""


@dataclass(frozen=True)
class Plan:
    """Each method is fitted `refits` times in the search, which must end within `allowed` seconds of the call."""

    problem: Problem
    baseline: Method
    methods: list[Method]
    refits: int
    allowed: float
    expected_seconds: float
    lines: list[str]

    @classmethod
    def of(cls, job: "Job", workers: int) -> Self:
        settings, layout, panel, backtest = job.settings, job.series.layout, job.series.panel, job.judge.backtest
        problem, allowed = Problem(layout, panel, job.judge.metric), _allowed_seconds(job)
        work = min(counted_work(settings, 50 * panel.y.size), max(0.5, allowed - _START_UP) * workers * 0.75)
        refits = min(backtest.searched, 1 if work < 6 else 2 if work < 30 else 3 if work < 100 else 5)
        country, holidays = find_holidays(layout, panel, backtest.origins[backtest.searched]) or (None, None)
        yearly = (
            layout.clock.unit != "number"
            and np.ptp(layout.clock.wall(panel.first + np.array([0, panel.end]))) > 600 * DAY
        )
        features = Features(yearly=bool(yearly), holidays=holidays)
        portfolio = Portfolio(problem, features, work / (refits + 2), floored=job.judge.task.floor is not None)
        baseline, *methods = portfolio.methods(job.models)
        cards = [card for card in job.added.cards if card.name in job.models]
        asked = list(recipe_methods(cards, portfolio, leash_for(settings)))
        asked += [Pretrained("Chronos-Bolt", CHRONOS, job.pretrained)] if job.pretrained else []
        # What the user added comes after the methods that take no time, and before the rest.
        methods = sorted([*asked, *methods], key=lambda method: not isinstance(method, Fixed))
        seconds = min(settings.time_limit or math.inf, _START_UP + work / workers)
        lines = _describe(job, [baseline, *methods], country, seconds, workers)
        return cls(problem, baseline, methods, refits, allowed, seconds, lines)


def _allowed_seconds(job: "Job") -> float:
    """The time limit, less what the blend, the file and the report need."""
    limit = job.settings.time_limit
    if limit is None:
        return math.inf
    saving = 1.5e-6 * job.series.panel.y.size + 3e-8 * (job.pretrained.stat().st_size if job.pretrained else 0)
    return limit - min(0.4 * limit, 0.7 + 0.01 * limit + saving)


def _describe(job: "Job", methods: list[Method], country: str | None, seconds: float, workers: int) -> list[str]:
    layout, panel, task = job.series.layout, job.series.panel, job.judge.task
    roles = {"known ahead": layout.known, "attributes": layout.static[len(layout.keys) :], "past only": layout.past}
    columns = [f"{role}: {', '.join(column.name for column in its)}" for role, its in roles.items() if its]
    ahead = f"{counted(layout.horizon, 'period')} ahead" + f" after a gap of {layout.gap:,}" * bool(layout.gap)
    return [
        f"Task: {task.describe()}, {ahead}, "
        f"{'which may cross' if task.floor is None else 'never below'} zero; metric {job.judge.metric.name}",
        f"Data: {len(panel.names):,} series over {panel.end + 1:,} periods, up to "
        f"{layout.clock.spell(panel.first + panel.end)}; {'; '.join(columns) or 'no other columns'}",
        f"Period: {describe_period(layout.clock)}; seasons: {', '.join(map(str, layout.seasons)) or 'none'}"
        + (f"; holidays: {country}" if country else ""),
        f"Validation: {job.judge.backtest.describe()}",
        f"Models: {', '.join(dict.fromkeys(method.name for method in methods))}",
        describe_time(seconds, job.settings, workers),
    ]
