"""The pages of custom recipes."""

from importlib.resources import files
from typing import get_args

from fastapi import APIRouter, Request
from fastapi.responses import Response

from tabpilot.recipes.declare import Kind
from tabpilot.web.api.common import Home
from tabpilot.web.api.recipes import get_recipe
from tabpilot.web.rendering import page

router = APIRouter(prefix="/recipes")


@router.get("")
def recipes(request: Request, home: Home, example: Kind | None = None) -> Response:
    source = ""
    if example:  # Its first line says how to use it from the command line.
        source = (files("tabpilot.recipes") / f"templates/{example}.py").read_text("utf-8").partition("\n")[2].lstrip()
    values = {"recipes": home.recipes.all(), "datasets": home.datasets.all(), "kinds": get_args(Kind)}
    return page(request, "recipes.html", source=source, **values)


@router.get("/{id}")
def recipe(request: Request, home: Home, id: int) -> Response:
    return page(request, "recipe.html", recipe=get_recipe(home, id), datasets=home.datasets.all())
