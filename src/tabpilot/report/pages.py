"""Rendering an offline HTML page."""

from functools import cache
from html import escape
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from tabpilot.errors import counted
from tabpilot.files import replacing
from tabpilot.metrics.panel import meaning
from tabpilot.report import charts, explaining
from tabpilot.report.numbers import cell, metric_value, number


@cache
def page_environment() -> Environment:
    environment = Environment(loader=PackageLoader("tabpilot.report"), autoescape=True, undefined=StrictUndefined)
    environment.filters.update(number=number, cell=cell, metric_value=metric_value, meaning=meaning, counted=counted)
    environment.globals.update(charts=charts, explaining_charts=explaining)
    return environment


def plotly_script() -> Path:
    spec = find_spec("plotly")
    assert spec and spec.origin
    return Path(spec.origin).parent / "package_data" / "plotly.min.js"


def render_page(template: str, **values: Any) -> str:
    """Everything is escaped, so the user's text stays text."""
    script = plotly_script().read_text(encoding="utf-8")
    return page_environment().get_template(template).render(plotly=script, **values)


def write_page(path: Path, template: str, **values: Any) -> None:
    page = render_page(template, **values)
    with replacing(path) as scratch:
        scratch.write_text(page, encoding="utf-8")


def framed(page: str) -> str:
    """A whole page as a fragment for a notebook, whose styles and scripts it must not touch."""
    return f'<iframe sandbox="allow-scripts" style="width:100%;height:44rem;border:0" srcdoc="{escape(page)}"></iframe>'
