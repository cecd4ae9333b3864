"""The styles and scripts that the app shares with the saved reports."""

from pathlib import Path
from typing import Literal

from fastapi import APIRouter
from fastapi.responses import FileResponse

from tabpilot import report
from tabpilot.report.pages import plotly_script

router = APIRouter(prefix="/shared")


@router.get("/plotly.js")
def plotly() -> FileResponse:
    return FileResponse(plotly_script(), headers={"Cache-Control": "private, max-age=86400"})


@router.get("/page.{kind}")
def report_asset(kind: Literal["css", "js"]) -> FileResponse:
    return FileResponse(Path(report.__file__).with_name("templates") / f"page.{kind}")
