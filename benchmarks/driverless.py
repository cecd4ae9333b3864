"""Check the recipes in a checkout of h2oai/driverlessai-recipes, and count the outcomes by file.

    python benchmarks/driverless.py CHECKOUT LIST [--data FILE --target COLUMN]

LIST has one path in the checkout on each line. Recipes are code, and some reach the network: list only those that
you have read.
"""

import argparse
import time
from collections import Counter
from pathlib import Path

from tabpilot.experiment.recipe_checks import check_on
from tabpilot.search.workers import Workers


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("list", type=Path)
    parser.add_argument("--data", help="rows to use in place of the made-up ones")
    parser.add_argument("--target")
    options = parser.parse_args()
    paths = [line for line in options.list.read_text().splitlines() if line.strip() and not line.startswith("#")]
    counts, started = Counter(), time.perf_counter()
    with Workers(1) as worker:
        for path in paths:
            began = time.perf_counter()
            results = check_on(worker, options.checkout / path, options.data, options.target)
            statuses = {result.status for result in results}
            worst = next(status for status in ("failed", "loaded", "passed") if status in statuses)
            counts[worst] += 1
            print(f"{worst:<7}{time.perf_counter() - began:5.1f} s  {path}", flush=True)
            for result in results:
                if result.status != "passed":
                    print(f"{'':16}{result.name}: {result.message}")
    summary = f"{counts['passed']} passed, {counts['loaded']} only loaded, {counts['failed']} failed"
    print(f"{len(paths)} files: {summary}, in {time.perf_counter() - started:.0f} s")


if __name__ == "__main__":
    main()
