"""The recipes that a run may use, by name."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from importlib.util import find_spec

from tabpilot.errors import TabpilotError, unknown
from tabpilot.findings import Finding
from tabpilot.recipes.contracts import Learner, Recipe, Transformer


class Registry:
    def __init__(self, recipes: Iterable[Recipe] = ()) -> None:
        self.transformers: dict[str, Transformer] = {}
        self.learners: dict[str, Learner] = {}
        for recipe in recipes:
            self.add(recipe)

    def add(self, recipe: Recipe) -> None:
        if recipe.name in self.transformers or recipe.name in self.learners:
            raise TabpilotError(f"Two recipes are named {recipe.name!r}. Rename one.")
        if isinstance(recipe, Transformer):
            self.transformers[recipe.name] = recipe
        elif isinstance(recipe, Learner):
            self.learners[recipe.name] = recipe

    @property
    def offered_transformers(self) -> dict[str, Transformer]:
        """Readings are made when they are needed, and are not the user's to choose."""
        return {name: recipe for name, recipe in self.transformers.items() if not recipe.gives_reading}

    def choose_transformers(self, names: Sequence[str] | None, interpretability: int, text: bool) -> list[Transformer]:
        chosen = _choose(self.offered_transformers, "transformer", names, interpretability, text)
        if (absent := [recipe for recipe in chosen if _is_absent(recipe)]) and names:
            raise TabpilotError(_install_message(absent))
        return [recipe for recipe in chosen if recipe not in absent]

    def choose_learners(
        self, names: Sequence[str], interpretability: int, monotonic: bool, text: bool = False
    ) -> tuple[list[Learner], list[Finding]]:
        """Those that can take part. A learner asked for by name must be able to."""
        chosen, absent = [], []
        for learner in _choose(self.learners, "model", names or None, interpretability, text):
            if _is_absent(learner):
                absent.append(learner)
            elif learner.monotonic or not monotonic:
                chosen.append(learner)
            elif names:
                raise TabpilotError(f"The model {learner.name!r} cannot be held monotonic. Take it out of models.")
        if not absent:
            return chosen, []
        message = _install_message(absent)
        if names:
            raise TabpilotError(message)
        return chosen, [Finding("missing-extra", (), message, "note")]


def _is_absent(recipe: Recipe) -> bool:
    return not all(map(find_spec, recipe.modules))


def _install_message(absent: Sequence[Recipe]) -> str:
    extras = ",".join(sorted({recipe.extra or "all" for recipe in absent}))
    older = "".join(
        f" {recipe.name} needs Python 3.12 or 3.13, since gensim has no later build."
        for recipe in absent
        if "gensim" in recipe.modules and sys.version_info >= (3, 14)
    )
    return (
        f"Not installed: {', '.join(recipe.name for recipe in absent)}. "
        f"""To add, run pip install ".[{extras}]" in tabpilot's folder.{older}"""
    )


def _choose[R: Recipe](
    recipes: dict[str, R], what: str, names: Sequence[str] | None, least: int, text: bool
) -> list[R]:
    if names is None:
        return [r for r in recipes.values() if r.interpretability >= least and (text or not r.reads_text)]
    known = {alias: name for name, recipe in recipes.items() for alias in getattr(recipe, "aliases", ())}
    known |= {name: name for name in recipes}
    chosen = set()
    for name in names:
        if (found := match(name, known)) is None:
            raise unknown(what, name, recipes)
        if recipes[found].reads_text and not text:
            raise TabpilotError(
                f"The {what} {found!r} reads text, and no column holds any. To have one read as text, set column_kinds."
            )
        chosen.add(found)
    return [recipe for name, recipe in recipes.items() if name in chosen]


def match[T](name: str, known: Mapping[str, T]) -> T | None:
    """What goes by exactly this name or, failing that, by the same name in another case or spacing."""
    return known[name] if name in known else {_spelling(key): one for key, one in known.items()}.get(_spelling(name))


def _spelling(name: str) -> str:
    return name.lower().replace("_", "").replace("-", "").replace(" ", "")
