"""The error that users can fix, and help with wording it."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class TabpilotError(ValueError):
    """A mistake in the data or settings. The message names the thing, the value and the way out."""


@contextmanager
def blaming(doing: str) -> Iterator[None]:
    """Another library's failure becomes an error that says what was being done."""
    try:
        yield
    except TabpilotError:
        raise
    except Exception as error:
        raise TabpilotError(f"{doing} failed: {type(error).__name__}: {error!s:.500}") from error


def listed(names: Iterable[object], most: int = 8) -> str:
    """Quote names for a message, cutting a long list short."""
    quoted = [repr(name) for name in names]
    return ", ".join(quoted[:most]) + (f" and {len(quoted) - most:,} more" if len(quoted) > most else "")


def counted(count: int, one: str, several: str | None = None) -> str:
    """A count with its noun.

    >>> counted(1, "worker"), counted(1200, "worker"), counted(2, "row is", "rows are")
    ('1 worker', '1,200 workers', '2 rows are')
    """
    return f"{count:,} {one if count == 1 else several or one + 's'}"


def unknown(what: str, name: object, choices: Iterable[str]) -> TabpilotError:
    """The error for a name that is not among `choices`, with the nearest match if there is one."""
    by_lower_case = {choice.lower(): choice for choice in choices}
    parts = [part.strip() for part in str(name).split(",") if part.strip()]
    if "," in str(name) and parts and all(part.lower() in by_lower_case for part in parts):
        advice = "Separate several names with spaces, not commas; in Python or TOML, give a list."
        return TabpilotError(f"There is no {what} {name!r}. {advice}")
    nearest = get_close_matches(str(name).lower(), by_lower_case, n=1)
    if nearest:
        return TabpilotError(f"There is no {what} {name!r}. Did you mean {by_lower_case[nearest[0]]!r}?")
    return TabpilotError(f"There is no {what} {name!r}. Choose from {listed(by_lower_case.values(), 25)}.")
