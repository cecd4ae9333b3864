"""What the routes share."""

import re
from typing import Annotated

from fastapi import Depends, Request
from pydantic import BaseModel, ConfigDict, StringConstraints

from tabpilot.workspace.home import Workspace


async def _workspace(request: Request) -> Workspace:
    return request.app.state.workspace


Home = Annotated[Workspace, Depends(_workspace)]
Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=255)]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Renaming(Body):
    name: Name


def download_name(name: str, suffix: str) -> str:
    """Letters and digits only, so that it is safe in a header and on any disk."""
    stem = re.sub(r"(?i)\.(csv|tsv|txt|parquet|xlsx?|jsonl?|gz|zip)\b", "", name)
    return (re.sub(r"\W+", "-", stem).strip("-")[:80] or "download") + f".{suffix}"
