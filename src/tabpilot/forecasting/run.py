"""Trying a forecast's methods, and keeping a valid model on disk meanwhile."""

import math
import shutil
import time
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from tabpilot.data.dates import DAY
from tabpilot.experiment import folder as files
from tabpilot.experiment.outcome import scores
from tabpilot.experiment.plan import counted_work
from tabpilot.experiment.recipes import leash_for
from tabpilot.experiment.run import Progress
from tabpilot.files import replacing
from tabpilot.forecasting.holidays import find_holidays
from tabpilot.forecasting.hosted import recipe_methods
from tabpilot.forecasting.methods import Fixed, Method, Problem
from tabpilot.forecasting.outcome import Outcome
from tabpilot.forecasting.periods import describe_period
from tabpilot.forecasting.portfolio import Portfolio
from tabpilot.forecasting.pretrained import CHRONOS, Pretrained
from tabpilot.forecasting.trials import Attempt
from tabpilot.recipes.contracts import Control
from tabpilot.report.forecast import finish_forecast
from tabpilot.scoring.forecast.features import Features
from tabpilot.scoring.model import MODEL_FILE
from tabpilot.scoring.steps import Mean
from tabpilot.search.journal import Journal
from tabpilot.search.pool import Pool

if TYPE_CHECKING:
    from tabpilot.forecasting.job import Job

_START_UP = 2.0
"""The seconds of a time limit that go on imports and reading."""


class Run:
    """`record` is what experiment.json holds. `started` is the Unix time at which the user's call began."""

    def __init__(self, job: "Job", folder: Path, record: dict[str, Any], started: float, progress: Progress) -> None:
        self.job, self.folder, self.record, self.started, self.progress = job, folder, record, started, progress
        self.settings, self.judge = job.settings, job.judge
        self.problem = Problem(job.series.layout, job.series.panel, job.judge.metric)
        self.journal = Journal(folder, trust=bool(job.added.cards))

    def prepare(self, workers: int) -> tuple[list[Method], int]:
        """The methods, from the baseline, and how often each is fitted in the search. The record gets the plan."""
        settings, layout, panel, backtest = self.settings, self.problem.layout, self.problem.panel, self.judge.backtest
        work = counted_work(settings, 50 * panel.y.size)
        if settings.time_limit:
            work = min(work, max(0.5, self._deadline() - self.started - _START_UP) * workers * 0.75)
        refits = min(backtest.searched, 1 if work < 6 else 2 if work < 30 else 3 if work < 100 else 5)
        country, holidays = find_holidays(layout, panel, backtest.origins[backtest.searched]) or (None, None)
        yearly = (
            layout.clock.unit != "number"
            and np.ptp(layout.clock.wall(panel.first + np.array([0, panel.end]))) > 600 * DAY
        )
        portfolio = Portfolio(self.problem, Features(yearly=bool(yearly), holidays=holidays), work / (refits + 2))
        baseline, *methods = portfolio.methods(self.job.models)
        cards = [card for card in self.job.added.cards if card.name in self.job.models]
        asked = list(recipe_methods(cards, portfolio, leash_for(settings)))
        asked += [Pretrained("Chronos-Bolt", CHRONOS, self.job.pretrained)] if self.job.pretrained else []
        # What the user added comes after the methods that take no time, and before the rest.
        methods = sorted([*asked, *methods], key=lambda method: not isinstance(method, Fixed))

        seconds = min(settings.time_limit or math.inf, _START_UP + work / workers)
        self.record |= {
            "plan": self._plan([baseline, *methods], country, seconds, workers),
            "expected_seconds": seconds,
        }
        return [baseline, *methods], refits

    def execute(self, workers: Pool) -> None:
        """Ctrl-C ends the search and keeps the best blend so far."""
        (baseline, *methods), refits = self.prepare(workers.count)
        self.progress.begin(self.record["plan"], self.record["expected_seconds"])
        self.progress.findings(self.job.findings)
        if not self.journal.trials:
            self._keep(Attempt.start(baseline, self.judge, 1, None, self.problem, Control(0), math.inf))
        scratch, status = self.folder / "scratch", "finished"
        scratch.mkdir(exist_ok=True)
        try:
            self._search(methods, refits, workers, workers.share(self.problem, scratch / "problem"))
        except KeyboardInterrupt:
            status = "interrupted"
        finally:
            workers.close()
            shutil.rmtree(scratch, ignore_errors=True)
        outcome = self._save(status)
        finish_forecast(self.folder, self.record, outcome.model, outcome.evidence(), self.job.test)

    def _search(self, methods: list[Method], refits: int, workers: Pool, shared: Problem) -> None:
        settings, loss = self.settings, self.judge.metric.loss
        control = Control(settings.seed, "squared" if loss == "squared" else "absolute", deadline=self._deadline())
        done = [(t.candidate.label, t.candidate.options) for t in self.journal.finished(self.judge.task.target)]
        # A user's recipe must not use up the time of all that come after it.
        timeouts = {card.name: min(1e6, leash_for(settings).seconds) for card in self.job.added.cards}
        attempts = [
            Attempt.start(method, self.judge, refits, workers, shared, control, timeouts.get(method.name, 1e6))
            for method in methods
            if (method.label, method.options) not in done
        ]
        due = 0.0
        for attempt in attempts:
            if due < (now := time.time()) < self._deadline() - 8 or not due:
                self._save("running")
                due = time.time() + max(5, 25 * (time.time() - now))
            self._keep(attempt)

    def _keep(self, attempt: Attempt) -> None:
        trial, member = attempt.finish(len(self.journal.trials), self.judge)
        self.journal.add_trial(trial, member and Mean((member,)))
        known = [other.score for other in self.journal.trials if not math.isnan(other.score)]
        self.progress.trial(trial, self.judge.metric.name, min(known, key=self.judge.metric.error, default=math.nan))

    def _save(self, status: str) -> Outcome:
        outcome = Outcome(self.job, self.journal)
        outcome.model.save(self.folder / MODEL_FILE)
        with replacing(self.folder / files.HOLDOUT) as scratch:
            self.judge.holdout(outcome.bands, self.job.series.rows).write_parquet(scratch)
        self.record |= {
            "status": status,
            "model_id": outcome.model.id,
            "scores": scores(outcome.model, [self.judge.metric.greater_is_better]),
            "seconds": round(time.time() - self.started, 2),
            "rows": int(np.count_nonzero(~np.isnan(self.problem.panel.y))),
            "validation": self.judge.backtest.describe(),
            "findings": [asdict(finding) for finding in dict.fromkeys([*self.job.findings, *outcome.findings(status)])],
            "leaderboard": outcome.leaderboard(),
            "chosen": {"models": list(dict.fromkeys(trial.candidate.recipe for trial in outcome.weights))},
            "features": [],
            "rules": [],
            "importance": [],
        }
        files.write_record(self.folder, self.record)
        return outcome

    def _deadline(self) -> float:
        """When the search must end to leave time for the blend, the file and the report."""
        limit = self.settings.time_limit
        if limit is None:
            return math.inf
        saving = 1.5e-6 * self.problem.panel.y.size + 3e-8 * (
            self.job.pretrained.stat().st_size if self.job.pretrained else 0
        )
        return self.started + limit - min(0.4 * limit, 0.7 + 0.01 * limit + saving)

    def _plan(self, methods: list[Method], country: str | None, seconds: float, workers: int) -> list[str]:
        layout, panel, task = self.problem.layout, self.problem.panel, self.judge.task
        roles = {"known ahead": layout.known, "attributes": layout.static[len(layout.keys) :], "past only": layout.past}
        columns = [f"{role}: {', '.join(column.name for column in its)}" for role, its in roles.items() if its]
        ahead = f"{layout.horizon:,} periods ahead" + f" after a gap of {layout.gap:,}" * bool(layout.gap)
        limit = "at most" if seconds == self.settings.time_limit else "about"
        return [
            f"Task: {task.describe()}, {ahead}, "
            f"{'which may cross' if task.floor is None else 'never below'} zero; metric {self.judge.metric.name}",
            f"Data: {len(panel.names):,} series over {panel.end + 1:,} periods, up to "
            f"{layout.clock.spell(panel.first + panel.end)}; {'; '.join(columns) or 'no other columns'}",
            f"Period: {describe_period(layout.clock)}; seasons: {', '.join(map(str, layout.seasons)) or 'none'}"
            + (f"; holidays: {country}" if country else ""),
            f"Validation: {self.judge.backtest.describe()}",
            f"Models: {', '.join(dict.fromkeys(method.name for method in methods))}",
            f"Time: {limit} {max(seconds, 1):,.0f} s, on {workers} workers",
        ]
