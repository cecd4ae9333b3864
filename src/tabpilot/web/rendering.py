"""Rendering the app's pages, with the report's macros and filters."""

from datetime import datetime
from functools import cache
from typing import Any

from jinja2 import ChoiceLoader, Environment, PackageLoader
from starlette.requests import Request
from starlette.responses import HTMLResponse

from tabpilot.report import live
from tabpilot.report.pages import page_environment
from tabpilot.workspace.recipes import passed


@cache
def _environment() -> Environment:
    """The report's templates have names that ours share, so ours come first."""
    report = page_environment()
    assert report.loader
    environment = report.overlay(loader=ChoiceLoader([PackageLoader("tabpilot.web"), report.loader]))
    environment.filters = report.filters | {"when": when, "duration": duration, "size": size, "raw": raw}
    environment.tests = report.tests | {"passed": passed}
    environment.globals = {**report.globals, "live": live}
    return environment


def compile_pages() -> None:
    """Ahead of time, so that the first visit to a page is as quick as the rest."""
    for name in PackageLoader("tabpilot.web").list_templates():
        _environment().get_template(name)


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(**values)


def page(request: Request, template: str, status: int = 200, /, **values: Any) -> HTMLResponse:
    limit = request.app.state.upload_limit
    return HTMLResponse(
        render(template, path=request.scope["path"], status=status, upload_limit=limit, **values), status
    )


def raw(value: Any) -> str:
    """A value of the user's table, with no thousands marks, since it may be a year or a code."""
    if isinstance(value, float) and abs(value) < 1e7:
        return f"{value:.7g}"
    return "" if value is None else str(value)[:200]


def when(moment: float) -> str:
    local = datetime.fromtimestamp(moment)
    return f"{local.day} {local:%b %Y, %H:%M}"


def duration(seconds: float | None) -> str:
    if seconds is None:
        return "–"
    if seconds < 60:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 3600 else f"{round(seconds / 3600, 1):g} h"


def size(count: float | None) -> str:
    return "–" if count is None else f"{count / 1e3:.0f} kB" if count < 1e6 else f"{count / 1e6:,.4g} MB"
