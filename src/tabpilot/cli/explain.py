"""tabpilot explain."""

import sys
import timeit
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import tabpilot as tp
from tabpilot.cli.flags import OUTPUT, add_flags, add_model
from tabpilot.cli.parsing import add_command
from tabpilot.cli.reading import add_data
from tabpilot.cli.results import show
from tabpilot.errors import counted

if TYPE_CHECKING:
    import polars as pl

_VIEWS = {
    "contributions": ("out", "include", "reasons", "direction", "background", "samples", "exact", "output"),
    "overview": ("output",),
    "importance": ("metric", "output"),
    "dependence": ("output",),
    "surrogate": ("depth", "output"),
    "fairness": (),
    "what_if": ("row", "output"),
}
"""The flags that apply to each."""
_OVERVIEW_WORK, _TRIAL_ROWS = 100_000, 10


def add_commands(commands: Any) -> None:
    parser = add_command(commands, "explain", explain)
    add_model(parser)
    add_data(parser, "the rows to explain")
    parser.add_argument("--output", metavar="NAME", help="the class, tag or target to explain; or all, for each row")
    names: dict[str, Any] = {"metavar": "COLUMN", "nargs": "*", "action": "extend"}

    group = parser.add_argument_group("each row's Shapley values and reasons (the default)")
    add_flags(group, "out", "include")
    add = group.add_argument
    add("--reasons", metavar="N", type=int, help="how many reasons to give in words; by default 3")
    add("--direction", choices=["both", "up", "down"], help="give only reasons that raise, or lower, the prediction")
    add("--background", metavar="DATA", help="rows to compare with, in place of the model's made-up ones")
    add("--samples", metavar="N", type=int, help="about how many rows to score for each; by default 2048")
    add("--exact", action="store_true", default=None, help="enumerate every coalition, for up to 16 columns")

    group = parser.add_argument_group("other views")
    view = group.add_mutually_exclusive_group().add_argument
    view("--overview", action="store_true", default=None, help="several views on one page; implied by --report")
    view("--importance", action="store_true", default=None, help="permutation importance")
    view("--dependence", **names, help="partial dependence and ICE; by default of the six most important")
    view("--surrogate", action="store_true", default=None, help="a small tree that imitates the model")
    view("--fairness", **names, help="results for each group; by default of the protected columns")
    view("--what-if", metavar="COLUMN=VALUE", nargs="+", action="extend", help="score one row with these changes")
    group.add_argument("--row", metavar="N", type=int, help="the row for --what-if, counted from 1")
    group.add_argument("--depth", metavar="N", type=int, help="the depth of the tree; by default 3")
    add_flags(parser, "metric", *OUTPUT)


def explain(model: str, data: "tp.Source", trust: bool, as_json: bool, report: Path | None, **flags: Any) -> None:
    """Say why a model predicts what it does: for each row, over all rows, or for each group."""
    from tabpilot.data.sources import load_table

    options = {name: value for name, value in flags.items() if value is not None}
    view = next((name for name in _VIEWS if name in options), "overview" if report or as_json else "contributions")
    named = options.pop(view, None)
    for name in options.keys() - _VIEWS[view]:
        views = " or ".join(one.replace("_", "-") for one, its in _VIEWS.items() if name in its)
        raise tp.TabpilotError(f"--{name} applies only to {views}, and this is {view.replace('_', '-')}. Leave it out.")
    if view == "contributions":
        _write_contributions(model, data, trust, **options)
    else:
        result, *tables = _analyse(view, tp.load(model, trust), load_table(data), named, **options)
        show(result, as_json, report, *tables)


def _write_contributions(
    model: str, data: "tp.Source", trust: bool, out: Path | None = None, include: Any = None, **options: Any
) -> None:
    from tabpilot.data.outputs import check_output, with_input_columns, write_table
    from tabpilot.data.sources import load_table

    check_output(out, [data, model, *filter(None, [options.get("background")])])
    scorer, rows = tp.load(model, trust), load_table(data)
    if include:
        with_input_columns(rows.clear().select(), rows.clear(), include)  # Refuses a wrong name before the long work.
    options.setdefault("reasons", 3)
    if len(rows) > 20 * _TRIAL_ROWS:
        _say_how_long(partial(tp.explain, scorer, rows.head(_TRIAL_ROWS), **options), len(rows))
    table = tp.explain(scorer, rows, **options)
    rows = rows[table["row"]] if "row" in table else rows
    write_table(table if include is None else with_input_columns(table, rows, include or rows.columns), out)


def _say_how_long(trial: Callable[[], object], rows: int) -> None:
    with warnings.catch_warnings(action="ignore"):
        minutes = min(timeit.repeat(trial, number=1, repeat=2)) * rows / _TRIAL_ROWS / 60
    if minutes >= 1:
        print(f"{rows:,} rows will take about {minutes:,.0f} min. Fewer --samples are quicker.", file=sys.stderr)


def _analyse(view: str, model: "tp.Model", rows: "pl.DataFrame", named: Any, **options: Any) -> tuple[Any, ...]:
    """The result, and then the tables to print."""
    result: Any
    match view:
        case "importance":
            return (result := tp.importance(model, rows, **options)), result.columns
        case "dependence":
            return (result := tp.dependence(model, rows, named, **options)), *result.curves.values()
        case "surrogate":
            return (result := tp.surrogate(model, rows, **options)), result.rules
        case "fairness":
            result = tp.fairness(model, rows, named)
            tables = [
                part for target, column, table in result.summaries() for part in (f"{target}, by {column}", table)
            ]
            return result, *tables, result.gaps, result.proxies
        case "what_if":
            row = _one_row(rows, options.pop("row", None))
            return (result := tp.what_if(model, row, _changes(named, rows.columns), **options)), result.effects
    from tabpilot.explaining.overview import MOST_ROWS, overview
    from tabpilot.explaining.subject import Subject

    subject = Subject.of(model)
    result = overview(subject, subject.read(rows, MOST_ROWS), _OVERVIEW_WORK, **options)
    return (
        result,
        result.importance.columns,
        *([result.surrogate.verdict, result.surrogate.rules] if result.surrogate else []),
    )


def _one_row(rows: "pl.DataFrame", number: int | None) -> "pl.DataFrame":
    if number is None and len(rows) == 1:
        return rows
    if number is None or not 1 <= number <= len(rows):
        raise tp.TabpilotError(f"DATA has {counted(len(rows), 'row')}. Choose one with --row, from 1 to {len(rows):,}.")
    return rows[[number - 1]]


def _changes(pairs: list[str], columns: list[str]) -> dict[str, str]:
    """A name and a value may both hold an equals sign, so a column's own name is tried first."""
    changes = {}
    for pair in pairs:
        if "=" not in pair:
            raise tp.TabpilotError(f"--what-if takes COLUMN=VALUE, not {pair!r}.")
        name = max((name for name in columns if pair.startswith(f"{name}=")), key=len, default=pair.partition("=")[0])
        changes[name] = pair[len(name) + 1 :]
    return changes
