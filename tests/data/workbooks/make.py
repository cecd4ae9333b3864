"""Writes the workbooks in this folder. It needs xlwt, pyxlsbwriter and odfpy, which the tests do not."""

from datetime import date
from pathlib import Path

import xlwt
from odf import opendocument, table, text
from pyxlsbwriter import XlsbWriter

HERE = Path(__file__).parent
ROWS = [
    ["zip", "town", "rooms", "size", "sold"],
    ["007", "Zürich", 3, 1.234, date(2024, 1, 31)],
    ["010", "", 4, 2.5, date(2024, 2, 1)],
]

book = xlwt.Workbook()
sheet = book.add_sheet("Homes")
for i, row in enumerate(ROWS):
    for j, value in enumerate(row):
        sheet.write(i, j, value, xlwt.easyxf(num_format_str="dd/mm/yyyy" if isinstance(value, date) else "General"))
book.save(HERE / "book.xls")

with XlsbWriter(str(HERE / "book.xlsb")) as book:
    book.add_sheet("Homes")
    book.write_sheet(ROWS)

book, sheet = opendocument.OpenDocumentSpreadsheet(), table.Table(name="Homes")
book.spreadsheet.addElement(sheet)
for row in ROWS:
    sheet.addElement(line := table.TableRow())
    for value in row:
        kinds = {str: {"valuetype": "string"}, date: {"valuetype": "date", "datevalue": value}}
        line.addElement(cell := table.TableCell(**kinds.get(type(value), {"valuetype": "float", "value": value})))
        cell.addElement(text.P(text=str(value)))
book.save(str(HERE / "book.ods"))
