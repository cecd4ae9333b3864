"""Routes for making experiments and steering their runs."""

from typing import Any, Literal

from fastapi import APIRouter
from fastapi.responses import FileResponse, Response
from pydantic import Field

from tabpilot.experiment.folder import HOLDOUT, REPORT
from tabpilot.scoring.model import MODEL_FILE
from tabpilot.web.api.common import Body, Home, Name, Renaming
from tabpilot.workspace.database import Missing, Row
from tabpilot.workspace.progress import progress

router = APIRouter(prefix="/experiments", tags=["experiments"])
_FILES = {"model": MODEL_FILE, "report": REPORT, "holdout": HOLDOUT}


class NewExperiment(Body):
    name: Name | None = None
    dataset: int
    validation: int | None = None
    test: int | None = None
    recipes: list[int] = []
    settings: dict[str, Any] = {}


class Opening(Body):
    folder: str = Field(pattern=r"^[^\x00]+$", max_length=1000)
    trust: bool = False


class Effort(Body):
    time_limit: float | None = Field(None, gt=0)
    accuracy: int | None = Field(None, ge=1, le=10)


@router.get("")
def list_experiments(home: Home, active: bool = False) -> list[Row]:
    return home.experiments.active() if active else home.experiments.all()


@router.post("", status_code=201)
def create_experiment(home: Home, given: NewExperiment) -> Row:
    return home.experiments.create(given.model_dump(exclude={"name"}), given.name)


@router.post("/preview")
def preview(home: Home, given: NewExperiment) -> Row:
    return home.experiments.preview(given.model_dump())


@router.post("/open", status_code=201)
def open_folder(home: Home, given: Opening) -> Row:
    return home.experiments.open(given.folder, given.trust)


@router.get("/{id}")
def get_experiment(home: Home, id: int) -> Row:
    return progress(home, id)


@router.patch("/{id}")
def rename_experiment(home: Home, id: int, given: Renaming) -> Row:
    home.experiments.rename(id, given.name)
    return home.experiments.get(id)


@router.post("/{id}/finish")
def finish(home: Home, id: int) -> Row:
    home.queue.finish(id)
    return home.experiments.get(id)


@router.post("/{id}/cancel")
def cancel(home: Home, id: int) -> Row:
    home.queue.cancel(id)
    return home.experiments.get(id)


@router.post("/{id}/resume")
def resume(home: Home, id: int, given: Effort | None = None) -> Row:
    home.queue.resume(id, given.model_dump(exclude_none=True) if given else {})
    return home.experiments.get(id)


@router.get("/{id}/download/{what}")
def download(home: Home, id: int, what: Literal["model", "report", "holdout"]) -> Response:
    path = home.experiments.folder(home.experiments.get(id)) / _FILES[what]
    if not path.is_file():
        raise Missing(f"This experiment has no {what} yet.")
    if what == "report":
        return FileResponse(path, filename=path.name)
    # Read at once, since a run replaces these files as it goes.
    headers = {"Content-Disposition": f'attachment; filename="{path.name}"'}
    return Response(path.read_bytes(), headers=headers, media_type="application/octet-stream")


@router.delete("/{id}", status_code=204)
def delete_experiment(home: Home, id: int) -> None:
    home.experiments.delete(id)
