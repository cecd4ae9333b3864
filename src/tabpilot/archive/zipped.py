"""Writing and reading the zip, which has two members. The CRC-32 of each is its checksum."""

import json
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from tabpilot import __version__
from tabpilot.archive.arrays import Packer, Unpacker
from tabpilot.archive.stored import TYPES, Stored, build_checked, require
from tabpilot.errors import TabpilotError
from tabpilot.files import replacing

FORMAT = 2
MOST_NESTING = 40
_MANIFEST, _ARRAYS = "manifest.json", "arrays.bin"


def manifest_limit(file_size: int) -> int:
    return max(8 * 10**6, 50 * file_size)


def arrays_limit(file_size: int) -> int:
    return max(200 * 10**6, 200 * file_size)


def write_archive(path: Path, root: object, *, compress: bool = True) -> None:
    packer = Packer(compress)
    manifest = json.dumps({"format": FORMAT, "tabpilot": __version__, "content": _encode(root, packer.pack)})
    if compress and packer.unpacked > arrays_limit(packer.size):  # It would pass for a decompression bomb.
        return write_archive(path, root, compress=False)
    deflates = compress and len(manifest) <= manifest_limit(packer.size)
    with replacing(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        archive.writestr(_MANIFEST, manifest, zipfile.ZIP_DEFLATED if deflates else zipfile.ZIP_STORED)
        with archive.open(_ARRAYS, "w", force_zip64=True) as member:
            member.writelines(packer.parts)
    return None


def read_archive[T](path: Path, expected: type[T], trust: bool = False) -> T:
    try:
        root = _read(path, trust)
    except _Refusal as refusal:
        raise TabpilotError(f"{path} {refusal}") from None
    except Exception as error:  # Foreign bytes can trip the zip reader, the parser or a check in any way at all.
        if isinstance(error, OSError) and error.filename:
            raise TabpilotError(f"Cannot read {path}: {error.strerror}.") from error
        reason = str(error).rstrip(".")[:300] or type(error).__name__
        raise TabpilotError(f"{path} is damaged or is not a tabpilot file ({reason}).") from error
    if not isinstance(root, expected):
        raise TabpilotError(f"{path} is a tabpilot file, but not a {expected.__name__.lower()}.")
    return root


def array_bytes(root: object) -> int:
    """The size of all the arrays in a record, before compression."""
    sizes: list[int] = []

    def measure(array: np.ndarray) -> dict[str, Any]:
        sizes.append(array.nbytes)
        return {}

    _encode(root, measure)
    return sum(sizes)


class _Refusal(Exception):
    """The file is sound, but will not be opened. The message follows its name."""


def _read(path: Path, trust: bool) -> Any:
    size = path.stat().st_size
    require(path.is_file(), "it is not a regular file")
    with zipfile.ZipFile(path) as archive:
        manifest = json.loads(_member(archive, _MANIFEST, manifest_limit(size)))
        if manifest["format"] > FORMAT:
            raise _Refusal(
                f"has format {manifest['format']}, from tabpilot {manifest['tabpilot']!s:.40}. This is tabpilot "
                f"{__version__}, which reads up to format {FORMAT}. Upgrade tabpilot to open it."
            )
        arrays = Unpacker(_member(archive, _ARRAYS, size), arrays_limit(size))
    return _Decoder(arrays, trust).decode(manifest["content"], 0)


def _member(archive: zipfile.ZipFile, name: str, limit: int) -> bytes:
    listed = archive.getinfo(name)
    require(listed.file_size <= limit, f"its {name} passes {limit / 1e6:,.1f} MB, the limit for its size")
    require(listed.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED), "its compression is unknown")
    with archive.open(listed) as member:
        return member.read(listed.file_size + 1)  # Without a length, it would inflate more than the size listed.


def _encode(value: Any, pack: Callable[[np.ndarray], dict[str, Any]]) -> Any:
    if isinstance(value, Stored):
        return {"$": type(value).__name__, **{name: _encode(item, pack) for name, item in value.__getstate__().items()}}
    if isinstance(value, np.ndarray):
        return {"$": "array", **pack(value)}
    if isinstance(value, dict):
        return {"$": "dict", "items": {key: _encode(item, pack) for key, item in value.items()}}
    if isinstance(value, list | tuple):
        return [item if isinstance(item, str) else _encode(item, pack) for item in value]
    return value.item() if isinstance(value, np.generic) else value


@dataclass(frozen=True)
class _Decoder:
    arrays: Unpacker
    trust: bool

    def decode(self, value: Any, depth: int) -> Any:
        if not isinstance(value, list | dict):
            require(not isinstance(value, int) or abs(value) < 2**64, "a whole number passes 64 bits")
            return value
        require(depth < MOST_NESTING, f"its records nest more than {MOST_NESTING} deep, which is the limit")
        if isinstance(value, list):
            return tuple(item if isinstance(item, str | float) else self.decode(item, depth + 1) for item in value)
        kind = value.pop("$")
        if kind == "array":
            return self.arrays.unpack(value)
        items = value["items"] if kind == "dict" else value
        fields = {name: self.decode(item, depth + 1) for name, item in items.items()}
        return fields if kind == "dict" else self._build(kind, fields)

    def _build(self, kind: str, fields: dict[str, Any]) -> Stored:
        require(kind in TYPES, f"there is no kind of record named {kind!r}")
        if TYPES[kind].runs_code and not self.trust:
            raise _Refusal(
                f"holds the custom recipe {fields['name']!r}. Using it runs Python code from the file, which "
                "can do anything that you can. If you trust where it came from, pass trust=True (or --trust)."
            )
        return build_checked(TYPES[kind], fields)
