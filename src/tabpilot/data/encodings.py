"""From a text file's bytes to UTF-8."""

import codecs
import re
import shutil
from pathlib import Path
from tempfile import mkstemp

from tabpilot.errors import TabpilotError
from tabpilot.findings import Finding

_BLOCK = 1 << 17
_WIDE = re.compile(rb"\xff\xfe|\xfe\xff|.?\0")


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
    """The first lines that are not plain ASCII, however late they come."""
    with path.open("rb") as file:
        if _WIDE.match(block := file.read(_BLOCK)):
            return block
        while block and block.isascii():
            block = file.read(_BLOCK)
        return b"\n".join(line for line in (block + file.readline()).splitlines() if not line.isascii())


def _detect(block: bytes, name: str) -> str:
    """A few accents or currency signs say nothing about a language, so other scripts need a whole word of theirs."""
    if not block:
        return "utf_8"
    from charset_normalizer import from_bytes

    others = ["cp1251", "gb18030", "cp932", "cp949"] if re.search(rb"[\x80-\xff]{4}", block) else []
    candidates = ["utf_16", "utf_32", "utf_16_le", "utf_16_be"] if _WIDE.match(block) else ["utf_8", "cp1252", *others]
    matches = from_bytes(block, cp_isolation=candidates, threshold=10, preemptive_behaviour=False)
    chaos = {encoding: match.chaos for match in matches for encoding in match.could_be_from_charset}
    if not chaos:
        raise TabpilotError(f"{name} is not a table in a known format, or its encoding is unusual: set encoding.")
    # Valid UTF-8 is hardly ever chance. Otherwise a later candidate must read clearly better than an earlier one.
    return min(chaos, key=lambda encoding: (encoding != "utf_8", chaos[encoding] + 0.06 * candidates.index(encoding)))
