"""Reading a sheet of an Excel or OpenDocument workbook."""

import re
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

_NOTES_NAME = re.compile(r"(?i)\b(notes?|read ?me|about|cover|info|legend|glossary|dictionary|instructions)\b")


def read_workbook(path: Path, name: str, sheet: str | int | None, findings: list[Finding]) -> pl.DataFrame:
    """`sheet` is a name or a number from 1. By default it is the first visible table that is not notes."""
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
    most_cells = max(one.height * one.width for one in sheets)
    chosen = max(sheets, key=lambda one: (one.height > 1 and one.width > 1, not _holds_notes(one, most_cells)))
    if others := [one.name for one in sheets if one is not chosen]:
        message = f"Sheet {chosen.name!r} of {name} is read. It also has {listed(others)}; choose with sheet."
        only_notes = all(map(_NOTES_NAME.search, others))
        findings.append(Finding("other-sheets", (), message, "note" if only_notes else "warning"))
    return chosen


def _holds_notes(sheet: Any, most_cells: int) -> bool:
    """Notes are smaller than the largest sheet, and are either named as notes or a narrow list that it dwarfs."""
    cells = sheet.height * sheet.width
    return cells < most_cells if _NOTES_NAME.search(sheet.name) else sheet.width <= 4 and 10 * cells < most_cells


def _is_numeric(cells: tuple[Any, ...]) -> bool:
    """Whether there are numbers, and none of them was typed as text."""
    has_numbers = not {int, float}.isdisjoint(map(type, cells))
    return has_numbers and not any(isinstance(cell, str) and any(map(str.isdigit, cell)) for cell in cells)


def _as_typed(cell: Any) -> str | None:
    """What a person would have typed into the cell."""
    return (repr(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)) or None
