"""Reading a run's tables."""

import polars as pl

from tabpilot.data.infer import identifier_finding
from tabpilot.data.names import match_columns
from tabpilot.data.sampling import Cap, likely_bytes, read_sample
from tabpilot.data.sources import Source, as_source, load_table
from tabpilot.experiment import machine
from tabpilot.experiment.checks import named_columns
from tabpilot.experiment.plan import row_cap
from tabpilot.findings import Finding
from tabpilot.settings import Settings

_LARGE_BYTES = 4e9


def read_tables(data: object, settings: Settings, findings: list[Finding], workers: int = 1) -> dict[str, pl.DataFrame]:
    """The run's tables by role. Their columns get the names that the settings and the training table use."""
    spelling = {name: getattr(settings, name) for name in ("encoding", "separator", "decimal", "date_order")}
    source = as_source(data, sheet=settings.sheet, table=settings.table, query=settings.query, **spelling)
    # A forecast needs every row of a series.
    large = not settings.horizon and likely_bytes(source) > min(_LARGE_BYTES, machine.memory() / 4)
    training = _sampled(source, settings, findings, workers) if large else load_table(source, findings)
    tables = {"training": match_columns(training, named_columns(settings))}
    for role, rows in (("validation", settings.validation), ("test", settings.test)):
        if rows is not None:
            tables[role] = match_columns(load_table(rows, findings, **spelling), tables["training"].columns)
    return tables


def _sampled(source: Source, settings: Settings, findings: list[Finding], workers: int) -> pl.DataFrame:
    def cap_for(rows: pl.DataFrame) -> Cap:
        row_bytes = 16 * rows.width + rows.estimated_size() / max(len(rows), 1)
        return row_cap(settings, rows.width, 1, workers, row_bytes)

    sample = read_sample(source, settings.target, cap_for, settings.seed, findings)
    if len(sample.table) == sample.total:
        return sample.table
    message = (
        f"A sample of {len(sample.table):,} of {sample.total:,} rows was taken as the file was read, because "
        f"{sample.cap.why}. Row numbers in the results count in that sample, data/training.parquet."
    )
    named = named_columns(settings)
    table = match_columns(sample.table, named)
    counters = [name for name in sample.counters if name in table and name not in named]
    findings += [Finding("sampled", (), message), *map(identifier_finding, counters)]
    return table.drop(counters)
