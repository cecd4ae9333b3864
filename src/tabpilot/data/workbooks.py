"""Reading a sheet of an Excel or OpenDocument workbook."""

from functools import partial
from pathlib import Path
from typing import Any

import polars as pl
from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from tabpilot.data.layout import HEAD_ROWS, Place, data_rows, find_header
from tabpilot.data.limits import check_width
from tabpilot.data.values import natural_type
from tabpilot.errors import TabpilotError, listed, unknown
from tabpilot.findings import Finding


def read_workbook(path: Path, name: str, sheet: str | int | None, findings: list[Finding]) -> pl.DataFrame:
    """`sheet` is a name or a number from 1. By default it is the first visible sheet that holds a table."""
    try:
        with path.open("rb") as file:
            cells = _choose_sheet(CalamineWorkbook.from_filelike(file), name, sheet, findings)
    except CalamineError as error:
        raise TabpilotError(f"Cannot read {name} as a workbook: {error}.") from error
    name = f"sheet {cells.name!r} of {name}"
    rows = cells.to_python(skip_empty_area=False)
    if not any(str(cell).strip() for row in rows for cell in row):
        raise TabpilotError(f"There is nothing in {name}.")
    check_width(len(rows[0]))
    head = [[_as_typed(cell) or "" for cell in row] for row in rows[: cells.start[0] + HEAD_ROWS]]
    header = find_header(head)
    place = Place(name, header + 2, findings)
    place.skipped(range(-header - 1, -1), "above the column names")
    columns = [column[header + 1 :] for column in zip(*rows, strict=True)]
    body = pl.DataFrame([pl.Series(str(i), [*map(_as_typed, column)], pl.String) for i, column in enumerate(columns)])
    (table,) = data_rows([body], head[header], place)
    numeric = {label.strip() for label, column in zip(head[header], columns, strict=True) if _is_numeric(column)}
    # A cell that holds the number 1.234 is in no doubt, whatever the text around it suggests.
    return table.with_columns(natural_type(series) for series in table if series.name in numeric)


def _choose_sheet(book: CalamineWorkbook, name: str, sheet: str | int | None, findings: list[Finding]) -> Any:
    names, load = book.sheet_names, partial(book.get_sheet_by_name, load_merged_cells=False)
    if sheet is not None:
        if str(sheet) in names:
            return load(str(sheet))
        if str(sheet).isdecimal() and 1 <= int(sheet) <= len(names):
            return load(names[int(sheet) - 1])
        raise unknown("sheet", sheet, names)
    visible = [one.name for one in book.sheets_metadata if one.visible == SheetVisibleEnum.Visible] or names
    sheets = [one for one in map(load, visible) if one.height] or [load(names[0])]
    chosen = max(sheets, key=lambda one: one.height > 1 and one.width > 1)  # A cover note is no table.
    if others := [one.name for one in sheets if one is not chosen]:
        message = f"Sheet {chosen.name!r} of {name} is read. It also has {listed(others)}; choose with sheet."
        findings.append(Finding("other-sheets", (), message))
    return chosen


def _is_numeric(cells: tuple[Any, ...]) -> bool:
    """Whether there are numbers, and none of them was typed as text."""
    return float in map(type, cells) and not any(isinstance(c, str) and any(map(str.isdigit, c)) for c in cells)


def _as_typed(cell: Any) -> str | None:
    """What a person would have typed into the cell."""
    return (repr(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)) or None
