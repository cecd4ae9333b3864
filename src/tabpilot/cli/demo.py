"""tabpilot demo."""

from typing import Any

import tabpilot as tp
from tabpilot.cli.parsing import add_command, add_settings
from tabpilot.cli.train import show


def add_commands(commands: Any) -> None:
    add_settings(add_command(commands, "demo", demo), ["time_limit", "out"])


def demo(time_limit: float = 20, **settings: Any) -> None:
    """Train on a table of made-up loans, and say where the report is."""
    from tabpilot.data.example import loans

    experiment = tp.train(loans(8000), target="default", test=loans(2000, seed=1), time_limit=time_limit, **settings)
    show(experiment)
    rows = experiment.folder / "new-loans.csv"
    loans(20, seed=2).drop("default").write_csv(rows)
    print(f"Next: tabpilot predict {experiment.folder} {rows}")
