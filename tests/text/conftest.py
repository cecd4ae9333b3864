import numpy as np
import polars as pl
import pytest

from tabpilot.builtin.text.pretrained import Checkpoint, full_name

PRAISE = ["lovely", "excellent", "delicious", "friendly", "wonderful"]
BLAME = ["awful", "cold", "rude", "terrible", "stale"]
FILLER = "the a was and we it food waiter table evening soup bill ordered came after then with our quite very"


@pytest.fixture(scope="session")
def reviews():
    """Makes a table of reviews in which one word gives the mood away, nine times in ten."""

    def make(rows, seed=0):
        rng, filler = np.random.default_rng(seed), FILLER.split()
        happy = rng.random(rows) < 0.5
        texts = [
            " ".join(rng.permutation([*rng.choice(filler, rng.integers(4, 9)), rng.choice(PRAISE if one else BLAME)]))
            for one in happy
        ]
        return pl.DataFrame({"review": texts, "y": np.where(happy ^ (rng.random(rows) < 0.1), "happy", "sad")})

    return make


@pytest.fixture(scope="session")
def minilm():
    pytest.importorskip("tokenizers")
    return Checkpoint.find(full_name("minilm"), downloads=True)
