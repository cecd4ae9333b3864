"""Writing a file so that nobody ever sees half of it."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tabpilot.errors import TabpilotError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a scratch path to write to, and move it over `path` only if the writing succeeds."""
    scratch = path.with_name(f".{uuid.uuid4().hex[:8]}-{path.name}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield scratch
            scratch.replace(path)
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        raise TabpilotError(f"Cannot write {path}: {error.strerror or error}.") from error
