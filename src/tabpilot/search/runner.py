"""Running candidates on the workers, within the budget."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from typing import Any

from tabpilot.metrics.catalogue import Metric
from tabpilot.recipes.contracts import Feature
from tabpilot.recipes.scorers import on_rows
from tabpilot.scoring.steps import Step
from tabpilot.search.budget import Budget
from tabpilot.search.journal import Journal
from tabpilot.search.pool import CallFailed, Pool
from tabpilot.search.problem import Makers, Problem, ancestry
from tabpilot.search.trials import Allowance, Candidate, Trial, fit_split, planned_splits, run_trial


class Runner:
    """Keeps the workers busy by starting a trial before the last has ended, yet takes results in the order proposed."""

    def __init__(
        self,
        problem: Problem,
        metric: Metric,
        journal: Journal,
        workers: Pool,
        budget: Budget,
        on_trial: Callable[[Trial], None],
        shared: Any,
    ) -> None:
        self.problem, self.metric, self.journal, self.budget = problem, metric, journal, budget
        self.workers, self.on_trial, self.shared = workers, on_trial, shared
        self._owed: dict[int, list[float]] = {}

    @property
    def started(self) -> int:
        """How many trials have begun, which is also the next one's number."""
        return len(self.journal.trials) + len(self._owed)

    def fits(self, recipe: str | None = None) -> int:
        """How many fits a trial takes."""
        stops_early = recipe is None or self.problem.registry.learners[recipe].stops_early
        return len(planned_splits(self.problem.scheme.repeats[0], stops_early))

    def left(self, recipe: str | None = None) -> float:
        return self.budget.left(sum(sum(fits[1:]) + sum(fits[:1]) / 2 for fits in self._owed.values()), recipe)

    def makers(self, features: Iterable[Feature]) -> Makers:
        """What a worker needs to compute these features."""
        needed = ancestry(self.journal.makers, features)
        return {
            name: self.journal.readings.get(name) or self.problem.slimmed(derived) for name, derived in needed.items()
        }

    def call(self, function: Callable, *args: Any, seconds: float) -> Future:
        """Run `function(problem, *args)` on a worker. A call that takes far longer than `seconds` has hung."""
        timeout = self._timeout(seconds)
        return self.workers.submit(function, self.shared, *args, timeout=timeout, deadline=self.budget.deadline)

    def run(self, candidates: Iterable[Candidate]) -> Iterator[Trial]:
        """`candidates` is read lazily, so each can be sized to the budget that is left when its turn comes."""
        ahead = 2 + self.workers.count // self.fits() * self.budget.timed
        waiting, running = iter(candidates), deque[Future]()
        threads = ThreadPoolExecutor(ahead)
        try:
            while True:
                while len(running) < ahead and (candidate := next(waiting, None)):
                    number, fits = self.started, self.fits(candidate.recipe)
                    self.budget.spend(candidate.seconds * fits)
                    self._owed[number] = [candidate.seconds * self.budget.slowness(candidate.recipe)] * fits
                    makers = self.makers(candidate.features)
                    running.append(threads.submit(self._attempt, candidate, makers, number))
                if not running:
                    return
                trial, step = running.popleft().result()
                trial = record(self.problem, self.metric, self.journal, trial, step)
                del self._owed[trial.number]
                if not trial.failure:
                    self.budget.spend(trial.work - trial.candidate.seconds * self.fits(trial.candidate.recipe))
                    self.budget.learn_from(trial)
                self.on_trial(trial)
                yield trial
        finally:
            threads.shutdown(wait=False)

    def _attempt(self, candidate: Candidate, makers: Makers, number: int) -> tuple[Trial, Step | None]:
        owed = self._owed[number]
        # The first fit in a worker may have to import or compile, which the extra seconds allow for.
        seconds = 3 + 2.5 * owed[0] if self.budget.timed else math.inf

        def submit(index: int, iterations: int | None, to_start: int) -> Future:
            waves = math.ceil(to_start / self.workers.count)
            if iterations is None and self.problem.registry.learners[candidate.recipe].stops_early:
                waves = max(waves, min(2, to_start))
            allowance = Allowance(seconds, self.budget.deadline, waves, self._threads(candidate, iterations is None))
            arguments = makers, candidate, index, iterations, allowance
            limits = {"timeout": self._timeout(candidate.seconds), "deadline": self.budget.deadline}
            future = self.workers.submit(fit_split, self.shared, *arguments, priority=number, **limits)
            future.add_done_callback(lambda _: owed and owed.pop())
            return future

        try:
            return run_trial(self.problem, candidate, number, submit)
        except CallFailed as error:
            owed.clear()
            return Trial(number, self.problem.task.target, candidate, failure=str(error)), None

    def _threads(self, candidate: Candidate, stopping: bool) -> int:
        """Nothing else runs beside a probe, so its fits share the cores: first those that stop early, then the rest."""
        stops_early = self.problem.registry.learners[candidate.recipe].stops_early
        if not (candidate.probing and stops_early and self.workers.is_local):
            return 1
        together = sum(bool(len(split.stop)) == stopping for split in self.problem.scheme.repeats[0])
        return max(1, self.workers.count // together)

    def _timeout(self, seconds: float) -> float:
        return 20 + 10 * seconds if self.budget.timed else 120 + 50 * seconds


def record(problem: Problem, metric: Metric, journal: Journal, trial: Trial, step: Step | None) -> Trial:
    """Score a trial on the search rows and add it to the journal."""
    if trial.failure is None:
        rows = problem.scheme.search
        metric = on_rows(metric, rows)
        trial = replace(
            trial, score=metric(problem.y[rows], problem.task.finish(trial.output[rows]), problem.weight[rows])
        )
    journal.add_trial(trial, step)
    return trial


def run_here(problem: Problem, metric: Metric, journal: Journal, candidate: Candidate) -> Trial:
    """Run a trial in this process, for a candidate too slight to wait for a worker."""

    def submit(index: int, iterations: int | None, to_start: int) -> Future:
        future: Future = Future()
        future.set_result(fit_split(problem, {}, candidate, index, iterations, Allowance()))
        return future

    return record(problem, metric, journal, *run_trial(problem, candidate, len(journal.trials), submit))
