"""Routes that use an experiment's model. An answer's `html` is the same result, as the report would show it."""

from fastapi import APIRouter
from pydantic import Field

from tabpilot.web.api.common import Body, Home
from tabpilot.web.rendering import render
from tabpilot.workspace import explanations, models
from tabpilot.workspace.database import Row

router = APIRouter(tags=["models"])


class Rows(Body):
    dataset: int


class Forecasting(Body):
    future: int | None = None
    history: int | None = None


class OneRow(Body):
    """With no data set, the training rows are used. Rows count from 1."""

    dataset: int | None = None
    row: int = Field(ge=1, lt=2**31)


class Changes(OneRow):
    changes: dict[str, str | float | bool | None] = {}


class Viewing(Body):
    dataset: int | None = None
    view: explanations.View
    columns: list[str] = []


class Comparing(Rows):
    experiments: list[int] = Field(min_length=2, max_length=12)


@router.post("/experiments/{id}/predictions", status_code=201)
def predict(home: Home, id: int, given: Rows) -> Row:
    """The answer is a new data set."""
    return models.predict(home, id, given.dataset)


@router.post("/experiments/{id}/forecasts", status_code=201)
def forecast(home: Home, id: int, given: Forecasting) -> Row:
    """The answer is a new data set."""
    dataset = models.forecast(home, id, given.future, given.history)
    rows = home.datasets.rows(dataset["id"], count=dataset["height"])
    return dataset | {"html": render("experiment/forecast.html", dataset=dataset, rows=rows)}


@router.post("/experiments/{id}/evaluations", status_code=201)
def evaluate(home: Home, id: int, given: Rows) -> Row:
    return home.evaluations.add(id, given.dataset)


@router.get("/experiments/{id}/evaluations")
def list_evaluations(home: Home, id: int) -> list[Row]:
    return home.evaluations.of(home.experiments.get(id)["id"])


@router.get("/evaluations/{id}")
def get_evaluation(home: Home, id: int) -> Row:
    return home.evaluations.result(id)


@router.post("/experiments/{id}/explanation")
def explain_row(home: Home, id: int, given: OneRow) -> Row:
    result = explanations.explain_row(home, id, given.dataset, given.row)
    return result | {"html": render("experiment/row.html", result=result, id=id, given=given)}


@router.post("/experiments/{id}/what-if")
def what_if(home: Home, id: int, given: Changes) -> Row:
    return explanations.what_if(home, id, given.dataset, given.row, given.changes)


@router.post("/experiments/{id}/views")
def explain_model(home: Home, id: int, given: Viewing) -> Row:
    return explanations.explain_model(home, id, given.dataset, given.view, given.columns)


@router.post("/comparisons")
def compare(home: Home, given: Comparing) -> Row:
    return models.compare(home, given.experiments, given.dataset)
