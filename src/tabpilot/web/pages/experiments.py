"""The pages of experiments."""

from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request
from fastapi.responses import HTMLResponse, Response

from tabpilot.errors import TabpilotError
from tabpilot.experiment.folder import REPORT
from tabpilot.experiment.recipes import RECIPES
from tabpilot.web.api.common import Home
from tabpilot.web.form import TIME_LIMITS, settings_fields
from tabpilot.web.rendering import page, render
from tabpilot.web.safety import SEALED
from tabpilot.workspace.database import Missing, Row
from tabpilot.workspace.experiments import ACTIVE
from tabpilot.workspace.home import Workspace
from tabpilot.workspace.progress import progress

router = APIRouter()
LISTED = 100
Part = Literal["evaluation", "monitoring"]


@router.get("/")
def experiments(request: Request, home: Home, find: str = "", start: Annotated[int, Query(ge=0)] = 0) -> Response:
    every = home.experiments.all()
    found = [row for row in every if find.casefold().strip() in row["name"].casefold()]
    values = {"experiments": found[start : start + LISTED], "found": len(found), "any": bool(every), "find": find}
    return page(request, "experiments.html", datasets=home.datasets.all(), start=start, listed=LISTED, **values)


@router.get("/experiments/new")
def new(request: Request, home: Home, dataset: int | None = None, like: int | None = None, recipe: int = 0) -> Response:
    """`like` names an experiment whose choices to start from."""
    datasets, recipes = home.datasets.all(), home.recipes.usable("transformer", "model", "scorer")
    given: Row = {"settings": {"accuracy": 5, "time_limit": 600}, "recipes": [recipe]}
    given |= home.experiments.get(like)["request"] if like else {}
    chosen = next((one for one in datasets if one["id"] == (dataset or given.get("dataset"))), None)
    if not (chosen := chosen or next(iter(datasets), None)):
        return page(request, "new.html", datasets=[])
    home.aside.start()
    columns, limit = home.datasets.columns(chosen["id"]), given["settings"].get("time_limit")
    values = {
        "fields": settings_fields([*columns], recipes),
        "limits": [*sorted({float(one) for one in (*TIME_LIMITS, limit) if one}), None],
        "given": given | {"settings": {"column_kinds": chosen["kinds"]} | given["settings"]},
    }
    return page(request, "new.html", dataset=chosen, datasets=datasets, recipes=recipes, like=like, **values)


@router.get("/compare")
def compare(request: Request, home: Home, id: Annotated[list[int], Query(default_factory=list)]) -> Response:
    if not 2 <= len(set(id)) <= 12:
        raise TabpilotError("Tick from 2 to 12 experiments in the list to compare them.")
    rows = [home.experiments.get(one) for one in sorted(set(id))]
    settings = [row["summary"].get("settings", {}) for row in rows]
    names = dict.fromkeys(name for one in settings for name in one)
    differing = [name for name in names if any(one.get(name) != settings[0].get(name) for one in settings)]
    return page(request, "compare.html", experiments=rows, differing=differing, datasets=home.datasets.all())


@router.get("/experiments/{id}")
def overview(request: Request, home: Home, id: int) -> Response:
    return page(request, "experiment/overview.html", experiment=_with_files(home, progress(home, id)))


@router.get("/experiments/{id}/evaluate")
def evaluate(request: Request, home: Home, id: int, batch: int | None = None, part: Part = "evaluation") -> Response:
    experiment, history = _with_files(home, home.experiments.get(id)), home.evaluations.of(id)
    home.aside.start()
    shown = next((row for row in history if batch in (None, row["id"])), None)
    values = {"history": history, "part": part, "shown": shown and home.evaluations.result(shown["id"])}
    return page(request, "experiment/evaluate.html", experiment=experiment, datasets=home.datasets.all(), **values)


@router.get("/experiments/{id}/framed")
def framed_report(home: Home, id: int) -> Response:
    """The saved report, with a script that tells the page around it how tall it is."""
    path = home.experiments.folder(home.experiments.get(id)) / REPORT
    if not path.is_file():
        raise Missing("This experiment has no report yet.")
    content = path.read_bytes() + render("experiment/framed.html").encode()
    return HTMLResponse(content, headers={"Content-Security-Policy": SEALED})


@router.get("/experiments/{id}/{tab}")
def other_tab(request: Request, home: Home, id: int, tab: Literal["report", "explain", "predict"]) -> Response:
    experiment = _with_files(home, home.experiments.get(id))
    record = home.experiments.record(experiment)
    if tab == "predict":
        home.aside.start()
    values = {"columns": record.get("column_kinds", {}), "datasets": home.datasets.all()}
    return page(request, f"experiment/{tab}.html", experiment=experiment, **values)


def _with_files(home: Workspace, row: Row) -> Row:
    folder = home.experiments.folder(row)
    has_report = (
        row["status"] not in ACTIVE and row["summary"].get("status") != "running" and (folder / REPORT).is_file()
    )
    return row | {"folder": str(folder), "has_report": has_report, "has_recipes": (folder / RECIPES).is_file()}
