"""Requirements such as "auc>=0.8", which say whether a model is good enough."""

import operator
import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

from tabpilot.errors import TabpilotError, unknown

if TYPE_CHECKING:
    from tabpilot.analysis.evaluation import Evaluation

_FORM = re.compile(
    r"(?:(.+):)?\s*(\w+)(?:\.(low|high))?\s*(>=|<=|>|<)\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)\s*(%?)",
    re.IGNORECASE,
)
_SIGNS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}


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
        return cls(
            text.strip(), target, metric.lower(), (end or "").lower(), sign, float(limit) / (100 if percent else 1)
        )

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
