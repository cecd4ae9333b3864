"""Requirements such as "auc>=0.8", which say whether a model is good enough."""

import operator
import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

from tabpilot.errors import TabpilotError, unknown
from tabpilot.metrics.panel import bounds, meaning

if TYPE_CHECKING:
    from tabpilot.analysis.evaluation import Evaluation

_FORM = re.compile(
    r"(?:(.+):)?\s*(\w+)(?:\.(low|high))?\s*(>=|<=|>|<)\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)\s*(%?)",
    re.IGNORECASE,
)
_SIGNS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}
_RELATIVE = ("mape", "smape", "wape")


@dataclass(frozen=True)
class Requirement:
    """`[target:]metric[.low|.high] sign number`. The ends are those of the 95% interval."""

    text: str
    target: str | None
    metric: str
    end: str
    sign: str
    limit: float

    @classmethod
    def parse(cls, text: str) -> Self:
        match = _FORM.fullmatch(text.strip())
        if not match:
            raise TabpilotError(f"Cannot read the requirement {text!r}. Write it like 'auc>=0.8' or 'rmse.high<250'.")
        target, metric, end, sign, limit, percent = match.groups()
        metric, number = metric.lower(), float(limit) / (100 if percent else 1)
        if meaning(metric) and (fault := _fault(metric, sign, number, bool(percent))):
            raise TabpilotError(f"The requirement {text!r} {fault}")
        return cls(text.strip(), target, metric, (end or "").lower(), sign, number)

    def check(self, evaluation: "Evaluation") -> tuple[float | None, bool]:
        """The value, and whether it meets the requirement. An undefined one does not."""
        targets = evaluation.targets or {evaluation.target: evaluation}
        if self.target is not None and self.target not in targets:
            raise unknown("target", self.target, targets)
        evaluation = evaluation if self.target is None else targets[self.target]
        if self.metric not in evaluation.metrics:
            raise unknown("metric", self.metric, evaluation.metrics)
        value = evaluation.metrics[self.metric]
        if self.end and value is not None:
            if self.metric not in evaluation.intervals:
                raise TabpilotError(f"{self.metric} has no interval here, so {self.text!r} cannot be checked.")
            value = evaluation.intervals[self.metric][self.end == "high"]
        return value, value is not None and _SIGNS[self.sign](value, self.limit)


def _fault(metric: str, sign: str, limit: float, percent: bool) -> str | None:
    """Why a bound would not test what its writer meant. At an end of the range, only reaching that end is a test."""
    least, most = bounds(metric)
    is_share = most == 1 or metric in _RELATIVE
    advice = f" For {limit:g} percent, write {limit:g}% or {limit / 100:g}." * (is_share and not percent and limit >= 1)
    if percent and not is_share:
        return f"has a percentage, but {metric} is not a share. Give a plain number."
    if metric in _RELATIVE and not percent and limit >= 1:
        return f"is ambiguous: {metric} is a share, so {limit:g} would mean {limit:.0%}.{advice}"
    if not (least < limit < most or (sign, limit) in ((">=", most), ("<=", least))):
        return f"tests nothing, because {metric} runs from {least:g} to {most:g}.{advice}"
    return None
