"""The pages of data sets."""

from itertools import islice
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request
from fastapi.responses import Response

from tabpilot.report.profile import profile_fragment
from tabpilot.settings import Settings
from tabpilot.web.api.common import Home
from tabpilot.web.rendering import page

router = APIRouter(prefix="/datasets")
ROWS, COLUMNS = 50, 60
"""How many a page shows."""
Start = Annotated[int, Query(ge=0, lt=2**31)]
_KINDS = Settings.model_json_schema()["properties"]["column_kinds"]["additionalProperties"]["enum"]


@router.get("")
def datasets(request: Request, home: Home) -> Response:
    return page(request, "datasets.html", datasets=home.datasets.all(), settings=Settings.model_fields)


@router.get("/{id}")
def rows(request: Request, home: Home, id: int, row: Start = 0, column: Start = 0) -> Response:
    shown = dict(islice(home.datasets.columns(id).items(), column, column + COLUMNS))
    values = {
        "rows": home.datasets.rows(id, row, ROWS)[:, column : column + COLUMNS],
        "columns": shown,
        "kinds": _KINDS,
    }
    window = {"row": row, "column": column, "rows": ROWS, "columns": COLUMNS}
    return page(request, "dataset/rows.html", dataset=home.datasets.get(id), window=window, **values)


@router.get("/{id}/profile")
def profile(request: Request, home: Home, id: int, column: Start = 0) -> Response:
    whole = home.datasets.profile(id)
    html = profile_fragment(whole | {"columns": dict(islice(whole["columns"].items(), column, column + COLUMNS))})
    window = {"column": column, "columns": COLUMNS}
    return page(request, "dataset/profile.html", dataset=home.datasets.get(id), html=html, window=window)


@router.get("/{id}/{tool}")
def tools(request: Request, home: Home, id: int, tool: Literal["split", "wrangle"]) -> Response:
    choices = {
        "columns": home.datasets.columns(id),
        "datasets": home.datasets.all(),
        "recipes": home.recipes.usable("data"),
    }
    return page(request, f"dataset/{tool}.html", dataset=home.datasets.get(id), **choices)
