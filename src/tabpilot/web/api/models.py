"""Routes that use an experiment's model. An answer's `html` is the same result, as the report would show it."""

from fastapi import APIRouter
from pydantic import Field

from tabpilot.web.api.common import Body, Home
from tabpilot.workspace import models
from tabpilot.workspace.database import Row

router = APIRouter(tags=["models"])


class Rows(Body):
    dataset: int


class Comparing(Rows):
    experiments: list[int] = Field(min_length=2, max_length=12)


@router.post("/experiments/{id}/predictions", status_code=201)
def predict(home: Home, id: int, given: Rows) -> Row:
    """The answer is a new data set."""
    return models.predict(home, id, given.dataset)


@router.post("/experiments/{id}/evaluations", status_code=201)
def evaluate(home: Home, id: int, given: Rows) -> Row:
    return home.evaluations.add(id, given.dataset)


@router.get("/experiments/{id}/evaluations")
def list_evaluations(home: Home, id: int) -> list[Row]:
    return home.evaluations.of(home.experiments.get(id)["id"])


@router.get("/evaluations/{id}")
def get_evaluation(home: Home, id: int) -> Row:
    return home.evaluations.result(id)


@router.post("/comparisons")
def compare(home: Home, given: Comparing) -> Row:
    return models.compare(home, given.experiments, given.dataset)
