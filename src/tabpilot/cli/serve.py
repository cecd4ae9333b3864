"""tabpilot serve."""

from pathlib import Path
from typing import Any

from tabpilot.cli.flags import add_model
from tabpilot.cli.parsing import add_command


def add_commands(commands: Any) -> None:
    parser = add_command(commands, "serve", serve)
    add_model(parser, type=Path)
    parser.add_argument("--port", metavar="N", type=int, default=8000, help="8000 by default; 0 takes a free one")
    parser.add_argument("--host", default="127.0.0.1", help="the address to listen on; any but loopback needs a token")
    parser.add_argument("--token-file", metavar="FILE", type=Path, help="holds the token; or set TABPILOT_TOKEN")
    parser.add_argument("--max-body", metavar="MB", type=float, default=10, help="the largest request; 10 by default")
    parser.add_argument("--no-watch", dest="watch", action="store_false", help="swap models only on POST /reload")


def serve(
    model: Path, port: int, host: str, token_file: Path | None, max_body: float, watch: bool, trust: bool
) -> None:
    """Answer HTTP requests with a model's predictions."""
    from tabpilot.serve.app import create_app
    from tabpilot.serve.guards import token_for
    from tabpilot.serve.running import run

    token = token_for(host, token_file)
    run(create_app(model, token=token, max_body=max_body, watch=watch, trust=trust), host, port)
