"""Run tabpilot and its peers on a suite folder, one job at a time, and print the ratios.

Each result is appended to the results file, and jobs already there are skipped, so a run can be continued.
"""

import argparse
import contextlib
import json
import math
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
from ratios import summary
from systems import OURS, PEERS


def memory_in_use(root: psutil.Process) -> int:
    """Bytes held by a process and its children. On Linux, pages that they share count once."""
    total = 0
    with contextlib.suppress(psutil.Error):
        for process in [root, *root.children(recursive=True)]:
            usage = process.memory_full_info()
            total += getattr(usage, "pss", usage.rss)
    return total


def run_job(python: str, job: dict, keep: Path | None) -> dict:
    """A job that runs far past its limit is ended. TF-IDF has no limit."""
    with tempfile.TemporaryDirectory() as scratch, open(Path(scratch, "log"), "w+") as log:
        command = [python, str(Path(__file__).with_name("job.py")), json.dumps(job), scratch]
        process = psutil.Popen(command, stdout=log, stderr=subprocess.STDOUT, cwd=scratch)
        peak, patience = 0, 120 + 2 * job["limit"]
        deadline = math.inf if job["system"] == "tfidf" else time.monotonic() + patience
        while process.poll() is None:
            if time.monotonic() > deadline:
                for one in [*process.children(recursive=True), process]:
                    one.kill()
                return {"failure": f"No result after {patience:g} s."}
            peak = max(peak, memory_in_use(process))
            time.sleep(0.5)
        if process.returncode:
            log.seek(0)
            return {"failure": log.read()[-600:]}
        if keep and (model := Path(scratch, "model", "model.tabpilot")).exists():
            folder = keep / f"{job['system']}-{job['limit']:g}"
            (folder / job["set"]).mkdir(parents=True, exist_ok=True)
            shutil.copy(model, folder / f"{job['set']}.tabpilot")
            for record in ("experiment.json", "journal.jsonl"):
                shutil.copy(model.with_name(record), folder / job["set"])
        return json.loads(Path(scratch, "result.json").read_text()) | {"peak_bytes": peak}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", type=Path, help="folder with suite.json and a train and test file for each set")
    parser.add_argument("--results", type=Path, default=Path("benchmark-results.jsonl"))
    parser.add_argument("--sets", nargs="+", help="only these sets")
    parser.add_argument("--kinds", nargs="+", choices=["tabular", "text"], default=["tabular"])
    parser.add_argument("--systems", nargs="+", choices=list(OURS), default=["tabpilot"])
    parser.add_argument("--limits", nargs="*", type=float, default=[10, 30, 120], help="tabpilot's time limits")
    parser.add_argument("--peers", nargs="*", choices=list(PEERS), default=list(PEERS))
    parser.add_argument("--peer-limit", type=float, default=120)
    parser.add_argument("--peer-python", default=".venv-peers/bin/python")
    parser.add_argument("--keep", type=Path, help="a folder to keep tabpilot's models and journals in")
    parser.add_argument("--tuning", action="store_true", help="score on held-out training rows, not the test file")
    options = parser.parse_args()

    specs = json.loads((options.suite / "suite.json").read_text())
    specs = [s for s in specs if s["kind"] in options.kinds and s["name"] in (options.sets or [s["name"]])]
    entrants = [(system, limit, sys.executable) for system in options.systems for limit in options.limits]
    entrants += [(peer, options.peer_limit, str(Path(options.peer_python).absolute())) for peer in options.peers]
    options.results.touch()
    results = [json.loads(line) for line in options.results.read_text().splitlines()]
    for system, limit, python in entrants:
        for spec in specs:
            if system == "tfidf" and not spec["text_columns"]:
                continue
            key = {"system": system, "limit": limit, "set": spec["name"], "tuning": options.tuning}
            if any(key.items() <= result.items() for result in results):
                continue
            job = key | {"spec": spec, "suite": str(options.suite.resolve())}
            results.append(key | run_job(python, job, options.keep))
            with options.results.open("a") as file:
                print(json.dumps(results[-1]), file=file)
            print(system, limit, spec["name"], results[-1].get("error", "failed"), file=sys.stderr)

    print(summary([result for result in results if result["tuning"] == options.tuning]))


if __name__ == "__main__":
    main()
