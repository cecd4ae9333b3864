"""From a text file's bytes to UTF-8."""

import codecs
import shutil
from itertools import islice
from pathlib import Path
from tempfile import mkstemp

from tabpilot.data.parts import Parting
from tabpilot.errors import TabpilotError
from tabpilot.findings import Finding

_UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"]
_CODE_PAGES = ["cp1252", "gb18030", "cp932", "cp949"]  # A table has too few words to tell one-byte pages apart.
_BLOCK_BYTES, _MOST_BLOCKS = 4096, 48


def as_utf8(path: Path, name: str, encoding: str | None, scratch: Path, findings: list[Finding]) -> Path:
    """The file itself if it is UTF-8, and otherwise a copy in `scratch` that is."""
    encoding = encoding or _detect(_sample(path, scratch), name, findings)
    try:
        if codecs.lookup(encoding).name in ("utf-8", "utf-8-sig"):
            return path
        handle, copy = mkstemp(dir=scratch)
        with open(handle, "w", encoding="utf-8", newline="") as out, path.open(encoding=encoding, newline="") as file:
            shutil.copyfileobj(file, out)
    except LookupError:
        raise TabpilotError(f"There is no encoding {encoding!r}. Try utf-8, utf-16 or cp1252.") from None
    except UnicodeError as error:
        raise TabpilotError(f"{name} is not {encoding} text throughout. Set encoding to the right one.") from error
    return Path(copy)


def _sample(path: Path, scratch: Path) -> bytes:
    """The first stretches that are not plain ASCII, however late they come."""
    with path.open("rb") as file:
        blocks = Parting(scratch, _BLOCK_BYTES).blocks(file)
        return b"".join(islice((block for block in blocks if not block.isascii() or 0 in block), _MOST_BLOCKS))


def _detect(sample: bytes, name: str, findings: list[Finding]) -> str:
    if not sample:
        return "utf-8"
    import chardet

    encoding = chardet.detect(sample, include_encodings=_UNICODE + _CODE_PAGES, compat_names=False)["encoding"]
    if encoding is None:
        raise TabpilotError(f"{name} is not a table in a known format, or its encoding is unusual: set encoding.")
    if encoding in _CODE_PAGES:
        message = (
            f"{name} is not Unicode, and is read as {encoding}. If its text looks wrong, set encoding: "
            "cp1250 for Central European text, for example, or cp1251 for Cyrillic."
        )
        findings.append(Finding("guessed-encoding", (), message, "note"))
    return encoding
