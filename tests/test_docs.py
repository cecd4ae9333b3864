"""The manual stays true."""

import dataclasses
import importlib
import inspect
import re
import shlex

import pytest
from manual import BLOCK, ROOT, read

import tabpilot as tp
import tabpilot.scoring.forecast.kinds
from tabpilot.archive import FORMAT, arrays, zipped
from tabpilot.archive.stored import TYPES, Stored
from tabpilot.builtin import builtin_registry
from tabpilot.cli import make_parser
from tabpilot.settings import Settings

PAGES = sorted(str(path.relative_to(ROOT)) for path in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])


def anchors(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", read(page)), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES)
def test_each_relative_link_resolves(page):
    for file, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", BLOCK.sub("", read(page))):
        target = (ROOT / page).parent / file if file else ROOT / page
        assert target.exists() and (not anchor or anchor in anchors(target)), f"{file}#{anchor}"


def test_each_function_that_is_named_exists():
    assert {name for page in PAGES for name in re.findall(r"\btp\.(\w+)", read(page))} <= {*tp.__all__}


def test_each_command_parses_even_if_it_is_not_run():
    parser = make_parser()
    blocks = [block.replace("\\\n", "") for page in PAGES for block in read(page).split("```")[1::2]]
    lines = [
        line
        for block in blocks
        for line in re.findall(r"^tabpilot (?![A-Z]|.* \[-)(.*?)(?: [|&>].*)?$", block, re.MULTILINE)
    ]
    assert len(lines) > 30
    for line in lines:
        assert parser.parse_args(shlex.split(line, comments=True)).run


def test_our_names_beside_other_tools_are_real(loan_experiment):
    owners = {"tp": tp, "experiment": loan_experiment, "model": loan_experiment.model}
    cells = re.findall(r"^\|[^|]+\|([^|]+)\|", read("docs/moving.md"), re.MULTILINE)
    for name in re.findall(r"`(.+?)`", "".join(cells)):
        owner, _, attribute = name.rpartition(".")
        assert hasattr(owners[owner], attribute) if owner else name in Settings.model_fields, name


def test_the_format_lists_each_record_as_declared():
    def line(kind):
        fields = dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else ()
        fields = [field for field in fields if field.name in inspect.get_annotations(kind)]
        types = [f.type.__name__ if isinstance(f.type, type) else str(f.type) for f in fields]
        spelt = [re.sub(r"(\w+\.)+(?=\w)", "", one).replace("|", r"\|") for one in types]
        parent = "" if kind.__base__ is Stored else f"`{kind.__base__.__name__}`"
        listed = ", ".join(f"`{field.name}: {one}`" for field, one in zip(fields, spelt, strict=True))
        return f"| `{kind.__name__}` | {parent} | {listed} |\n"

    kinds = [kind for kind in TYPES.values() if re.match(r"tabpilot\.(data|metrics|tasks|scoring)\.", kind.__module__)]
    table = "".join(map(line, sorted(kinds, key=lambda kind: [base.__name__ for base in kind.__mro__[::-1]])))
    page = read("docs/format.md")
    assert page.endswith(f"--- |\n{table}"), f"docs/format.md should end with:\n{table}"
    assert f"This is format {FORMAT}." in page


def test_the_limits_are_those_of_the_code():
    def of(module, *names):
        return [getattr(importlib.import_module(f"tabpilot.{module}"), name) for name in names]

    growth, always, most = of("data.limits", "MOST_GROWTH", "ALWAYS_UNPACKED", "LARGEST_UNPACKED")
    expected = {
        "A table's columns": of("data.limits", "MOST_COLUMNS"),
        "One cell": [of("data.limits", "LARGEST_CELL")[0] / 1e6],
        "A compressed file or workbook, unpacked": [growth, always / 1e6, most / 1e9],
        "An Excel output": [2**20 - 1, 2**14, 2**15 - 1],
        "A target's classes": of("tasks.infer", "MOST_CLASSES"),
        "A target's tags": of("tasks.tags", "MOST_TAGS"),
        "A forecast's series × periods × columns": of("scoring.forecast.panel", "MOST_CELLS"),
        "A table for clusters or anomalies": of("unsupervised.checks", "FEWEST_ROWS", "MOST_COLUMNS"),
        "Columns for `exact` Shapley values": of("explaining.shapley", "MOST_EXACT"),
        "A request to the server": of("serve.answers", "MOST_ROWS", "MOST_EXPLAINED"),
        "A job of the web app, other than training": [of("workspace.aside", "PATIENCE")[0] / 60],
        "A model file's manifest, unpacked": [zipped.manifest_limit(0) / 1e6, zipped.manifest_limit(1e9) / 1e9],
        "A model file's arrays, unpacked": [zipped.arrays_limit(0) / 1e6, zipped.arrays_limit(1e9) / 1e9],
        "One stored array": [arrays.MOST_VALUES, arrays.MOST_DIMENSIONS],
        "Nesting of stored records": [zipped.MOST_NESTING],
        "A model's features, or one step's outputs": of("scoring.steps.base", "MOST_WIDTH"),
        "A text, for n-grams and word vectors": of("scoring.steps.text.readings", "MOST_CHARACTERS"),
        "A text, for an encoder": of("builtin.text.readers", "MOST_SUBWORDS"),
        "A text, for a network": [*of("builtin.text.readers", "MOST_TOKENS")[0].values()],
        "A custom transformer's outputs": of("recipes.outputs", "MOST_OUTPUTS"),
        "Clusters, when their number is chosen": of("unsupervised.choice", "MOST_CLUSTERS"),
        "Rows for `evaluate_clusters`": of("analysis.evaluate", "MOST_CLUSTERED"),
        "Rows for importance": of("explaining.importance", "MOST_ROWS"),
        "Rows for dependence": of("explaining.dependence", "MOST_ROWS"),
        "Rows for a surrogate tree": of("explaining.surrogate", "MOST_ROWS"),
        "Background rows of your own, for explanations": of("explaining.background", "MOST_BACKGROUND"),
        "Training rows behind a drift histogram": of("scoring.sketches", "MOST_ROWS"),
        "Training rows that can be recognised": of("scoring.sketches", "MOST_HASHES"),
    }
    rows = re.findall(r"^\| (.+?) \| (.*\d.*) \|$", read("docs/limits.md"), re.MULTILINE)
    assert {name: [*map(int, re.findall(r"\d+", limit.replace(",", "")))] for name, limit in rows} == expected


def test_the_reference_lists_each_setting_as_declared():
    rows = [f"| `{name}` | {field.description} |" for name, field in Settings.model_fields.items()]
    assert "\n".join(rows) in read("docs/settings.md"), "docs/settings.md should hold:\n" + "\n".join(rows)


def test_each_finding_is_explained():
    source = "".join(path.read_text(encoding="utf-8") for path in (ROOT / "src").rglob("*.py"))
    codes = set(re.findall(r'Finding\(\s*"([a-z-]+)"', source))
    assert len(codes) > 10 and not {code for code in codes if f"| `{code}` |" not in read("docs/findings.md")}


def test_each_built_in_recipe_is_listed():
    registry = builtin_registry()
    assert not [
        name for name in [*registry.learners, *registry.transformers] if f"`{name}`" not in read("docs/training.md")
    ]
