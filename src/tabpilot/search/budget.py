"""How much search is left."""

import math
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

from tabpilot.search.trials import Trial


class Budget:
    """Seconds on a reference core: `work` of them, or as many as `workers` can supply before `deadline`.

    With no deadline, only work that was counted and not timed is spent, so a run repeats exactly. With one, estimates
    are corrected by how long trials really took on this machine.
    With several targets, `end` is the last one's deadline.
    """

    def __init__(self, work: float, deadline: float, workers: int, end: float) -> None:
        self.work, self.deadline, self.workers, self.end = work, deadline, workers, end
        self._expected: dict[str, float] = defaultdict(float)
        self._taken: dict[str, float] = defaultdict(float)

    @property
    def timed(self) -> bool:
        return math.isfinite(self.deadline)

    def slowness(self, recipe: str | None = None) -> float:
        """Real seconds for each expected one, for a recipe or for all of them."""
        if not self.timed:
            return 1.0
        overall = (sum(self._taken.values()) + 1) / (sum(self._expected.values()) + 1)
        return overall if recipe is None else (self._taken[recipe] + overall) / (self._expected[recipe] + 1)

    def left(self, owed: float = 0.0, recipe: str | None = None) -> float:
        """What can still be started, when trials under way need `owed` more real core-seconds."""
        by_clock = ((self.deadline - time.time()) * self.workers - owed) / self.slowness(recipe)
        return max(0.0, min(self.work, by_clock))

    def spend(self, work: float) -> None:
        self.work -= work

    @contextmanager
    def for_all_targets(self) -> Iterator[None]:
        """Work that serves every target may use the time of them all."""
        own, began, self.deadline = self.deadline, time.time(), self.end
        try:
            yield
        finally:
            self.deadline = min(self.end, own + time.time() - began)

    def learn_from(self, trial: Trial) -> None:
        """A recipe's first trial also imports and compiles, which says little about its later ones."""
        name = trial.candidate.recipe
        self._taken[name] += trial.seconds if self._expected[name] else min(trial.seconds, 1.5 * trial.work)
        self._expected[name] += trial.work
