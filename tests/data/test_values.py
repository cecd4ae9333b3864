from datetime import UTC, date, datetime

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tabpilot as tp
from tabpilot.data.dates import as_date
from tabpilot.data.levels import find_levels, level_codes
from tabpilot.data.numbers import as_number
from tabpilot.data.text import as_text
from tabpilot.data.values import as_labels, natural_type
from tabpilot.tasks.infer import infer_task


def column(*values):
    return pl.Series("x", values)


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        (["1,234", "12,5"], [1.234, 12.5]),
        (["1,234", "12.5"], [1234, 12.5]),
        (["1.234", "12,5"], [1234, 12.5]),
        (["1.234", "1.234.567"], [1234, 1234567]),
        (["1.234", "2.345"], [1.234, 2.345]),
        (["52,000", "900"], [52000, 900]),
        (["$1,234", "-$5", "($7.50)"], [1234, -5, -7.5]),
        (["1'234.50 CHF", "12,34,567"], [1234.5, 1234567]),
        (["7%", "0,7 %", "−3", "4-", "１２"], [0.07, 0.007, -3, -4, 12]),
        (["1,5E-3", " 2 ", "n/a", "-", None], [0.0015, 2, None, None, None]),
        (["1,2,3", "12 34", "1-2", "no", "5"], [None, None, None, None, 5]),
        (["Yes", "no", "TRUE"], [1, 0, 1]),
    ],
)
def test_numbers_are_read_as_meant(written, meant):
    assert as_number(column(*written)).to_list() == meant


@given(st.lists(st.integers(-(10**11), 10**11), min_size=1), st.sampled_from([",.", ".,", " ,", "'."]))
def test_any_amount_survives_any_pair_of_marks(cents, marks):
    written = [f"{cent / 100:,.2f}".translate(str.maketrans(",.", marks)) for cent in cents]
    assert as_number(column(*written)).to_list() == [cent / 100 for cent in cents]


def test_a_comma_that_could_mean_either_is_refused_by_name():
    with pytest.raises(tp.TabpilotError, match=r"column 'x', the comma in '1,234'.*set decimal"):
        as_number(column("1,234", "2,345"))


@pytest.mark.parametrize(
    "codes",
    [
        [*map(str, range(1, 900)), "007"],
        ["+4915112345678", "+4915112345679"],
        ["12345678901234567890123", "12345678901234567890124"],
        ["$5", "€5"],
        ["yes", "no"],
    ],
)
def test_text_that_a_number_would_spoil_stays_text(codes):
    assert natural_type(column(*codes)).to_list() == codes


def test_a_decimal_late_in_a_column_of_whole_numbers_is_kept():
    assert natural_type(column(*["1"] * 999, "2.5"))[-1] == 2.5


@pytest.mark.parametrize(
    "written",
    ["2024-03-25", "2024/3/25", "25.03.2024", "25/03/24", "3/25/2024", "25-Mar-24", "Mon, 25th March 2024",
     "Mar 25, 2024", "2024年3月25日", "20240325", "45376", "2024-03-25 12:00 AM", "2024-03-24T22:00:00.000-02:00"],
)  # fmt: skip
def test_dates_are_read_as_meant(written):
    assert as_date(column(written, "", "soon")).to_list() == [datetime(2024, 3, 25), None, None]


@given(st.lists(st.datetimes(datetime(1900, 1, 1), datetime(2200, 1, 1))), st.sampled_from(["%d/%m/%Y", "%m/%d/%Y"]))
def test_one_plain_date_settles_the_order_of_its_column(moments, form):
    moments = [moment.replace(microsecond=0) for moment in (*moments, datetime(2024, 1, 31))]
    assert as_date(column(*(moment.strftime(f"{form} %I:%M:%S %p") for moment in moments))).to_list() == moments


@given(st.lists(st.datetimes(datetime(1900, 1, 1), datetime(2200, 1, 1)), min_size=1), st.data())
def test_iso_times_of_any_precision_can_share_a_column(moments, data):
    forms = st.tuples(st.sampled_from("T "), st.sampled_from(["minutes", "seconds", "milliseconds", "microseconds"]))
    written = [moment.isoformat(*data.draw(forms)) + data.draw(st.sampled_from(["", "Z"])) for moment in moments]
    assert as_date(column(*written)).to_list() == [datetime.fromisoformat(one.rstrip("Z")) for one in written]


def test_dates_that_could_be_either_way_are_refused_by_name():
    with pytest.raises(tp.TabpilotError, match=r"column 'x', such as '01/02/2024'.*date_order"):
        tp.read({"x": ["01/02/2024", "01/01/2024"]})


def test_read_gives_days_as_dates_and_instants_their_zone():
    table = tp.read({"day": ["2031-03-05", None], "at": ["2031-03-05T10:00Z", "2031-03-05T12:00+02:00"]})
    assert table["day"].to_list() == [date(2031, 3, 5), None]
    assert table["at"].to_list() == [datetime(2031, 3, 5, 10, tzinfo=UTC)] * 2


def test_levels_match_exactly_first_and_loosely_only_where_that_points_to_one():
    codes = level_codes(column("ab", "AB", "Ab", " new  YORK", "7.0", "NULL", "other"), ["ab", "AB", "New York", "007"])
    assert codes.to_list() == [0, 1, 4, 2, 3, None, 4]


def test_truth_words_match_only_levels_that_are_truth_words():
    assert level_codes(column("Y", "0", "False"), ["yes", "no"]).to_list() == [0, 1, 1]
    assert level_codes(column("no"), ["M", "F"]).to_list() == [2]
    assert level_codes(column("F"), ["Y", "N", "T"]).to_list() == [3]


@pytest.mark.parametrize(
    ("values", "levels"),
    [
        (["NA", "NA", "US"], ["NA", "US"]),
        (["NA", "NA", "red", "N/A", "None"], ["None", "red"]),
        (["Red", "Red", "RED ", "blue"], ["Red", "blue"]),
        (["AA", "Aa", "aa"], ["AA", "Aa", "aa"]),
        (["007", "7"], ["007", "7"]),
        (["Yes", "Yes", "yes", "Y", "TRUE", "N", "N", "no", "0"], ["Yes", "N"]),
        (["Y", "Y", "y", "N", "n"], ["Y", "N"]),
        (["T", "F", "N"], ["F", "N", "T"]),
        (["Y", "N", "T"], ["N", "T", "Y"]),
        (["yes", "no", "F"], ["F", "no", "yes"]),
        (["true", "false", "N"], ["false", "N", "true"]),
        (["Y", "Y", "Y", "T", "N", "N", "F"], ["Y", "N"]),
        (["true", "true", "T", "false"], ["true", "false"]),
        (["no", "N", "S"], ["N", "no", "S"]),
    ],
)
def test_levels_are_what_the_user_would_count(values, levels):
    assert find_levels(column(*values)).to_list() == levels


def test_a_label_in_several_spellings_is_one_class_and_a_missing_one_is_none():
    labels = column(*["sound"] * 8, "Sound", "faulty", "faulty", "FAULTY ", "NULL")
    assert infer_task(labels).classes == ("sound", "faulty")
    assert as_labels(labels).to_list() == [*["sound"] * 9, *["faulty"] * 3, None]


def test_a_number_has_one_spelling_whatever_its_type():
    assert as_text(column(1.0, 10.0, 2.5, float("nan"), 1e22)).to_list() == ["1", "10", "2.5", None, "1e+22"]
