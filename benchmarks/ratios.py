"""The benchmark's tables, in Markdown."""

from statistics import geometric_mean

_FIGURES = {
    "Training (s)": ("seconds", 1),
    "Rows per second": ("rows_per_second", 1),
    "One row (ms)": ("row_seconds", 1e3),
    "Saved size (MB)": ("saved_bytes", 1e-6),
    "Peak memory (GB)": ("peak_bytes", 1e-9),
}


def _table(header: list[str], rows: list[list]) -> str:
    def text(cell: object) -> str:
        return cell if isinstance(cell, str) else f"{cell:,.0f}" if cell >= 1000 else f"{cell:.4g}"

    return "\n".join(f"| {' | '.join(map(text, row))} |" for row in [header, ["---"] * len(header), *rows])


def summary(results: list[dict]) -> str:
    """Errors by set, means by system, and tabpilot's scoring against each peer's. Means are geometric."""
    entrants: dict[str, dict[str, dict]] = {}
    for result in results:
        if "error" in result:
            entrants.setdefault(f"{result['system']} {result['limit']:g} s", {})[result["set"]] = result
    ours = {name: runs for name, runs in sorted(entrants.items(), key=lambda e: len(e[0])) if "tabpilot" in name}
    peers = {name: runs for name, runs in entrants.items() if name not in ours}
    sets = list(dict.fromkeys(result["set"] for result in results))
    best = {s: min(errors) for s in sets if (errors := [runs[s]["error"] for runs in peers.values() if s in runs])}

    def cell(runs: dict, name: str) -> str:
        if name not in runs:
            return "no result"
        ratio = f" ({runs[name]['error'] / best[name]:.3f})" if name in best else ""
        return f"{runs[name]['error']:.5g}{ratio}"

    everyone = ours | peers
    errors = [[name, *(cell(runs, name) for runs in everyone.values())] for name in sets]
    means = []
    for name, runs in everyone.items():
        ratios = [run["error"] / best[s] for s, run in runs.items() if s in best]
        figures = [geometric_mean(run[key] for run in runs.values()) * unit for key, unit in _FIGURES.values()]
        longest = max(run["seconds"] for run in runs.values())
        against = [geometric_mean(ratios), max(ratios)] if ratios else ["no peer"] * 2
        means.append([name, len(runs), *against, longest, *figures])
    relative = [
        [f"{name} over {peer}"]
        + [geometric_mean(runs[s][key] / others[s][key] for s in shared) for key, _ in _FIGURES.values()]
        for name, runs in ours.items()
        for peer, others in peers.items()
        if (shared := runs.keys() & others.keys())
    ]
    return "\n\n".join(
        [
            _table(["Error (over best peer)", *everyone], errors),
            _table(["Mean", "Sets", "Error over best peer", "Worst set", "Longest (s)", *_FIGURES], means),
            _table(["Ratio", *(label.partition(" (")[0] for label in _FIGURES)], relative),
        ]
    )
