"""What a recipe's source tells about a check that it did not pass."""

import ast
import re
from collections.abc import Iterator

import polars as pl

from tabpilot.recipes.cards import Card
from tabpilot.recipes.samples import KINDS


def missing_column(card: Card, error: Exception) -> str | None:
    """What the recipe wants, if the error is about a column that its source names and the made-up rows lack."""
    cause = error.__cause__
    if isinstance(cause, AssertionError) and re.search(r"\.(names|columns)\b", str(error)):
        return "columns of its own"
    absent = re.search(r"(?i)column.*(not (found|present|exist|in)|missing)|find column", str(cause))
    if not (isinstance(cause, KeyError | pl.exceptions.ColumnNotFoundError) or absent):
        return None
    literals = [node.value for node in _nodes(card) if isinstance(node, ast.Constant) and isinstance(node.value, str)]
    named = [
        name
        for name in literals
        if name and re.search(f"(['\"`]|olumn ){re.escape(name)}(['\"`]| does| in)", str(cause))
    ]
    wanted = [*named, *card.inputs.columns]
    return next((f"a column {name!r}" for name in wanted if name not in KINDS), None)


def where_to_look(card: Card) -> str:
    """Where to look, for a fault that raised nothing: the method that scores, or else the recipe's first line."""
    for node in _nodes(card):
        if isinstance(node, ast.ClassDef | ast.FunctionDef) and node.name in (card.name, *card.aliases):
            names = ("transform", "predict_proba", "predict", "score")
            method = next((part for part in node.body if getattr(part, "name", "") in names), node)
            return f" See {card.code.source and card.code.source.filename}, line {method.lineno}."
    return ""


def _nodes(card: Card) -> Iterator[ast.AST]:
    return ast.walk(ast.parse(card.code.source.text if card.code.source else ""))
