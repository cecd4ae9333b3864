from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest

import tabpilot as tp
from tabpilot.data.infer import infer_schema
from tabpilot.data.schema import one_row_table
from tabpilot.data.sources import load_table


def schema_of(keep=(), **columns):
    return infer_schema(pl.DataFrame(columns), {}, keep)[0]


def encoded(schema, rows):
    result = schema.encode(load_table(rows))
    return result.block, [finding.code for finding in result.findings]


@pytest.mark.parametrize(
    "rooms", [[3.0, None], ["3", ""], [Decimal(3), None], [3, "n/a"], pd.array([3, None], "Int64")]
)
def test_a_blank_among_whole_numbers_is_missing_whatever_the_type_becomes(rooms):
    block, codes = encoded(schema_of(rooms=[1, 2, 3]), pd.DataFrame({"rooms": rooms}))
    np.testing.assert_array_equal(block, [[3], [np.nan]])
    assert not codes


def test_a_column_of_only_blanks_is_missing_for_every_kind():
    schema = schema_of(n=[1, 2], c=["a", "b"], d=[date(2024, 1, 1)] * 2)
    for blank in (None, float("nan"), ""):
        assert np.isnan(encoded(schema, pd.DataFrame(dict.fromkeys("ncd", (blank, blank))))[0]).all()


def test_order_and_extra_columns_do_not_matter_and_absent_ones_are_listed():
    schema = schema_of(a=[1], b=[2], c=[3])
    assert encoded(schema, {"z": [9], "c": [3], "B": [2], "a": [1]})[0].tolist() == [[1, 2, 3]]
    assert schema.encode_row({"c": 3, "B ": 2, "a": 1})[0].tolist() == [[1, 2, 3]]
    assert encoded(schema_of(late_fee=[1]), {"Late Fee": [2]})[0].item() == 2
    with pytest.raises(tp.TabpilotError, match="lack columns that the model uses: 'a', 'c'"):
        encoded(schema, {"b": [2]})


def test_awkward_names_stay_distinct_from_file_to_features(saved):
    names = ["size [m2]", "a:b", "a,b", "age<30", "цена", "^a.*", "*", "count", "level", "A", "a"]
    rows = [",".join(f'"{name}"' for name in names), *(",".join([cell] * len(names)) for cell in ('"1,5"', "", "2"))]
    table = tp.read(saved("\n".join(rows).replace("\n" + "," * 10, "")))
    assert table.columns == names
    schema = infer_schema(table.cast(pl.String), dict.fromkeys(names[::2], "category"), ())[0]
    assert schema.features == tuple(names)
    assert encoded(schema, table)[0][:, :2].tolist() == [[0, 1.5], [1, 2]]


def test_a_row_number_is_an_identifier_and_a_measurement_is_not_unless_the_user_says():
    rng = np.random.default_rng(0)
    table = pl.DataFrame({"n": np.arange(1.0, 99), "code": [f"K{i}" for i in range(98)], "mass": rng.normal(size=98)})
    schema, findings = infer_schema(table, {}, ())
    assert schema.features == ("mass",)
    assert [(finding.code, finding.columns) for finding in findings] == [
        ("identifier", ("n",)),
        ("identifier", ("code",)),
    ]
    assert infer_schema(table, {"mass": "identifier"}, ["n"])[0].features == ("n",)


def test_an_unseen_category_is_named_and_changes_no_other_row():
    schema = schema_of(colour=["blue", "green", "red"])
    block, codes = encoded(schema, {"colour": ["red", "violet"]})
    assert block.tolist() == [*encoded(schema, {"colour": ["red"]})[0].tolist(), [3]]
    assert codes == ["unseen-category"]


def test_a_stray_word_among_numbers_is_located_and_does_not_make_a_category():
    rows = {"x": [*(f"{n}.5" for n in range(50)), "about 7"]}
    schema = schema_of(**rows)
    assert schema.columns[0].kind == "number"
    assert "'about 7' in row 51" in schema.encode(pl.DataFrame(rows)).findings[0].message


def test_the_spelling_of_training_settles_what_one_row_leaves_in_doubt():
    assert schema_of(x=["1.234,5"]).encode_row({"x": "2.000"})[0].item() == 2000
    assert schema_of(x=["1,234.5"]).encode_row({"x": "2,000"})[0].item() == 2000
    assert schema_of(x=["1,5"]).encode_row({"x": "2,000"})[0].item() == 2
    for first, day in (("31/01/2024", date(1970, 2, 1)), ("01/31/2024", date(1970, 1, 2))):
        assert schema_of(x=[first]).encode_row({"x": "01/02/1970"})[0][0, 0] == (day - date(1970, 1, 1)).days


def test_a_spelling_that_differs_from_training_is_reported():
    assert encoded(schema_of(x=["31/01/2024"]), {"x": ["01/31/2024"]})[1] == ["changed-spelling"]
    assert encoded(schema_of(x=[5.5]), {"x": ["5.5%"]})[1] == ["changed-spelling"]


def test_one_percent_sign_in_training_makes_it_no_change():
    rows = {"x": ["0.05", "5%", *["0.07"] * 5000]}
    assert encoded(schema_of(**rows), rows)[1] == []


@pytest.mark.parametrize(
    "name", ["date", "Start Date", "openDate", "date_of_birth", "Kaufdatum", "signed_on", "last_login_date"]
)
@pytest.mark.parametrize("counts", [[45123, 45124], [45123.0, 45124.0], ["45123", "45124"]])
def test_a_spreadsheets_day_counts_under_a_dates_name_are_dates(name, counts):
    schema, (finding,) = infer_schema(pl.DataFrame({name: counts}), {}, ())
    assert "45123 is 2023-07-16" in finding.message
    assert schema.encode_row({name: 45123})[0].tolist() == schema.encode_row({name: "2023-07-16"})[0].tolist()


@pytest.mark.parametrize(
    ("name", "first"), [("income", 45123), ("paid_to_date", 45123), ("update", 45123), ("date", 19554)]
)
def test_other_numbers_stay_numbers_and_a_date_among_them_is_explained(name, first):
    schema = schema_of(**{name: [first, first + 9]})
    assert schema.columns[0].kind == "number"
    assert "kind set to date" in schema.encode_row({name: "2023-07-16"})[1][0].message


@pytest.mark.parametrize(
    "name",
    ["due_date_amount", "mileage_at_sale_date", "salaryAtHireDate", "date_of_sale_price", "Preis am Kaufdatum",
     "applied", "opened", "closed", "valued_at"],
)  # fmt: skip
def test_an_amount_is_not_taken_for_a_date(name):
    assert tp.read({name: [45123, 45130]})[name].to_list() == [45123, 45130]


@pytest.mark.parametrize("odd", [0, 9500, 120_000])
def test_a_dates_name_costs_no_number(odd):
    values = [*range(45_000, 45_400, 3), odd]
    assert tp.read({"date": values})["date"].to_list() == values


def test_hours_are_taken_in_the_zone_of_training():
    berlin = pl.Series([datetime(2031, 7, 5, 12)]).dt.replace_time_zone("Europe/Berlin")
    rows = {"at": ["2031-07-05T10:00Z", "2031-07-05T12:00+02:00", "2031-07-05 12:00", ""]}
    np.testing.assert_array_equal(encoded(schema_of(at=berlin), rows)[0][:, 1], [12, 12, 12, np.nan])
    np.testing.assert_array_equal(encoded(schema_of(**rows), rows)[0][:, 1], [10, 10, 12, np.nan])


MOMENT = datetime(2031, 7, 5, 23, 30, 15)
ONE_ROW = {
    "n": [1, 2.5, np.float32(2.5), np.int64(3), True, "4.5", "1,5", " 7 ", Decimal("1.5"), float("inf"), "x"],
    "c": ["red", " RED", 7, 7.0, np.int64(7), "violet", "NULL"],
    "d": [MOMENT, MOMENT.date(), datetime(1950, 1, 1, 5), MOMENT.replace(tzinfo=UTC), pd.Timestamp(MOMENT),
          MOMENT.replace(tzinfo=timezone(timedelta(hours=-5))), np.datetime64("2031-07-05"), "2031-07-05",
          "2031-07-05T23:30:15Z", "2031-07-05 23:30+05:30", "5 Jul 2031 1:05 pm", "25/07/2031", "2031-02-30"],
    "t": [" two words ", "é", 12],
}  # fmt: skip


@pytest.mark.parametrize("name", ONE_ROW)
def test_one_row_is_encoded_as_it_is_in_a_table(name):
    zoned = pl.Series([MOMENT] * 2).dt.replace_time_zone("Asia/Tokyo")
    table = pl.DataFrame({"n": [1, 2], "c": ["red", "7"], "d": zoned, "t": ["a", "b"]})
    schema = infer_schema(table[[name]], {"t": "text"}, ())[0]
    for value in [*ONE_ROW[name], None, "", float("nan"), pd.NA, pd.NaT]:
        (block, findings), expected = schema.encode_row({name: value}), schema.encode(one_row_table({name: value}))
        np.testing.assert_array_equal(block, expected.block, err_msg=repr(value))
        assert findings == expected.findings


def test_every_pandas_type_keeps_its_values():
    frame = pd.DataFrame(
        {
            "category": pd.Categorical(["a", None]),
            "text": ["a", None],
            "mixed": [1, "b"],
            "truth": pd.array([True, None], "boolean"),
            "object": pd.Series([True, np.nan], dtype=object),
            "zoned": pd.to_datetime(["2031-07-05T10:00Z", None]),
            "period": pd.PeriodIndex(["2031-07", None], freq="M"),
            "bin": pd.cut([1, np.nan], [0, 2]),
            0: [1.5, np.nan],
        }
    )
    table = load_table(frame)
    assert table.row(0) == ("a", "a", "1", True, True, datetime(2031, 7, 5, 10, tzinfo=UTC), "2031-07", "(0, 2]", 1.5)
    assert table.row(1) == (None, None, "b", *[None] * 6)
