"""Rendering an offline HTML page."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from tabpilot.files import replacing


def number(value: float | None) -> str:
    return "undefined" if value is None or value != value else f"{value:,.0f}" if abs(value) >= 1e4 else f"{value:.4g}"


def write_page(path: Path, template: str, **values: Any) -> None:
    """Everything is escaped, so the user's text stays text."""
    environment = Environment(loader=PackageLoader("tabpilot.report"), autoescape=True, undefined=StrictUndefined)
    environment.filters["number"] = number
    spec = find_spec("plotly")
    assert spec and spec.origin
    script = (Path(spec.origin).parent / "package_data" / "plotly.min.js").read_text(encoding="utf-8")
    with replacing(path) as scratch:
        scratch.write_text(environment.get_template(template).render(plotly=script, **values), encoding="utf-8")
