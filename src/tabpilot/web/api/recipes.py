"""Routes for custom recipes."""

from fastapi import APIRouter
from pydantic import Field

from tabpilot.web.api.common import Body, Home
from tabpilot.workspace.database import Row

router = APIRouter(prefix="/recipes", tags=["recipes"])


class Recipe(Body):
    source: str = Field(min_length=1, max_length=1_000_000)
    dataset: int | None = None
    target: str | None = None


@router.get("")
def list_recipes(home: Home) -> list[Row]:
    return home.recipes.all()


@router.post("", status_code=201)
def add_recipe(home: Home, given: Recipe) -> Row:
    """Runs the source in another process, to check it."""
    return home.recipes.save(**given.model_dump())


@router.get("/{id}")
def get_recipe(home: Home, id: int) -> Row:
    return home.recipes.get(id) | {"source": home.recipes.source(id)}


@router.put("/{id}")
def replace_recipe(home: Home, id: int, given: Recipe) -> Row:
    return home.recipes.save(id=id, **given.model_dump())


@router.delete("/{id}", status_code=204)
def delete_recipe(home: Home, id: int) -> None:
    home.recipes.delete(id)
