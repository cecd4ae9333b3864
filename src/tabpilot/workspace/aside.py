"""Work done in other processes, so that no recipe runs in the server and no long job holds up its pages."""

import logging
import threading
from collections.abc import Callable
from importlib import import_module
from typing import Any

from tabpilot.errors import TabpilotError
from tabpilot.findings import Finding, collecting
from tabpilot.search.pool import CallFailed
from tabpilot.search.workers import Workers

PATIENCE = 1800
"""The seconds that one call may take."""


class Aside:
    """Two workers, started on first use: a quick question can be answered while a long job runs."""

    def __init__(self) -> None:
        self._workers: Workers | None = None
        self._lock = threading.Lock()

    def start(self) -> Workers:
        """It can be called ahead of a question, so that the workers make their imports meanwhile."""
        with self._lock:
            if self._workers is None:
                self._workers = Workers(2, threaded=True)
                for _ in range(self._workers.count):
                    self._workers.submit(_warm_up)
            return self._workers

    def call(self, function: Callable, *args: Any, findings: list[Finding] | None = None) -> Any:
        """What the call warns of is added to `findings`."""
        try:
            result, noticed = self.start().submit(_answer, function, *args, timeout=PATIENCE).result()
        except CallFailed as error:
            logging.getLogger("tabpilot").error(error)
            raise TabpilotError(f"The job failed. {str(error).partition('Traceback')[0].strip()}") from error
        if isinstance(result, TabpilotError):
            raise result
        if findings is not None:
            findings += dict.fromkeys(noticed)
        return result

    def close(self) -> None:
        if self._workers:
            self._workers.close()


def _warm_up() -> None:
    for module in ("workspace.home", "tabular"):
        import_module(f"tabpilot.{module}")


def _answer(function: Callable, *args: Any) -> tuple[Any, list[Finding]]:
    with collecting() as findings:
        try:
            return function(*args), findings
        except TabpilotError as error:
            return TabpilotError(str(error)), findings
