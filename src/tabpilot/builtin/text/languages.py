"""What a text column is like: its language and its length."""

import re
from collections import Counter
from dataclasses import replace
from typing import TYPE_CHECKING

from tabpilot.recipes.contracts import Feature
from tabpilot.scoring.steps.text import Tokeniser
from tabpilot.scoring.steps.text.readings import texts_of
from tabpilot.scoring.steps.text.words import UNSPACED
from tabpilot.splits.folds import spaced

if TYPE_CHECKING:
    import polars as pl

# Words of negation are not among these: they turn a sentence around.
_STOP_WORDS = {
    "en": "a an and are as at be been by for from has have i in is it my of on or that the this to was we with you",
    "de": "am auf das dem den der die ein eine einen es für hat ich im in ist mit sich sie sind und von war wir zu",
    "fr": "à au avec ce dans de des du elle en est et il je la le les nous pour que qui sont sur un une vous",
    "es": "a al con de del el en es esta este fue la las lo los me mi para por que se su un una y",
    "it": "a al che con da del della di e è gli ho i il in la le mi per si sono su un una",
    "pt": "a ao as com da de do e é em eu foi meu na o os para por que se um uma",
    "nl": "aan dat de die een en er het ik in is je met op te van voor was we ze zijn",
    "sv": "att av de den det en ett för har i jag med och om på som till var vi är",
    "id": "ada adalah akan dan dari dengan di ini itu juga ke kami pada saya untuk yang",
    "ru": "а в вы для же за и из к как мы на о он она от по с у что это я",
}
STOP_WORDS = {language: tuple(words.split()) for language, words in _STOP_WORDS.items()}
UNSPACED_LANGUAGE = "zh"
"""Stands for Japanese too."""


def with_text_traits(feature: Feature, column: "pl.Series") -> Feature:
    filled = column.drop_nulls()
    texts = texts_of(filled[spaced(len(filled), 500)])
    rows = max(len(texts), 1) * len(column) / max(len(filled), 1)
    words = Counter(word for text in texts for word in Tokeniser().words(text))
    characters = sum(map(len, texts)) / rows
    return replace(feature, characters=characters, words=words.total() / rows, language=language_of(words))


def language_of(words: Counter[str]) -> str:
    """By script and by stop words. Plain ASCII without any, as in product names, is taken for English."""
    total = sum(count for word, count in words.items() if word[0].isalpha())
    unspaced = re.compile(f"[{UNSPACED}]")
    if sum(count for word, count in words.items() if unspaced.match(word)) > 0.3 * total:
        return UNSPACED_LANGUAGE
    hits = {language: sum(words[word] for word in stop_words) for language, stop_words in STOP_WORDS.items()}
    best = max(hits, key=hits.__getitem__)
    if hits[best] > 0.1 * total:
        return best
    foreign = sum(count for word, count in words.items() if word[0].isalpha() and not word.isascii())
    return "en" if foreign <= 0.02 * total else ""
