"""Keeping a database's password out of everything that is shown or saved."""

import re
from urllib.parse import quote, unquote

IN_ADDRESS = r"(?://[^:/@\s]*:|thin:[^/@\s]+/)((?:(?![?;]\w+=).)+)@"
"""Runs to the last @, since people do not escape the one in their password."""
_IN_OPTIONS = r"(?i)(?:password|passwd|pwd|secret|token)\s*(?:=|%3D)\s*(\{[^}]*\}|[^&;]+)"


def hide_passwords(text: str) -> str:
    """`text` with stars for the password of any address in it."""
    for pattern in (IN_ADDRESS, _IN_OPTIONS):
        text = re.sub(pattern, lambda found: respelled(found, "***"), text)
    return text


def hide_passwords_of(address: str, text: str) -> str:
    """For a driver's message, which may quote the password of `address` anywhere and in any spelling."""
    found = [secret for pattern in (IN_ADDRESS, _IN_OPTIONS) for secret in re.findall(pattern, address)]
    spellings = {spelling for one in found for spelling in (one, unquote(one), quote(one, safe=""), one.strip("{}"))}
    for secret in sorted(filter(None, spellings), key=len, reverse=True):
        text = text.replace(secret, "***")
    return text


def respelled(found: re.Match[str], password: str) -> str:
    return found.string[found.start() : found.start(1)] + password + found.string[found.end(1) : found.end()]
