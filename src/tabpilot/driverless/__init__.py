"""A host for recipes that were written for Driverless AI. It adapts them to our contracts; nothing else knows of it."""

import ast
from importlib.util import find_spec
from typing import Any

from tabpilot.errors import TabpilotError
from tabpilot.recipes.cards import Card
from tabpilot.scoring.steps.custom import Source


def cards(source: Source) -> list[Card]:
    """The recipes in a file that imports `h2oaicore` or is live code. There are none in any other file."""
    tree = ast.parse(source.text, source.filename)
    if not (is_live_code(tree) or any(map(_imports_host, ast.walk(tree)))):
        return []
    require_extra()
    from tabpilot.driverless.adapters import hosted_cards

    return hosted_cards(Source(source.filename, source.text, host=__name__))


def execute(source: Source, namespace: dict[str, Any]) -> None:
    """Run a recipe file, when it is first read or when a model that holds it is."""
    require_extra()
    from tabpilot.driverless.host import run_file

    run_file(source, namespace)


def require_extra() -> None:
    if not (find_spec("datatable") and find_spec("pandas")):
        raise TabpilotError(
            "Recipes for Driverless AI need datatable and pandas, on Python 3.12. "
            """Run pip install ".[driverless]" in tabpilot's folder."""
        )


def is_live_code(node: ast.AST) -> bool:
    """Live code is the bare body of a function, so it returns outside any."""
    inner = (child for child in ast.iter_child_nodes(node) if not isinstance(child, ast.FunctionDef | ast.ClassDef))
    return isinstance(node, ast.Return) or any(map(is_live_code, inner))


def _imports_host(node: ast.AST) -> bool:
    names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else [getattr(node, "module", None)]
    return any(str(name).split(".")[0] == "h2oaicore" for name in names)
