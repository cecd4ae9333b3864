"""A trial of a forecast: one method, fitted before each stage of the backtest and once more on everything."""

import math
import time
from concurrent.futures import Future
from dataclasses import dataclass

import numpy as np

from tabpilot.archive import array_bytes
from tabpilot.forecasting.methods import Learning, Method, Problem
from tabpilot.forecasting.verdict import Judge
from tabpilot.recipes.contracts import Control
from tabpilot.scoring.forecast.question import Question
from tabpilot.scoring.steps import Step
from tabpilot.search.pool import CallFailed, Pool
from tabpilot.search.trials import Candidate, Trial


@dataclass(frozen=True)
class Fit:
    member: Step | None
    output: np.ndarray
    seconds: float
    row_seconds: float
    late: bool


def fit_stage(
    problem: Problem, method: Method, series: np.ndarray, origins: np.ndarray, ships: bool, control: Control
) -> Fit:
    """Learn from what came up to the first origin, and forecast from each. Runs in a worker."""
    started = time.perf_counter()
    member = method.fit(problem, int(origins.min()), control)
    question, fitted, late = Question(problem.layout, problem.panel, series, origins), time.perf_counter(), control.late
    output = question.answered_by(member)
    if not np.isfinite(output[question.latest >= 0]).all():
        raise ValueError("Some of its forecasts are missing or infinite.")
    now = time.perf_counter()
    return Fit(member if ships else None, output, now - started, (now - fitted) / output.size, late)


@dataclass(frozen=True)
class Attempt:
    """A method under way: a fit for each of `stages`, which hold paths of the backtest, and then the one that ships."""

    method: Method
    stages: list[np.ndarray]
    futures: list[Future]

    @classmethod
    def start(
        cls,
        method: Method,
        judge: Judge,
        refits: int,
        workers: Pool | None,
        problem: Problem,
        control: Control,
        timeout: float,
    ) -> "Attempt":
        """With no `workers` it runs here and now."""
        question = judge.backtest.question
        stages = judge.backtest.stages(refits) if isinstance(method, Learning) else [np.arange(len(question.series))]
        asked = [(question.series[paths], question.origins[paths], False) for paths in stages]
        asked.append((question.panel.latest[:, -1].argmax(0, keepdims=True), np.array([question.panel.end]), True))
        futures = []
        for series, origins, ships in asked:
            call = (problem, method, series, origins, ships, control)
            if workers:
                futures.append(workers.submit(fit_stage, *call, timeout=timeout, deadline=control.deadline))
            else:
                futures.append(Future())
                futures[-1].set_result(fit_stage(*call))
        return cls(method, stages, futures)

    def finish(self, number: int, judge: Judge) -> tuple[Trial, Step | None]:
        """Wait for the fits."""
        method, target = self.method, judge.task.target
        candidate = Candidate(method.label, method.name, method.options, ())
        try:
            fits: list[Fit] = [future.result() for future in self.futures]
        except CallFailed as error:
            for future in self.futures:
                future.cancel()
            return Trial(number, target, candidate, failure=str(error)), None
        output = np.full(judge.backtest.actual.shape, math.nan)
        for paths, fit in zip(self.stages, fits, strict=False):
            output[paths] = fit.output
        trial = Trial(
            number,
            target,
            candidate,
            output=output,
            score=judge.search_score(output),
            seconds=sum(fit.seconds for fit in fits),
            row_seconds=fits[-2].row_seconds,
            size=array_bytes(fits[-1].member),
            cut_short=any(fit.late for fit in fits),
        )
        return trial, fits[-1].member
