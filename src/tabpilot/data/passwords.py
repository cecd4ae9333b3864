"""Keeping a database's password out of everything that is shown or saved."""

import re
from urllib.parse import quote, unquote

IN_ADDRESS = r"(?://[^:/@\s]*:|thin:[^/@\s]+/)((?:(?![?;]\w+=).)+)@"
"""Runs to the last @, since people do not escape the one in their password."""
_IN_OPTIONS = r"(?i)(?:password|passwd|pwd|secret|token)\s*(?:=|%3D)\s*(\{[^}]*\}|[^&;]+)"


def hide_passwords(text: str, address: str | None = None) -> str:
    """`text` without any password that `address`, or by default the text itself, holds."""
    found = [secret for pattern in (IN_ADDRESS, _IN_OPTIONS) for secret in re.findall(pattern, address or text)]
    spellings = {spelling for one in found for spelling in (one, unquote(one), quote(one, safe=""), one.strip("{}"))}
    for secret in sorted(filter(None, spellings), key=len, reverse=True):
        text = text.replace(secret, "***")
    return text
