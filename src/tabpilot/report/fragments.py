"""A report's body alone, to be set in a page that brings page.css, page.js and Plotly's script itself."""

from functools import cache
from typing import Any

from jinja2 import ChoiceLoader, DictLoader, Environment

from tabpilot.report.pages import page_environment


@cache
def _environment() -> Environment:
    whole, bare = page_environment(), {"page.html": '<div class="report">{% block body %}{% endblock %}</div>'}
    assert whole.loader
    return whole.overlay(loader=ChoiceLoader([DictLoader(bare), whole.loader]))


def render_fragment(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(**values)
