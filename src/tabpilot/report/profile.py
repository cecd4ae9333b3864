"""A table's profile, in the terminal and as a page."""

from pathlib import Path
from typing import Any

from tabpilot.analysis.profile import ColumnProfile, Profile, profile_table
from tabpilot.data.outputs import refuse_overwriting
from tabpilot.errors import counted
from tabpilot.report.fragments import render_fragment
from tabpilot.report.numbers import number
from tabpilot.report.pages import write_page

_BLOCKS = " ▁▂▃▄▅▆▇█"


def profile(data: Any, target: str | None = None, *, report: str | Path | None = None) -> Profile:
    """Describe each column, and find duplicates, related columns and, given a `target`, its balance and likely leaks.

    `report` names an HTML page to write.
    """
    if report is not None:
        refuse_overwriting(Path(report), [data])
    result = profile_table(data, target)
    if report is not None:
        write_page(Path(report), "profile.html", profile=result, shown=_shown, share=_share)
    return result


def profile_fragment(result: Profile | dict[str, Any]) -> str:
    return render_fragment("profile.html", profile=result, shown=_shown, share=_share)


def show_profile(result: Profile) -> None:
    from rich.console import Console
    from rich.table import Table

    console = Console(markup=False, highlight=False, emoji=False)
    console.width = console.width if console.is_terminal else 160

    def plain(text: str) -> str:
        """No control codes, and nothing that the terminal cannot show."""
        text = "".join(letter if letter.isprintable() else " " for letter in text)
        return text.encode(console.encoding, "replace").decode(console.encoding)

    lines = [
        f"{result.source}: {counted(result.rows, 'row')}, {counted(len(result.columns), 'column')}, "
        f"{counted(result.duplicates, 'duplicate')}"
    ]
    if target := result.target:
        lines.append(f"Target: {target.task}")
        balance = [f"{label} {_share(share)}" for label, share in [*target.balance.items()][:10]]
        lines += [f"Balance: {', '.join(balance)}"] if balance else []
    console.print("\n".join(map(plain, lines)) + "\n", soft_wrap=True)
    table = Table("column", "kind", "missing", "distinct", "outliers", "values", box=None, pad_edge=False)
    for counts in table.columns[2:5]:
        counts.justify = "right"
    for one in result.columns.values():
        figures = (_share(one.missing), f"{one.distinct:,}", f"{one.outliers:,}" if one.summary else "")
        table.add_row(plain(one.name), one.kind, *figures, plain(_values(one, result.rows, console.encoding)))
    console.print(table)
    lines = [f"Related: {r.one} and {r.other} ({r.measure} {r.strength:.2f})" for r in result.related[:10]]
    console.print("\n".join(map(plain, ["", *lines, *map(str, result.findings)])), soft_wrap=True)


def _values(column: ColumnProfile, rows: int, encoding: str) -> str:
    if not column.histogram:
        return ", ".join(f"{value[:20]} {_share(count / rows)}" for value, count in column.commonest[:4])
    most = max(count for _, count in column.histogram)
    bars = "".join(_BLOCKS[-(-8 * count // most)] for _, count in column.histogram) if "utf" in encoding else ""
    low, median, high = (_shown(column.summary[name]) for name in ("min", "median", "max"))
    return f"{bars:<20} {low} to {high}, median {median}"


def _shown(value: float | str) -> str:
    return value if isinstance(value, str) else number(value)


def _share(share: float) -> str:
    return "<0.1%" if 0 < share < 0.001 else f"{share:.1%}" if share else "0%"
