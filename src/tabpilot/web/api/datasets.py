"""Routes for data sets."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import FileResponse
from pydantic import Field
from starlette.background import BackgroundTask

from tabpilot.data.example import loans
from tabpilot.data.outputs import write_table
from tabpilot.data.sources import load_table
from tabpilot.settings import Kind
from tabpilot.web.api.common import Body, Home, Name, Renaming, download_name
from tabpilot.workspace.database import Row, plain

router = APIRouter(prefix="/datasets", tags=["data sets"])


class Upload(Body):
    name: Name
    sheet: str | None = None
    table: str | None = None
    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    date_order: str | None = None


class Connection(Body):
    address: str
    table: str | None = None
    query: str | None = None


class Correction(Body):
    column: str
    kind: Kind


class Split(Body):
    shares: list[float] = Field([80, 20], min_length=2, max_length=3)
    target: str | None = None
    group_column: str | None = None
    time_column: str | None = None
    seed: int = Field(0, ge=0)


class Wrangling(Body):
    name: Name | None = None
    tables: dict[str, int] = {}
    sql: str | None = None
    code: str | None = None
    recipe: int | None = None
    drop_duplicates: bool | list[str] = False
    drop_missing: bool | list[str] = False
    fill_missing: Any = None


@router.get("")
def list_datasets(home: Home) -> list[Row]:
    return home.datasets.all()


@router.post("", status_code=201)
async def upload(home: Home, request: Request, given: Annotated[Upload, Query()]) -> Row:
    """The body is the file itself."""
    with TemporaryDirectory(dir=home.scratch) as folder:
        with (path := Path(folder, "upload")).open("wb") as file:
            async for chunk in request.stream():
                file.write(chunk)
        return await run_in_threadpool(home.datasets.add_file, path, **given.model_dump())


@router.post("/database", status_code=201)
def connect(home: Home, given: Connection) -> Row:
    return home.datasets.add_query(given.address.strip(), given.table, given.query)


@router.post("/example", status_code=201)
def add_example(home: Home) -> Row:
    return home.datasets.add(loans(5000), "Example loans", "Made up by tabpilot")


@router.get("/{id}")
def get_dataset(home: Home, id: int) -> Row:
    return home.datasets.get(id) | {"columns": home.datasets.columns(id)}


@router.get("/{id}/rows")
def get_rows(
    home: Home,
    id: int,
    start: Annotated[int, Query(ge=0, lt=2**31)] = 0,
    count: Annotated[int, Query(ge=1, le=1000)] = 50,
) -> list[Row]:
    return plain(home.datasets.rows(id, start, count).to_dicts())


@router.get("/{id}/profile")
def get_profile(home: Home, id: int) -> Row:
    return home.datasets.profile(id)


@router.get("/{id}/download")
def download_dataset(home: Home, id: int, format: Literal["csv", "parquet", "xlsx"] = "csv") -> FileResponse:
    name, folder = download_name(home.datasets.get(id)["name"], format), Path(mkdtemp(dir=home.scratch))
    try:
        write_table(load_table(home.datasets.path(id)), folder / f"rows.{format}")
    except BaseException:
        shutil.rmtree(folder)
        raise
    return FileResponse(folder / f"rows.{format}", filename=name, background=BackgroundTask(shutil.rmtree, folder))


@router.patch("/{id}")
def rename_dataset(home: Home, id: int, given: Renaming) -> Row:
    home.datasets.rename(id, given.name)
    return home.datasets.get(id)


@router.post("/{id}/kinds")
def correct_kind(home: Home, id: int, given: Correction) -> Row:
    home.datasets.correct(id, given.column, given.kind)
    return get_dataset(home, id)


@router.post("/{id}/split", status_code=201)
def split(home: Home, id: int, given: Split) -> list[Row]:
    return home.datasets.split(id, **given.model_dump())


@router.post("/{id}/wrangle", status_code=201)
def wrangle(home: Home, id: int, given: Wrangling) -> list[Row]:
    return home.datasets.wrangle(id, **given.model_dump())


@router.delete("/{id}", status_code=204)
def delete_dataset(home: Home, id: int) -> None:
    home.datasets.delete(id)
