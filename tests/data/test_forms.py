"""Each way of saving a table gives what the clean file gives, in training and in scoring."""

import bz2
import csv
import gzip
import io
import lzma
import zipfile

import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from polars.testing import assert_frame_equal

import tabpilot as tp
from tabpilot.data.example import loans
from tabpilot.data.outputs import write_table
from tabpilot.experiment.study import Study
from tabpilot.experiment.tables import read_tables
from tabpilot.settings import make_settings

pytestmark = pytest.mark.filterwarnings("ignore::tabpilot.TabpilotWarning")

TABLE = loans(300).select(
    "applied",
    pl.col("purpose").replace({"car": "café", "home": "größe"}),
    "default",
    "branch",
    income=pl.col("income") + 0.25,
    change=(pl.col("amount") - 10_000).cast(pl.Int64),
    rate=(pl.col("age") / 200).round(3),
    late=pl.col("late_payments") > 0,
    zip=pl.format("0{}", pl.col("age") % 7),
    weight=1 + pl.col("age") % 3 * 0.5,
    area=pl.when(pl.col("age") > 25).then(pl.lit("town")).when(pl.col("age") > 21).then(pl.lit("farm")),
)
ROLES = {"weight_column": "weight", "group_column": "branch", "time_column": "applied"}
NUMBERS = ("income", "change", "rate", "weight")


def text(separator=",", end="\n", header=str, blank="", **spell):
    """The table as CSV, with a function to write each named column's values."""
    out = io.StringIO()
    writer = csv.writer(out, delimiter=separator, lineterminator=end)
    writer.writerow(map(header, TABLE.columns))
    for row in TABLE.iter_rows(named=True):
        writer.writerow(blank if value is None else spell.get(name, str)(value) for name, value in row.items())
    return out.getvalue()


def numbers(write):
    return dict.fromkeys(NUMBERS, write)


def european(value, thousands=""):
    return f"{value:,}".translate({ord(","): thousands, ord("."): ","})


def zipped(**members):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(f"{name}.csv", content)
    return out.getvalue()


CLEAN = text()
HEADER, *LINES = CLEAN.splitlines(keepends=True)
CASES = iter([str.upper, *[str.lower] * 9] * 100)
TEXTS = {
    "semicolons": text(";"),
    "tabs": text("\t"),
    "bars": text("|"),
    "stated-separator": "sep=;\n" + text(";"),
    "windows-line-ends": text(end="\r\n"),
    "old-mac-line-ends": text(end="\r"),
    "decimal-commas": text(";", **numbers(european)),
    "quoted-decimal-commas": text(**numbers(european)),
    "thousands-commas": text(**numbers("{:,}".format)),
    "thousands-points": text(";", **numbers(lambda value: european(value, "."))),
    "thousands-spaces": text(";", **numbers(lambda value: european(value, "\u00a0"))),
    "dollars": text(income="${:,.2f}".format, change=lambda v: f"(${-v:,})" if v < 0 else f"${v:,}"),
    "euros": text(";", **numbers(european) | {"income": lambda v: european(v, ".") + " €"}).encode("cp1252"),
    "percent": text(rate=lambda value: f"{value * 100:.1f}%"),
    "byte-order-mark": CLEAN.encode("utf-8-sig"),
    "utf-16": text("\t", "\r\n").encode("utf-16"),
    "windows-1252": CLEAN.encode("cp1252"),
    "title": "Loans, by branch\n\n" + text(";"),
    "padded-title": "Loans" + "," * 10 + "\nExported:,2024-01-31" + "," * 9 + "\n" + CLEAN,
    "units": HEADER + ",,,,[EUR],[EUR],,,,,\n" + "".join(LINES),
    "totals": CLEAN + f"Total,,,,{TABLE['income'].sum()},,,,,,\n",
    "totals-and-remarks": CLEAN + f"Total,,,,{TABLE['income'].sum()},,,,,,\n\nPrepared by Risk\nNot audited\n",
    "empty-rows": HEADER + "".join(LINES[:5]) + "\n,,,,,,,,,,\n  \n" + "".join(LINES[5:]) + "\n\n",
    "joined-files": HEADER + "".join(LINES[:50]) + HEADER + "".join(LINES[50:]),
    "stray-spaces": CLEAN.replace(",", " , "),
    "trailing-separator": CLEAN.replace("\n", ",\n"),
    "upper-case-names": text(header=str.upper),
    "upper-case-values": text(purpose=lambda value: value.title(), late=lambda value: str(value).upper()),
    "mixed-case-labels": text(default=lambda v: next(CASES)(v), branch=lambda v: next(CASES)(v.lower())),
    "short-and-long-labels": text(default=lambda v: v if next(CASES)(v) == v else v[0].upper()),
    "yes-and-no": text(late=lambda value: "Y" if value else "N"),
    **{f"missing-as-{blank}": text(blank=blank) for blank in ("NA", "NULL", "nan")},
    "missing-as-error": text(blank="#N/A"),
    "day-first": text(applied="{:%d/%m/%Y}".format),
    "month-first": text(applied=lambda day: f"{day.month}/{day.day}/{day:%y} 12:00 AM"),
    "dotted-dates": text(applied="{:%d.%m.%Y}".format),
    "month-names": text(applied="{:%B %d, %Y}".format),
    "some-dates-as-day-counts": text(applied=lambda day: day if day.day % 2 else day.toordinal() - 693_594),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode(), 1),
    "xz": lzma.compress(CLEAN.encode()),
    "zstd": pa.compress(CLEAN.encode(), "zstd", asbytes=True),
    "zip": zipped(part2=HEADER + "".join(LINES[:9]), part10=HEADER + "".join(LINES[9:])),
}
WRITERS = {
    "table.parquet": TABLE.write_parquet,
    "table.arrow": TABLE.write_ipc,
    "table.jsonl": TABLE.write_ndjson,
    "table.json": TABLE.write_json,
    "table.xlsx": lambda path: write_table(TABLE, path),
}


@pytest.fixture(params=[*TEXTS, *WRITERS, "folder", "glob"])
def variant(request, saved, tmp_path):
    if request.param in TEXTS:
        return saved(TEXTS[request.param])
    if request.param in WRITERS:
        WRITERS[request.param](tmp_path / request.param)
        return tmp_path / request.param
    saved(HEADER + "".join(LINES[:100]), "parts/1.csv")
    saved(HEADER + "".join(LINES[100:]), "parts/2.csv")
    saved("", "parts/_SUCCESS")
    return tmp_path / "parts" if request.param == "folder" else str(tmp_path / "parts" / "*.csv")


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    path = tmp_path_factory.mktemp("forms") / "clean.csv"
    path.write_bytes(CLEAN.encode())
    return path


@pytest.fixture(scope="module")
def model(train, clean):
    return train(clean, "default", **ROLES).model


def training_data(source):
    """All that a search is given, and so all that decides the model."""
    settings = make_settings(target="default", accuracy=1, n_jobs=1, **ROLES)
    return Study.of(read_tables(source, settings, []), settings).data


def test_a_model_trained_on_the_clean_file_scores_and_evaluates_the_variant_alike(model, clean, variant):
    assert_frame_equal(model.predict(variant), model.predict(clean), check_exact=True)
    weighted = [tp.evaluate(model, rows, weight_column="weight").metrics for rows in (variant, clean)]
    assert weighted[0] == weighted[1]


def test_the_variant_trains_on_the_same_numbers_and_its_schema_reads_the_clean_file(clean, variant):
    ours, expected = training_data(variant), training_data(clean)
    assert [column.kind for column in ours.schema.columns] == [column.kind for column in expected.schema.columns]
    for name in ("block", "weight", "groups", "times"):
        np.testing.assert_array_equal(getattr(ours, name), getattr(expected, name), err_msg=name)
    np.testing.assert_array_equal(ours.targets[0].y, expected.targets[0].y)
    np.testing.assert_array_equal(ours.schema.encode(pl.read_csv(clean, infer_schema=False)).block, expected.block)


def test_a_saved_model_trained_on_a_messy_file_equals_the_clean_one(train, model, clean, saved):
    spelling = numbers(lambda value: european(value, ".")) | {"applied": "{:%d/%m/%Y}".format, "purpose": str.title}
    messy = saved(("Loans\n\n" + text(";", "\r\n", str.upper, "NULL", **spelling)).encode("utf-16"))
    experiment = train(messy, "default", **ROLES)
    assert "skipped-lines" in [finding.code for finding in experiment.findings]
    for rows in (clean, messy):
        assert_frame_equal(tp.load(experiment.folder).predict(rows), model.predict(clean), check_exact=True)


def test_a_regression_target_is_read_in_its_own_spelling(saved):
    settings = make_settings(target="change", accuracy=1, n_jobs=1)
    data = Study.of(read_tables(saved(TEXTS["dollars"]), settings, []), settings).data
    assert data.targets[0].y.tolist() == TABLE["change"].to_list()
