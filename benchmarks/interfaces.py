"""Time every feature through every interface that offers it, on made-up CSV files of one size and of ten times it.

A cell holds the seconds at both sizes and their ratio. A command is a new process, so its time includes its start, and
its cell ends with the peak memory at the larger size. The other interfaces are already running: a short call is made
twice, and the better time counts.
"""

import argparse
import math
import time
import warnings
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

import psutil
from bench import Bench
from features import COMMAND, FEATURES, PYTHON, SERVER, WEB

import tabpilot as tp

INTERFACES, SHORT = (PYTHON, COMMAND, SERVER, WEB), 2.0
Clock = Callable[[str], float]


def wall_time(interface: str) -> float:
    return time.perf_counter()


def cpu_time(interface: str) -> float:
    """Of all that this process has started, ended or not. Its own counts for Python: otherwise it only measures."""
    root = psutil.Process()
    total = sum(root.cpu_times()[0 if interface == PYTHON else 2 : 4])
    for process in root.children(recursive=True):
        with suppress(psutil.Error):
            total += sum(process.cpu_times()[:4])
    return total


def timed(call: Callable[[], object], clock: Callable[[], float]) -> tuple[float, object]:
    started, result = clock(), call()
    return clock() - started, result


def line(bench: Bench, name: str, rows: int, clock: Clock) -> str:
    feature, share = FEATURES[name]
    small, seconds, peak = math.ceil(share * rows), defaultdict(list), 0
    for size in (small, 10 * small) if share else (0,):
        for interface, call in feature(bench, size):
            taken, result = timed(call, now := partial(clock, interface))
            if interface == COMMAND:
                peak = result
            elif taken < SHORT:
                taken = min(taken, timed(call, now)[0])
            seconds[interface].append(taken)
    cells = [cell(seconds[one]) + (f", {peak / 1e6:,.0f} MB" if one == COMMAND and peak else "") for one in INTERFACES]
    return f"| {name} | {f'{small:,}' if share else ''} | {' | '.join(cells)} |"


def cell(seconds: list[float]) -> str:
    growth = f" ({seconds[1] / max(seconds[0], 1e-3):.1f}x)" if len(seconds) == 2 else ""
    return " → ".join(f"{one:.2f}" for one in seconds) + growth


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("features", nargs="*", default=[*FEATURES], help=", ".join(FEATURES))
    parser.add_argument("--rows", type=int, default=20_000, help="the smaller size; slow features take a share of it")
    parser.add_argument("--cpu", action="store_true", help="count CPU time, for a machine that is busy")
    parser.add_argument("--keep", type=Path, help="a folder that keeps the tables and models for the next run")
    options = parser.parse_args()
    for name in {*options.features} - {*FEATURES}:
        parser.error(f"there is no feature {name}")
    warnings.simplefilter("ignore", tp.TabpilotWarning)
    print(f"| Feature | Rows | {' | '.join(INTERFACES)} |\n{'| --- ' * 6}|")
    with Bench(options.keep) as bench:
        for name in options.features:
            print(line(bench, name, options.rows, cpu_time if options.cpu else wall_time), flush=True)


if __name__ == "__main__":
    main()
