"""From a text to its words."""

import html
import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache, partial
from typing import Literal

from tabpilot.archive import Stored, require
from tabpilot.scoring.steps.text.readings import library

BREAK = "\n"
"""The word that stands between sentences. No n-gram holds it."""
UNSPACED = "\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
"""Chinese and Japanese characters, each of which counts as a word."""
ROOT_LANGUAGES = ("en", "de", "fr", "es", "it", "pt", "nl", "sv", "id", "ru")
"""Those that have both stems and lemmas."""
_MARKS = "\0-/:-@\\[-^`{-\xbf\xd7\xf7\u060c\u061f\u0964\u2000-\u2bff\u3000-\u303f\ufe00-\uff0f\uff1a-\uff20"
_EMOJI = "\U0001f000-\U0001faff"
_SENTENCE_END = re.compile(r"(?<=[.!?…])\s+|(?<=[。！？])|\n")
_LINK = re.compile(r"https?://\S+")
_STRETCHED = re.compile(r"([^\d])\1{3,}")


@cache
def _word_pattern() -> re.Pattern:
    """A letter is defined by what it is not, since \\w would cut Hindi or Thai words at each vowel sign."""
    letters = f"[^\\s{_MARKS}{_EMOJI}{UNSPACED}]+"
    emoticon = r"(?:[:;=]['-]?[()\[\]/|*dDpPoO]|<3|\^_?\^|-_-)(?!\w)"
    return re.compile(f"{letters}(?:'{letters})?|{emoticon}|[^\\s\ufe0f\u200d]")


@dataclass(frozen=True)
class Tokeniser(Stored):
    """Words, punctuation marks, emoji and emoticons are all tokens. `language` is a two-letter code, for the `roots`.

    >>> Tokeniser().words("Sooooo GOOD :) 好吃😀")
    ['sooo', 'good', ':)', '好', '吃', '😀']
    """

    standardise: bool = True
    sentences: bool = False
    stop_words: tuple[str, ...] = ()
    roots: Literal["stems", "lemmas"] | None = None
    language: str = ""

    def check(self) -> None:
        require(not self.roots or self.language in ROOT_LANGUAGES, "the language has no stems or lemmas")

    def clean(self, text: str) -> str:
        """Standardising folds case, width and HTML escapes, makes all links alike, and shortens stretched letters."""
        if not self.standardise:
            return text
        text = unicodedata.normalize("NFKC", html.unescape(text)).lower().replace("’", "'")
        return _STRETCHED.sub(r"\1\1\1", _LINK.sub("http", text))

    def words(self, text: str) -> list[str]:
        return self.cut(self.clean(text))

    def cut(self, clean: str) -> list[str]:
        find = _word_pattern().findall
        if self.sentences:
            words = [word for sentence in _SENTENCE_END.split(clean) for word in (*find(sentence), BREAK)][:-1]
        else:
            words = find(clean)
        if self.stop_words:
            words = [word for word in words if word not in self._stopped]
        return list(map(self._root, words)) if self.roots else words

    @cached_property
    def _stopped(self) -> frozenset[str]:
        return frozenset(self.stop_words)

    @cached_property
    def _root(self) -> Callable[[str], str]:
        if self.roots == "stems":
            root = library("Stemmer").Stemmer(self.language, 0).stemWord
        else:
            root = partial(library("simplemma").lemmatize, lang=self.language)
        return lru_cache(100_000)(lambda word: root(word) if word.isalpha() else word)
