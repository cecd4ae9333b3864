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

_NOTES_NAME = re.compile(
    r"(?i)\W*(data )?(notes?|read.?me|about|cover( page| sheet)?|info|legend|glossary|dictionary|instructions)\W*"
)
_WIDEST_NOTES, _LONGEST_NOTES = 4, 200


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
    largest = max(sheets, key=lambda one: (one.height > 1 and one.width > 1, one.height * one.width))
    chosen = next(one for one in sheets if one is largest or not _holds_notes(one, largest))
    if others := [one for one in sheets if one is not chosen]:
        titles = listed(one.name for one in others)
        message = f"Sheet {chosen.name!r} of {name} is read. It also has {titles}; choose with sheet."
        only_notes = all(_NOTES_NAME.fullmatch(one.name) and _is_few_words(one) for one in others)
        findings.append(Finding("other-sheets", (), message, "note" if only_notes else "warning"))
    return chosen


def _holds_notes(sheet: Any, largest: Any) -> bool:
    """Notes are named as notes, or are too slight for a table and do not start with the largest sheet's columns."""
    if sheet.height <= 1 or _NOTES_NAME.fullmatch(sheet.name):
        return True
    dwarfed = 10 * sheet.height * sheet.width < largest.height * largest.width
    if sheet.width > 1 and not (dwarfed and _is_few_words(sheet)):
        return False
    return not _top_cells(sheet, 1) <= _top_cells(largest, HEAD_ROWS)


def _is_few_words(sheet: Any) -> bool:
    """Whether it is narrow and short, and has no numbers or dates."""
    small = sheet.width <= _WIDEST_NOTES and sheet.height <= _LONGEST_NOTES
    return small and all(isinstance(cell, str) for row in sheet.to_python() for cell in row)


def _top_cells(sheet: Any, rows: int) -> set[str]:
    return {str(cell).strip().lower() for row in sheet.to_python(nrows=rows) for cell in row} - {""}


def _is_numeric(cells: tuple[Any, ...]) -> bool:
    """Whether there are numbers, and none of them was typed as text."""
    has_numbers = not {int, float}.isdisjoint(map(type, cells))
    return has_numbers and not any(isinstance(cell, str) and any(map(str.isdigit, cell)) for cell in cells)


def _as_typed(cell: Any) -> str | None:
    """What a person would have typed into the cell."""
    return (repr(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)) or None
