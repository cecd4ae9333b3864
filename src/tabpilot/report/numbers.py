"""How numbers read, in a page and in the terminal."""

from typing import Any

_PERCENTAGES = ("ks", "mape", "smape", "wape", "coverage", "logloss_skill")
_SHARES = ("share", "gain", "missing", "missing_before", "missing_now")


def number(value: float | None) -> str:
    return "undefined" if value is None or value != value else f"{value:,.0f}" if abs(value) >= 1e3 else f"{value:.4g}"


def metric_value(value: float | None, name: str) -> str:
    return f"{value:.1%}" if name in _PERCENTAGES and value is not None and value == value else number(value)


def cell(value: Any, column: str = "") -> str:
    """One value of a table."""
    match value:
        case None:
            return "–"
        case bool():
            return "yes" if value else "no"
        case int():
            return f"{value:,}"
        case float() if column.startswith("p_") and value < 1e-4:
            return "< 0.0001"
        case float():
            return f"{value:.1%}" if column in _SHARES else metric_value(value, column)
    return str(value).removesuffix(" 00:00:00")
