"""Progress on standard error: a bar on a terminal, and plain lines anywhere else."""

import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from tabpilot.findings import Finding
from tabpilot.search.trials import Trial


class Lines:
    def __init__(self, quiet: bool) -> None:
        self._quiet, self._shown, self._started = quiet, set[Finding](), time.monotonic()

    def say(self, text: str) -> None:
        if not self._quiet:
            print(text, file=sys.stderr, flush=True)

    def begin(self, plan: Sequence[str], seconds: float) -> None:
        self.say("\n".join(plan))

    def trial(self, trial: Trial, metric: str, best: float) -> None:
        result = (
            trial.failure.splitlines()[0] if trial.failure else f"{metric} {trial.score:.5g}, best so far {best:.5g}"
        )
        self.say(f"{time.monotonic() - self._started:6.1f} s  {trial.name}: {result}")

    def findings(self, findings: Sequence[Finding]) -> None:
        for finding in findings:
            if finding not in self._shown:
                self._shown.add(finding)
                self.say(f"{finding.level.capitalize()}: {finding}")


class Bar(Lines):
    def __init__(self, bar: Any) -> None:
        super().__init__(quiet=False)
        self._bar = bar

    def begin(self, plan: Sequence[str], seconds: float) -> None:
        super().begin(plan, seconds)
        self._task = self._bar.add_task("Starting", total=seconds)

    def trial(self, trial: Trial, metric: str, best: float) -> None:
        text = f"{trial.number} tried; best {metric} so far {best:.5g}"
        self._bar.update(self._task, description=text, completed=time.monotonic() - self._started)


@contextmanager
def terminal_progress(quiet: bool) -> Iterator[Lines]:
    if quiet or not sys.stderr.isatty():
        yield Lines(quiet)
        return
    from rich import console, progress

    columns = (
        progress.BarColumn(),
        progress.TimeElapsedColumn(),
        progress.TextColumn("{task.description}", markup=False),
    )
    with progress.Progress(*columns, console=console.Console(stderr=True), transient=True, refresh_per_second=4) as bar:
        yield Bar(bar)
