"""Features of dates."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import date
from itertools import combinations

import numpy as np

from tabpilot.recipes.contracts import Feature, Idea, Rows, Transformer
from tabpilot.scoring.steps import Arithmetic, Calendar, Lookup, LookupTable, Step
from tabpilot.tasks.base import Task

COUNTRIES = {
    "US": None,
    "GB": "ENG",
    "DE": None,
    "FR": None,
    "ES": None,
    "BR": None,
    "IN": None,
    "CN": None,
    "JP": None,
}
_YEARS_AHEAD = 15


@dataclass(frozen=True)
class DateParts(Transformer):
    name, interpretability = "date_parts", 10

    def propose(self, features: Sequence[Feature], task: Task, rows: int) -> Iterable[Idea]:
        return (Idea(self, (feature,), sure=True) for feature in features if feature.kind == "date")

    def fit(self, rows: Rows) -> Step:
        return Calendar()

    def names(self, rows: Rows, width: int) -> list[str]:
        return [f"{part} of {rows.features[0].name}" for part in Calendar.PARTS]


@dataclass(frozen=True)
class DateDifferences(Transformer):
    name, interpretability = "date_differences", 10

    def propose(self, features: Sequence[Feature], task: Task, rows: int) -> Iterable[Idea]:
        dates = [feature for feature in features if feature.kind == "date"]
        return (Idea(self, pair, sure=len(dates) <= 3) for pair in combinations(dates, 2))

    def fit(self, rows: Rows) -> Step:
        return Arithmetic("-")

    def names(self, rows: Rows, width: int) -> list[str]:
        return [f"days from {rows.features[1].name} to {rows.features[0].name}"]


@dataclass(frozen=True)
class Holidays(Transformer):
    """1 on a country's public holidays and 0.5 on the days beside them. The screen finds out which country matters."""

    country: str = "US"
    name, interpretability = "holidays", 10

    def propose(self, features: Sequence[Feature], task: Task, rows: int) -> Iterable[Idea]:
        dates = [feature for feature in features if feature.kind == "date" and feature.distinct > 100]
        return (Idea(replace(self, country=country), (feature,)) for country in COUNTRIES for feature in dates[:2])

    def fit(self, rows: Rows) -> Step:
        from holidays import country_holidays

        first, last = np.clip(1970 + np.nanquantile(rows.x, [0, 1]) / 365.25, 1950, 2080).astype(int)
        with warnings.catch_warnings(action="ignore"):  # Some lunar holidays are not known so far ahead.
            calendar = country_holidays(self.country, COUNTRIES[self.country], years=range(first, last + _YEARS_AHEAD))
        days = [(day - date(1970, 1, 1)).days for day in calendar]
        marks = {day + side: 0.5 for day in days for side in (-1, 1)} | dict.fromkeys(days, 1.0)
        table = np.array(sorted(marks.items()), np.float32).reshape(-1, 2)
        return Lookup((LookupTable(table[:, :1], table[:, 1:], np.zeros(1, np.float32)),))

    def names(self, rows: Rows, width: int) -> list[str]:
        return [f"{self.country} holiday on {rows.features[0].name}"]
