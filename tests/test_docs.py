"""The manual stays true."""

import re
from pathlib import Path

import pytest

from tabpilot.builtin import builtin_registry
from tabpilot.settings import Settings

ROOT = Path(__file__).parents[1]


def read(name):
    return (ROOT / name).read_text(encoding="utf-8")


@pytest.mark.parametrize("page", ["README.md", "docs/training.md"])
def test_the_first_example_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(re.search(r"```python\n(.*?)```", read(page), re.DOTALL)[1], names)
    assert names["experiment"].score.value > 0.7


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
