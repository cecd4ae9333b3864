"""Estimate, from finished experiments' measured trial times, how long the same trials would take on more workers.

It lays each trial's fits out on the workers as the search would. All the time that this leaves unexplained on the
run's own workers is taken as serial: reading, screening, blending and the report. Part of screening is not, and a
cluster's transfers are left out. With a time limit, more workers would run more and larger trials, not end sooner.
"""

import argparse
import heapq
import json
import re
from itertools import groupby
from pathlib import Path


def stage(trial: dict) -> tuple:
    """Each stage waits for the last to end, and a quick model is a stage of its own."""
    kind = trial["trial"].rpartition(", ")[2]
    return trial["target"], trial["trial"] if kind == "quick" else kind if kind in ("longer", "tuned") else ""


def waves(trial: dict, record: dict) -> list[int]:
    """How many fits can run at once: first those that stop early, then those that take their length from them."""
    fits = len(trial["iterations"])
    if trial["iterations"][0] is None or fits == 1:
        return [fits]
    leaders = max(2, fits // 3) if "each in turn" in record["validation"] else fits - 1
    return [leaders, fits - leaders]


def stage_seconds(trials: list[dict], record: dict, workers: int) -> float:
    """A free worker takes a fit of the earliest trial that has one ready. Only so many trials are open at once."""
    ahead = 2 + workers // max(len(trial["iterations"]) for trial in trials)
    later = [waves(trial, record) for trial in trials]
    ready, running, now = [0] * len(trials), list[tuple[float, int]](), 0.0
    while True:
        busy = {i for _, i in running}
        unfinished = [i for i in range(len(trials)) if later[i] or ready[i] or i in busy]
        if not unfinished:
            return now
        for i in (i for i in unfinished if i < unfinished[0] + ahead):
            if not (ready[i] or i in busy):
                ready[i] = later[i].pop(0)
            while ready[i] and len(running) < workers:
                heapq.heappush(running, (now + trials[i]["seconds"] / len(trials[i]["iterations"]), i))
                ready[i] -= 1
        now = heapq.heappop(running)[0]


def estimate(folder: Path, counts: list[int]) -> list[str]:
    record = json.loads((folder / "experiment.json").read_text(encoding="utf-8"))
    journal = map(json.loads, (folder / "journal.jsonl").read_text(encoding="utf-8").splitlines())
    trials = [trial for trial in journal if not trial["failure"]]
    stages = [list(group) for _, group in groupby(trials, stage)]

    def fitting(workers: int) -> float:
        return sum(stage_seconds(its, record, workers) for its in stages)

    own, measured = int(re.findall(r"(\d+) workers", record["plan"][-1])[0]), record["seconds"]
    serial, work = max(0, measured - fitting(own)), sum(trial["seconds"] for trial in trials)
    times = {count: serial + fitting(count) for count in counts}
    estimates = [f"{t:.1f} s, {measured / t:.1f}x, {work / t / count:.0%} busy" for count, t in times.items()]
    return [folder.name, f"{measured:.1f} s on {own}", f"{serial:.1f} s", *estimates]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("experiments", nargs="+", type=Path, help="folders of classifications or regressions")
    parser.add_argument("--workers", nargs="+", type=int, default=[8, 64])
    options = parser.parse_args()
    header = ["Experiment", "Measured", "Serial", *(f"Estimate for {count}" for count in options.workers)]
    for row in [header, ["---"] * len(header), *(estimate(folder, options.workers) for folder in options.experiments)]:
        print("|", " | ".join(row), "|")
