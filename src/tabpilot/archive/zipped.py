"""Writing and reading the zip. The CRC-32 of each member is its checksum."""

import json
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from tabpilot import __version__
from tabpilot.archive.stored import TYPES, Stored, build_checked
from tabpilot.errors import TabpilotError
from tabpilot.files import replacing

FORMAT = 1
T = TypeVar("T")


def write_archive(path: Path, root: object, *, compress: bool = True) -> None:
    method = zipfile.ZIP_DEFLATED if compress else zipfile.ZIP_STORED
    with replacing(path) as scratch, zipfile.ZipFile(scratch, "w", method, compresslevel=1) as archive:

        def put(array: np.ndarray) -> str:
            name = f"arrays/{len(archive.filelist)}.npy"
            # An encoder's int8 weights would take seconds to deflate, and shrink little.
            archive.compression = zipfile.ZIP_STORED if array.dtype == np.uint8 and array.size > 2e7 else method
            with archive.open(name, "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)
            return name

        manifest = {"format": FORMAT, "tabpilot": __version__, "content": _encode(root, put)}
        archive.writestr("manifest.json", json.dumps(manifest), method)


def read_archive(path: Path, expected: type[T], trust: bool = False) -> T:
    def build(kind: str, fields: dict[str, Any]) -> Stored:
        if TYPES[kind].runs_code and not trust:
            raise TabpilotError(
                f"{path} holds the custom recipe {fields['name']!r}. Using it runs Python code from the file, which "
                "can do anything that you can. If you trust where it came from, pass trust=True (or --trust)."
            )
        return build_checked(TYPES[kind], fields)

    try:
        with zipfile.ZipFile(path) as archive:
            manifest = json.loads(archive.read("manifest.json"))
            if manifest["format"] > FORMAT:
                raise TabpilotError(
                    f"{path} has format {manifest['format']}, from tabpilot {manifest['tabpilot']}. This is tabpilot "
                    f"{__version__}, which reads up to format {FORMAT}. Upgrade tabpilot to open it."
                )
            root = _decode(manifest["content"], lambda name: np.lib.format.read_array(archive.open(name)), build)
    except TabpilotError:
        raise
    except OSError as error:
        raise TabpilotError(f"Cannot read {path}: {error.strerror or error}.") from error
    except (zipfile.BadZipFile, zlib.error, EOFError, LookupError, TypeError, ValueError) as error:
        raise TabpilotError(f"{path} is damaged or is not a tabpilot file ({error}).") from error
    if not isinstance(root, expected):
        raise TabpilotError(f"{path} is a tabpilot file, but not a {expected.__name__.lower()}.")
    return root


def array_bytes(root: object) -> int:
    """The size of all the arrays in a record, before compression."""
    sizes: list[int] = []
    _encode(root, lambda array: sizes.append(array.nbytes))
    return sum(sizes)


def _encode(value: Any, put: Callable[[np.ndarray], Any]) -> Any:
    if isinstance(value, Stored):
        return {"$": type(value).__name__, **{name: _encode(item, put) for name, item in value.__getstate__().items()}}
    if isinstance(value, np.ndarray):
        return {"$": "array", "file": put(value)}
    if isinstance(value, dict):
        return {"$": "dict", "items": {key: _encode(item, put) for key, item in value.items()}}
    if isinstance(value, list | tuple):
        return [item if isinstance(item, str) else _encode(item, put) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def _decode(value: Any, get: Callable[[str], np.ndarray], build: Callable[[str, dict[str, Any]], Stored]) -> Any:
    match value:
        case list():
            return tuple(item if isinstance(item, str) else _decode(item, get, build) for item in value)
        case {"$": "array", "file": name}:
            return get(name)
        case {"$": "dict", "items": dict(items)}:
            return {key: _decode(item, get, build) for key, item in items.items()}
        case {"$": kind, **fields}:
            return build(kind, {str(name): _decode(item, get, build) for name, item in fields.items()})
    return value
