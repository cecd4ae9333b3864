"""Runs a page of the manual as a reader who types it in would."""

import io
import os
import re
import shlex
import subprocess
import sys
from contextlib import chdir, redirect_stderr, redirect_stdout
from pathlib import Path

from tabpilot.cli import main

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r'^```(\w+)(?: title="([^"]+)")?\n(.*?)^```', re.DOTALL | re.MULTILINE)


def read(page):
    """The text of a page, given by its path from the project's root."""
    return (ROOT / page).read_text(encoding="utf-8")


def run_page(page, folder):
    """Run the page's `python` and `sh` blocks in order in `folder`. Gives the Python names and all that was printed.

    A block with `title="not run"` is skipped, and one with any other title is saved as the file of that name.
    """
    names, printed = {"__name__": "__main__"}, io.StringIO()
    try:
        with chdir(folder), redirect_stdout(printed), redirect_stderr(printed):
            for language, title, code in BLOCK.findall(read(page)):
                if title == "not run":
                    continue
                if title:
                    Path(title).write_text(code, encoding="utf-8")
                elif language == "python":
                    exec(code, names)
                elif language == "sh":
                    for line in code.replace("\\\n", "").splitlines():
                        assert _run_command(line) == 0, f"{page}: `{line}` failed"
    finally:
        print(printed.getvalue())  # pytest shows this when the test fails.
    return names, printed.getvalue()


def _run_command(line):
    """A plain `tabpilot` command runs in this process, which saves its start-up. Any other line gets its own shell."""
    words = shlex.split(line, comments=True)
    if words[:1] == ["tabpilot"] and not {"|", "||", "&&", ">", "<"} & {*words}:
        return main(words[1:])
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(["bash", "-o", "pipefail", "-c", line], env=os.environ | path, capture_output=True, text=True)
    print(done.stdout, done.stderr, sep="", end="")
    return done.returncode
