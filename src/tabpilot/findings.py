"""Things that the user should know about their data or model."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal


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


def warn(findings: Iterable[Finding]) -> None:
    for finding in findings:
        warnings.warn(TabpilotWarning(finding), stacklevel=3)
