"""What every result of an analysis can do: become plain data, an HTML file or a notebook's output."""

import math
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any, ClassVar

import polars as pl

from tabpilot.errors import TabpilotError
from tabpilot.findings import Finding


class Reportable:
    """`template` names its page, and `exported` the attributes that `to_dict` gives."""

    template: ClassVar[str]
    exported: ClassVar[tuple[str, ...]]

    def to_dict(self) -> dict[str, Any]:
        """The result as data that JSON can hold."""
        return {name: _plain(getattr(self, name)) for name in self.exported}

    def save_report(self, path: str | Path) -> None:
        """Write one HTML file that needs no network."""
        from tabpilot.report.pages import write_page

        if Path(path).exists() and Path(path).suffix.lower() not in (".html", ".htm"):
            raise TabpilotError(f"The report would overwrite {path}, which is not an HTML file. Choose another name.")
        write_page(Path(path), self.template, result=self)

    def _repr_html_(self) -> str:
        from tabpilot.report.pages import framed, render_page

        return framed(render_page(self.template, result=self))


def _plain(value: Any) -> Any:
    match value:
        case Reportable():
            return value.to_dict()
        case Finding():
            return asdict(value)
        case pl.DataFrame():
            return _plain(value.to_dicts())
        case Mapping():
            return {name: _plain(item) for name, item in value.items()}
        case list() | tuple():
            return [_plain(item) for item in value]
        case float():
            return float(value) if math.isfinite(value) else None
    return value
