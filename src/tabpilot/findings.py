"""Things that the user should know about their data or model."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Literal

from tabpilot.errors import TabpilotError


@dataclass(frozen=True)
class Finding:
    """A warning with a stable `code`, for programs, and a `message`, for people. docs/findings.md lists the codes."""

    code: str
    columns: tuple[str, ...]
    message: str
    level: Literal["warning", "note"] = "warning"

    def __post_init__(self) -> None:
        object.__setattr__(self, "columns", tuple(self.columns))

    def __str__(self) -> str:
        return f"[{self.code}] {self.message}"


class TabpilotWarning(UserWarning):
    """Carries a finding out of a call that returns a bare table, such as `predict`."""

    def __init__(self, finding: Finding) -> None:
        super().__init__(finding)
        self.finding = finding


_collected: ContextVar[list[Finding] | None] = ContextVar("collected", default=None)


@contextmanager
def collecting() -> Iterator[list[Finding]]:
    """Gather findings in place of warning of them. Unlike `warnings.catch_warnings`, it leaves other threads alone."""
    findings: list[Finding] = []
    before = _collected.set(findings)
    try:
        yield findings
    finally:
        _collected.reset(before)


def warn(findings: Iterable[Finding]) -> None:
    for finding in findings:
        if (collected := _collected.get()) is None:
            warnings.warn(TabpilotWarning(finding), stacklevel=3)
        else:
            collected.append(finding)


@contextmanager
def explaining_errors(findings: list[Finding]) -> Iterator[None]:
    """Add the `findings` so far to an error's message, since one such as which sheet was read is often its cause."""
    try:
        yield
    except TabpilotError as error:
        notes = [f"{finding.level.capitalize()}: {finding}" for finding in findings]
        error.args = ("\n".join([str(error), *(note for note in dict.fromkeys(notes) if note not in str(error))]),)
        raise
