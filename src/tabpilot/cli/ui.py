"""tabpilot ui."""

from pathlib import Path
from typing import Any

from tabpilot.cli.parsing import add_command


def add_commands(commands: Any) -> None:
    parser = add_command(commands, "ui", ui)
    parser.add_argument("--port", metavar="N", type=int, default=8800, help="by default 8800; 0 takes any free one")
    parser.add_argument(
        "--workspace", metavar="FOLDER", type=Path, default="~/tabpilot-workspace", help="by default %(default)s"
    )
    parser.add_argument("--max-upload-mb", metavar="MB", type=float, default=2000, help="by default %(default)s")


def ui(port: int, workspace: Path, max_upload_mb: float) -> None:
    """Start the web app, on this machine only, and print its link."""
    from tabpilot.web.server import serve

    serve(workspace, port, max_upload_mb)
