"""tabpilot recipes list, new and check."""

import textwrap
from importlib.resources import files
from pathlib import Path
from typing import Any, get_args

import tabpilot as tp
from tabpilot.cli.parsing import add_command
from tabpilot.cli.results import CHECK_FAILED
from tabpilot.recipes.declare import Kind

_MARKS = {"passed": "ok", "loaded": "loaded", "failed": "FAILED"}


def add_commands(commands: Any) -> None:
    group = commands.add_parser("recipes", help="List, write and check recipes.")
    actions = group.add_subparsers(title="commands", metavar="COMMAND", required=True)
    parser = add_command(actions, "list", list_recipes)
    parser.add_argument("paths", metavar="FILE", nargs="*", help="recipe files or folders to list as well")

    parser = add_command(actions, "new", new)
    parser.add_argument(
        "kind", metavar="KIND", nargs="?", default="transformer", choices=get_args(Kind), help="%(choices)s"
    )
    parser.add_argument("--out", metavar="FILE", type=Path, help="by default my_KIND.py")

    parser = add_command(actions, "check", check)
    parser.add_argument("paths", metavar="FILE", nargs="+", help="recipe files or folders")
    parser.add_argument("--data", metavar="DATA", help="rows of your own, for recipes that need particular columns")
    parser.add_argument("--target", metavar="COLUMN", help="the column of DATA to predict")


def list_recipes(paths: list[str]) -> None:
    """Name the built-in recipes, the installed recipe packages and the recipes in any files."""
    from importlib.metadata import entry_points

    from tabpilot.builtin import builtin_registry
    from tabpilot.builtin.text import with_text_recipes
    from tabpilot.metrics.catalogue import METRICS
    from tabpilot.recipes.loading import ENTRY_POINTS, origin_name, origins, read_cards

    registry = with_text_recipes(builtin_registry())
    kinds: dict[str, Any] = {"transformer": registry.offered_transformers, "model": registry.learners}
    rows = [
        (kind, name, (recipe.__doc__ or "").strip().split("\n")[0].removeprefix(f"{type(recipe).__name__}()"))
        for kind, recipes in kinds.items()
        for name, recipe in recipes.items()
    ]
    rows += [("scorer", name, metric.meaning) for name, metric in METRICS.items()]
    rows += [("package", one.name, f"Add it with --recipes {one.name}.") for one in entry_points(group=ENTRY_POINTS)]
    rows += [(card.kind, card.name, f"From {origin_name(o)}.") for o in origins(paths) for card in read_cards(o)]
    width = max(len(name) for _, name, _ in rows)
    for kind, name, about in rows:
        print(f"{kind:<12} {name:<{width}}  {textwrap.shorten(about, 80, placeholder=' ...')}")


def new(kind: str, out: Path | None) -> None:
    """Write a working recipe to start from."""
    from tabpilot.files import replacing

    out = out or Path(f"my_{kind}.py")
    if out.exists():
        raise tp.TabpilotError(f"{out} already exists. Choose another file with --out.")
    with replacing(out) as scratch:
        scratch.write_bytes((files("tabpilot.recipes") / "templates" / f"{kind}.py").read_bytes())
    print(f"Wrote {out}. Next: tabpilot recipes check {out}")


def check(paths: list[str], data: str | None, target: str | None) -> int:
    """Try recipes on small awkward tables. Exits with status 3 if one fails."""
    results = tp.check_recipes(paths, data, target)
    for result in results:
        print(f"{_MARKS[result.status]:<7}{' '.join([result.kind, result.name]).strip()}: {result.message}")
    return 0 if all(result.passed for result in results) else CHECK_FAILED
