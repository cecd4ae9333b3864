"""The file format of models and trials: one zip with a JSON manifest and packed arrays, and no pickle unless trusted.

Only dataclasses that descend from `Stored` can be written or read, so their names and fields *are* the format.
Change them only together with `FORMAT` and a migration.
"""

from tabpilot.archive.stored import Stored, holds_code, require, require_array, require_indices
from tabpilot.archive.zipped import FORMAT, array_bytes, read_archive, write_archive

__all__ = [
    "FORMAT",
    "Stored",
    "array_bytes",
    "holds_code",
    "read_archive",
    "require",
    "require_array",
    "require_indices",
    "write_archive",
]
