"""Work done in other processes, so that no recipe runs in the server and no long job holds up its pages."""

import logging
import threading
from collections.abc import Callable
from typing import Any

from tabpilot.errors import TabpilotError
from tabpilot.findings import Finding, collecting
from tabpilot.search.workers import CallFailed, Workers

PATIENCE = 1800
"""The seconds that one call may take."""


class Aside:
    """Two workers, started on first use: a quick question can be answered while a long job runs."""

    def __init__(self) -> None:
        self._workers: Workers | None = None
        self._lock = threading.Lock()

    def call(self, function: Callable, *args: Any, findings: list[Finding] | None = None) -> Any:
        """What the call warns of is added to `findings`."""
        with self._lock:
            workers = self._workers = self._workers or Workers(2)
        try:
            result, noticed = workers.submit(_answer, function, *args, timeout=PATIENCE).result()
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


def _answer(function: Callable, *args: Any) -> tuple[Any, list[Finding]]:
    with collecting() as findings:
        try:
            return function(*args), findings
        except TabpilotError as error:
            return TabpilotError(str(error)), findings
