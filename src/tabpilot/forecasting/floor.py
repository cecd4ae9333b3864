"""Whether a forecast stops at zero."""

import re

import numpy as np

from tabpilot.data.names import name_words
from tabpilot.errors import counted
from tabpilot.findings import Finding
from tabpilot.scoring.forecast.panel import mean_present
from tabpilot.settings import Settings

_SIGNED = r"balance|\btemp|profit|margin|\bnet\b|change|return|anomaly|celsius|equity|cash|growth"
_AMOUNT = r"sale|sold|demand|unit|qty|quantit|\bcount|order|visit|revenue|trip|volume|price|load|usage|consum|traffic"


def infer_floor(target: str, y: np.ndarray, settings: Settings, findings: list[Finding]) -> float | None:
    """Zero for counts and amounts, where `y` is (series, periods)."""
    if not (_is_amount(target, y) if settings.non_negative is None else settings.non_negative):
        return None
    if negative := int((y < 0).sum()):
        message = (
            f"{target!r} is below zero in {counted(negative, 'row')}, as with returns. These are learnt from and "
            "scored as they are, but forecasts stop at zero. To let them cross it, set non_negative to false."
        )
        findings.append(Finding("negative-values", (target,), message, "note"))
    return 0.0


def _is_amount(target: str, y: np.ndarray) -> bool:
    """Having stayed above zero is not enough, since a falling balance has too."""
    words, least = name_words(target), np.nanmin(y)
    named = re.search(_AMOUNT, words)
    if (re.search(_SIGNED, words) and not named) or (least < 0 and not _only_returns(y)):
        return False
    if named or (y == 0).any() or not np.nansum(y % 1):
        return True
    # An amount moves less the nearer it is to zero.
    sizes, moves = y[:, 1:] + y[:, :-1], np.abs(np.diff(y, axis=1))
    if np.isnan(sizes).all():
        return False
    low = sizes <= np.nanmedian(sizes)
    return bool(mean_present(moves[~low]) > 1.5 * mean_present(moves[low]))


def _only_returns(y: np.ndarray) -> bool:
    """Whether the negative values are few, small in total and soon over."""
    negative = y < 0
    following = y[:, 1:][negative[:, :-1]]
    passing = (following >= 0).sum() > 3 * (following < 0).sum()
    rare = negative.sum() < 0.05 * (~np.isnan(y)).sum() and -y[negative].sum() < 0.02 * y[y > 0].sum()
    return bool(passing and rare)
