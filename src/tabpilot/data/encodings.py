"""From a text file's bytes to UTF-8."""

import codecs
import shutil
from pathlib import Path
from tempfile import mkstemp

from tabpilot.errors import TabpilotError
from tabpilot.findings import Finding

_CANDIDATES = ["utf_8", "utf_16", "utf_16_le", "utf_32", "cp1252", "cp1251", "gb18030", "cp932", "cp949"]


def as_utf8(path: Path, name: str, encoding: str | None, scratch: Path, findings: list[Finding]) -> Path:
    """The file itself if it is UTF-8, and otherwise a copy in `scratch` that is."""
    if encoding is None:
        encoding = _detect(_telling_block(path), name)
        if not encoding.startswith("utf"):
            message = f"{name} is not Unicode, and is read as {encoding}. If its text looks wrong, set encoding."
            findings.append(Finding("guessed-encoding", (), message, "note"))
    try:
        if codecs.lookup(encoding).name == "utf-8":
            return path
        handle, copy = mkstemp(dir=scratch)
        with open(handle, "w", encoding="utf-8", newline="") as out, path.open(encoding=encoding, newline="") as file:
            shutil.copyfileobj(file, out)
    except LookupError:
        raise TabpilotError(f"There is no encoding {encoding!r}. Try utf-8, utf-16 or cp1252.") from None
    except UnicodeError as error:
        raise TabpilotError(f"{name} is not {encoding} text throughout. Set encoding to the right one.") from error
    return Path(copy)


def _telling_block(path: Path) -> bytes:
    """The first lines that are not plain ASCII, however late they come. UTF-16 needs an even number of bytes."""
    with path.open("rb") as file:
        while block := file.read(1 << 16):
            block += file.readline()
            if block.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or b"\0" in block[:2]:
                return block + b"\n" * (len(block) % 2)
            if not block.isascii():
                return b"\n".join(line for line in block.splitlines() if not line.isascii())
    return b""


def _detect(block: bytes, name: str) -> str:
    """Ties go to UTF-8 and then to Western Windows, since a few accents say little about a language."""
    if not block:
        return "utf_8"
    from charset_normalizer import from_bytes

    matches = from_bytes(block, cp_isolation=_CANDIDATES, threshold=10, preemptive_behaviour=False)
    if not matches:
        raise TabpilotError(f"{name} is not a table in a known format, or its encoding is unusual: set encoding.")
    ranked = [
        (m.encoding != "utf_8" or b"\0" in block[:4], m.chaos, "cp1252" not in m.could_be_from_charset) for m in matches
    ]
    return matches[ranked.index(min(ranked))].encoding
