"""A column of tags, as helpdesks export them."""

import numpy as np
import polars as pl
import pytest
from tables import codes, finding

import tabpilot as tp
from tabpilot.data.example import tickets
from tabpilot.experiment.study import Study
from tabpilot.settings import make_settings
from tabpilot.tasks.tags import Tags, holds_tags

TICKETS = tickets(400)
NAMES = ("billing", "delivery", "login", "outage", "refund")
LISTS = pl.col("tags").fill_null("").str.extract_all(r"\w+")
QUICK = {"models": "text_linear"}


def study(table, **settings):
    return Study.of({"training": table}, make_settings(target="tags", **settings))


@pytest.mark.parametrize(
    "written",
    [
        LISTS,
        *(LISTS.list.join(mark) for mark in (",", "; ", " | ", "\r\n", "，", " ")),
        LISTS.list.eval('"' + pl.element() + '"').list.join(", ").pipe(lambda text: "[" + text + "]"),
        pl.when(pl.col("ticket_id") % 9 == 0).then(pl.col("tags").str.to_uppercase()).otherwise("tags"),
        pl.col("tags").fill_null("N/A"),
        pl.col("tags").fill_null("-") + ",",
        pl.col("tags") + ", " + pl.col("tags"),
    ],
)
def test_each_way_to_write_tags_gives_the_same_targets(written):
    table, findings = TICKETS.select(tags=written), []
    tags = Tags.of(table["tags"], findings)
    assert tags.names == NAMES and all(found.code == "assumed" for found in findings) and not tags.unseen(table)
    assert tags.spread(table).equals(TICKETS.select(LISTS.list.contains(tag).alias(f"tags.{tag}") for tag in NAMES))


def test_a_tag_may_hold_spaces():
    for values in (["log in", "bill, log in", "bill"], ["log in", "bill", None]):
        assert Tags.of(pl.Series(values * 10), []).names == ("bill", "log in")


@pytest.mark.parametrize(
    "values",
    [
        ["Austin, Texas", "Seattle, Washington", "Washington, DC"],
        ["Yes", "No", "Yes, often", "Yes, seldom", "No, seldom"],
        ["good", "very good", "bad", "very bad"],
        ["Hardware|Printer", "Hardware|Screen", "Hardware", "Software|Mail"],
        ["1,5", "5,1", "1", "5", "5,5"],
        [None],
    ],
)
def test_labels_with_separators_in_them_are_not_tags(values):
    findings = []
    assert not holds_tags(pl.Series(values * 10, dtype=pl.String), findings) and not findings


def test_amounts_whose_commas_only_one_row_explains_are_regressed():
    amounts = [f"{100 + k % 800},250" for k in range(6000)]
    amounts[1] = "1,250,000"
    found = study(pl.DataFrame({"x": np.arange(6000) % 7, "tags": amounts}))
    assert found.data.targets[0].y[:2].tolist() == [100_250, 1_250_000]


def test_tags_are_found_unless_the_task_is_given_and_doubtful_ones_get_a_warning():
    found = study(TICKETS)
    assert found.data.tags.names == NAMES and found.data.training == len(TICKETS)
    assert "read as lists of tags" in finding(found, "assumed").message
    assert found.describe(1, 1)[0].startswith("Task: tagging 'tags' with any of 'billing', 'delivery'")
    assert not study(TICKETS, task="multiclass").data.tags
    spaced = study(TICKETS.with_columns(LISTS.list.join(" ")))
    assert not spaced.data.tags and "set task to multilabel" in finding(spaced, "assumed").message


def test_a_rare_tag_is_in_the_sample_and_in_each_fold():
    rare = pl.when(pl.int_range(60_000) % 4_000 == 7).then(pl.lit("vip"))
    table = pl.DataFrame({"x": np.arange(60_000) % 97 / 3}).with_columns(
        tags=pl.concat_list(pl.when(pl.col("x") > 9).then(pl.lit("a")), rare)
    )
    found = study(table, accuracy=1)
    vip = found.data.targets[1].y
    assert found.data.training < 11_000 and vip.sum() == 15
    assert all(vip[split.held].any() for split in found.scheme.repeats[0] if split.ships)


@pytest.mark.parametrize(("values", "words"), [(["a, b", "b"], "add rows"), (map(str, range(201)), "keep those")])
def test_too_few_or_too_many_tags(values, words):
    with pytest.raises(tp.TabpilotError, match=words):
        Tags.of(pl.Series(list(values) * (10 if words == "keep those" else 1)), [])


def test_stray_tags_are_named_and_do_not_lower_the_score(train):
    table = TICKETS.with_columns(pl.col("tags").fill_null("").str.replace("outage", "") + ", ticket")
    table[0, "tags"] += ", vip"
    experiment = train(table, "tags", **QUICK)
    assert "'ticket', 'vip'" in finding(experiment, "rare-class").message and experiment.score.value > 0.95

    new = tickets(200, seed=1)
    evaluation = tp.evaluate(experiment.model, new)
    assert finding(evaluation, "unseen-class").message.endswith("'outage'.")
    assert evaluation.per_class["positives"][0] == new["tags"].str.contains("billing").sum()

    # With one tag to a row, nothing but the experiment says that these are tags.
    single = table.with_columns(pl.col("tags").str.extract("(billing|login)").fill_null("-"))
    refitted = tp.refit(experiment.folder, single, out=experiment.folder.with_name("tags-refit"))
    assert list(refitted.scores) == ["tags.billing", "tags.login"] and "assumed" not in codes(refitted)


def test_blanks_are_counted_since_they_may_be_rows_that_nobody_tagged():
    Tags.of(TICKETS["tags"], findings := [])
    assert f"those {TICKETS['tags'].null_count()} were never tagged" in findings[0].message


def test_a_rare_tag_rotates_the_audit_wherever_it_comes():
    row = pl.int_range(6_000)
    tags = pl.concat_list(pl.when(row % 2 == 0).then(pl.lit("alpha")), pl.when(row < 12).then(pl.lit("zeta")))
    assert study(pl.select(x=row % 97 / 3, tags=tags)).scheme.rotates


def test_a_refit_searches_for_a_tag_that_is_new(train):
    experiment = train(
        TICKETS.with_columns(pl.col("tags").str.extract("(billing)")), "tags", task="multilabel", **QUICK
    )
    newer = TICKETS.with_columns(pl.col("tags").str.extract_all("billing|login").list.join(","))
    refitted = tp.refit(experiment.folder, newer, accuracy=1, out=experiment.folder.with_name("new-tag"))
    assert refitted.scores["tags.login"].value > 0.9
