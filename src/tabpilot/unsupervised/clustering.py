"""Finding clusters, and judging whether they are real."""

import numpy as np

from tabpilot.errors import listed
from tabpilot.findings import Finding
from tabpilot.metrics.clustering import cluster_metrics, silhouette
from tabpilot.tasks.unsupervised import Clustering, Unlabelled
from tabpilot.unsupervised.choice import SILHOUETTE_ROWS, Choice, pair_distances
from tabpilot.unsupervised.contract import Assignment, Learnt, Map
from tabpilot.unsupervised.intervals import bootstrapped
from tabpilot.unsupervised.nulls import round_contest, shaped_contest
from tabpilot.unsupervised.partitions import Partition
from tabpilot.unsupervised.screening import telling_features
from tabpilot.unsupervised.space import Space
from tabpilot.unsupervised.view import View, principal_axes, projected

_MAP_ROWS, _HURRIED_FEATURES = 1500, 200


def find_clusters(assignment: Assignment) -> Learnt:
    data, seed, learning, held = assignment.data, assignment.settings.seed, assignment.learning, assignment.held_out
    findings: list[Finding] = []
    rows = np.concatenate([learning, held])
    view = View.of(_telling_space(assignment, findings), rows, seed)
    z, searched = view.x @ view.axes, min(len(learning), 1000 + 500 * assignment.accuracy)
    choice, interrupted = Choice(z[:searched], projected(view.x[:searched, view.smooth]), assignment), False
    try:
        choice.search()
    except KeyboardInterrupt:
        if not choice.tried:
            raise
        interrupted = True
    audited = choice.best()
    shipped = Partition.fit(audited.recipe, z[: 4 * searched], audited.count, seed, start=audited)
    by_size = np.argsort(-np.bincount(shipped.labels(z), minlength=shipped.count), kind="stable")
    audited, shipped = audited.reordered(by_size), shipped.reordered(by_size)

    baseline, meaning = _judge(view, shipped, assignment, findings)
    judged = z[len(learning) :][:SILHOUETTE_ROWS]
    distances, labels = pair_distances(judged), audited.labels(judged)
    estimate = bootstrapped(lambda w: silhouette(distances, labels, w), len(judged))
    dunn = cluster_metrics(judged, labels, np.ones(len(judged)))["dunn"]
    output = view.graph(audited).bind(data.schema.features)(data.block[held], None)
    return Learnt(
        _task(shipped),
        view.graph(shipped),
        Unlabelled("silhouette", *estimate, baseline, len(judged), meaning),
        _task(audited).answer(_task(audited).finish(output)),
        weights={shipped.name: 1.0},
        validation=f"the silhouette and Dunn index are measured on {len(judged):,} rows that were held out while the "
        "clusters were found and their number chosen; the model is then fitted again on more rows",
        keeps="the centre and shape of each cluster, and the typical values that describe it",
        findings=findings,
        chosen={"n_clusters": shipped.count, "models": [shipped.recipe]},
        record={"dunn": None if np.isnan(dunn) else float(dunn)},
        map=_map(view, rows[:_MAP_ROWS], shipped),
        interrupted=interrupted,
    )


def _task(partition: Partition) -> Clustering:
    return Clustering("cluster", tuple(partition.offsets.tolist()))


def _telling_space(assignment: Assignment, findings: list[Finding]) -> Space:
    space, asked = Space.of(assignment.data, assignment.features, extremes=False), assignment.settings.keep_columns
    telling = telling_features(space, assignment)
    kept = [f for f, tells in zip(space.features, telling, strict=True) if tells or f.sources[0] in asked]
    used = {feature.sources[0] for feature in kept}
    if noise := tuple(dict.fromkeys(f.sources[0] for f in space.features if f.sources[0] not in used)):
        message = (
            f"Left out because they show no groups, alone or with other columns: {listed(noise)}. "
            "To use them, name them in keep_columns."
        )
        findings.append(Finding("noise-column", noise, message, "note"))
    return space if len(kept) == len(telling) else Space.of(assignment.data, kept, extremes=False)


def _judge(view: View, partition: Partition, assignment: Assignment, findings: list[Finding]) -> tuple[float, str]:
    """What as many clusters score in a like table that has none, and that in words. A finding says if it is as good."""
    draws, seed = 3 if assignment.late else 12 if len(view.x) < 500 else 6, assignment.settings.seed
    labels = partition.labels(view.x @ view.axes)
    if len(features := np.unique(view.owners)) > _HURRIED_FEATURES and not assignment.has_time(
        6e-6 * len(features) ** 2
    ):
        # Null tables cost the square of the width or more. A random part of it is as fair to them as to the real rows.
        view = view.part(np.random.default_rng(seed).choice(features, _HURRIED_FEATURES, replace=False))
    contest = round_contest(view, partition.count, draws, seed, labels)
    meaning = f"a like table with no clusters scores {contest.baseline:.3f}"
    if contest.won:
        return contest.baseline, meaning
    if partition.recipe != "kmeans" and view.smooth.any():
        shaped = shaped_contest(view, labels, draws, seed)
        if shaped.won:
            lead = f"{shaped.ours:.2f} to {shaped.baseline:.2f}"
            return contest.baseline, f"{meaning}, but allowing for their shape these clusters lead by {lead}"
    message = (
        f"These rows show no real cluster structure. Cut into {partition.count} groups they have a silhouette of "
        f"{contest.ours:.2f}, and it takes {contest.needed:.2f} to stand out from like tables with no clusters. "
        "The groups only divide the rows."
    )
    findings.append(Finding("no-better-than-baseline", (), message))
    return contest.baseline, meaning


def _map(view: View, rows: np.ndarray, partition: Partition) -> Map:
    """The first rows on the plane in which the centres lie furthest apart, and the columns that lead each way."""
    z = view.x[: len(rows)] @ view.axes
    plane = principal_axes(z + 5 * partition.centres[partition.labels(z)])[:, :2]
    titles = ["", ""]
    for axis, loadings in enumerate((view.axes @ plane).T):
        shares = np.bincount(view.owners, loadings**2)
        leading = [place for place in np.argsort(-shares)[:3] if shares[place] >= shares.max() / 4]
        titles[axis] = "Mostly " + ", ".join(view.space.features[place].name for place in leading)
    return Map(rows, np.pad((z - z.mean(axis=0)) @ plane, ((0, 0), (0, 2 - plane.shape[1]))), titles)
