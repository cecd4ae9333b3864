"""The guide to credit risk works as it is written."""

import re

import httpx
import pytest
from manual import read, run_page
from serving import SERVE, running

import tabpilot as tp

PAGE = "docs/guides/credit-risk.md"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("credit")


@pytest.fixture(scope="module", autouse=True)
def printed(folder):
    return run_page(PAGE, folder)[1]


def test_the_messy_book_gives_two_classes_and_only_fair_columns(folder, printed):
    assert "binary classification of 'default', with 'yes' as the positive class" in printed
    assert "[leak] Column 'recovery_fee'" in printed and "[identifier] Column 'loan_id'" in printed
    assert tp.load(folder / "run").columns == ["income", "amount", "late_payments", "purpose"]
    assert not re.search(r"Warning: \[(skipped|other)-|unreadable-value|rows-dropped|changed-spelling|unseen-", printed)


def test_each_decline_has_a_reason_that_raised_its_risk(folder):
    scored, reasons = tp.read(folder / "scored.parquet"), tp.read(folder / "reasons.xlsx")
    declined = scored.filter(scored["default.yes"] >= 0.3)
    assert 0 < len(declined) < len(scored) == 300
    assert reasons["loan_id"].equals(declined["loan_id"])
    assert all("raises" in reason for reason in reasons["reason_1"])


def test_the_server_declines_the_guides_applicant_and_says_why(folder):
    body, paths = re.search(r"ROW='(.*)'", read(PAGE))[1], re.findall(r'localhost:8000([^\s"]+)', read(PAGE))
    with running([*SERVE, folder / "run"], folder / "log") as address:
        decision, why = (httpx.post(address + path, content=body, timeout=120).json() for path in paths)
    assert decision["predictions"][0]["default"] == "yes"
    assert why["explanations"][0]["reason_1"].startswith("amount is 30,000, which raises")


def test_monitoring_raises_the_alarm_for_income(printed):
    assert "[drift] Column 'income'" in printed and "Exit status 3" in printed
