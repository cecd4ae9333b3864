"""Finding a pretrained encoder: in a folder, in the hub's cache, or by an announced download."""

import json
import re
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from tabpilot.builtin.text.bert import FIRST_POSITION, Weights
from tabpilot.errors import TabpilotError, listed
from tabpilot.scoring.steps.text import Subwords
from tabpilot.scoring.steps.text.readings import library

Groups = Sequence[tuple[str, ...]]
SHORT_NAMES = {
    "minilm": "sentence-transformers/all-MiniLM-L6-v2",
    "multilingual-minilm": "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    "mpnet": "sentence-transformers/all-mpnet-base-v2",
    "bert": "google-bert/bert-base-uncased",
    "multilingual-bert": "google-bert/bert-base-multilingual-cased",
    "distilbert": "distilbert/distilbert-base-uncased",
    "roberta": "FacebookAI/roberta-base",
    "xlm-roberta": "FacebookAI/xlm-roberta-base",
    "finbert": "ProsusAI/finbert",
    "scibert": "allenai/scibert_scivocab_uncased",
    "biobert": "dmis-lab/biobert-base-cased-v1.2",
}
_COSTS = {"minilm": (1.0, 1.0), "multilingual-minilm": (2.0, 4.0), "distilbert": (3.5, 3.0)}
_BASE_COST = (7.0, 5.0)
_NEEDED = [("config.json",), ("model.safetensors", "pytorch_model.bin"), ("tokenizer.json", "vocab.txt")]
"""One file of each group, the first by preference."""
_OPTIONAL = [("tokenizer_config.json",), ("1_Pooling/config.json",)]
_HUB_NAME = re.compile(r"[\w][\w.-]*(/[\w.-]+)?")
_CONNECTING_SECONDS = 4


def full_name(name: str) -> str:
    """The hub name or the absolute folder that the setting `encoder` stands for."""
    folder = Path(name).expanduser()
    if name.lower() in SHORT_NAMES and not (folder / "config.json").exists():
        return SHORT_NAMES[name.lower()]
    if folder.is_dir():
        return str(Checkpoint.at(folder.resolve()).folder)
    if not _HUB_NAME.fullmatch(name):
        raise TabpilotError(f"The encoder {name!r} is no folder or hub name, nor one of {listed(SHORT_NAMES, 20)}.")
    return name


def relative_cost(name: str) -> tuple[float, float]:
    """The work for a token, and the work of loading, where MiniLM's are 1. An unknown encoder counts as BERT."""
    if Path(name).is_absolute():
        size = Checkpoint(Path(name)).file(*_NEEDED[1]).stat().st_size / 91e6
        return size, size
    return next((cost for short, cost in _COSTS.items() if SHORT_NAMES[short] == name), _BASE_COST)


@dataclass(frozen=True)
class Checkpoint:
    """A folder as Hugging Face's libraries save it. No code in it is run."""

    folder: Path

    @classmethod
    def at(cls, folder: Path) -> Self:
        if absent := _absent(folder, _NEEDED):
            raise TabpilotError(f"The encoder in {folder} has no {' or '.join(absent)}.")
        config = cls(folder).config
        kind, activation = config["model_type"], config.get("hidden_act") or config.get("activation")
        absolute = config.get("position_embedding_type", "absolute") == "absolute"
        if kind not in FIRST_POSITION or activation != "gelu" or not absolute:
            raise TabpilotError(
                f"The encoder in {folder} is a {kind!r} with {activation!r}. "
                f"tabpilot reads {listed(FIRST_POSITION)}, with 'gelu' and absolute positions."
            )
        return cls(folder)

    @classmethod
    def find(cls, name: str, downloads: bool) -> Self:
        """`name` is a `full_name`."""
        if Path(name).is_absolute():
            return cls.at(Path(name))
        return cls.at(fetch(name, "encoder", _NEEDED, _OPTIONAL, downloads))

    def file(self, *names: str) -> Path:
        return next(path for name in names if (path := self.folder / name).exists())

    @cached_property
    def config(self) -> dict[str, Any]:
        return {"model_type": "bert"} | self._settings("config.json")

    @property
    def width(self) -> int:
        return self.config.get("hidden_size") or self.config["dim"]

    @property
    def pools_first_token(self) -> bool:
        return self._settings("1_Pooling/config.json").get("pooling_mode_cls_token", False)

    def weights(self) -> Weights:
        path = self.file(*_NEEDED[1])
        if path.suffix == ".safetensors":
            return library("safetensors.numpy").load_file(path)
        import torch

        return {name: value.float().numpy() for name, value in torch.load(path, "cpu", weights_only=True).items()}

    def subwords(self, most: int) -> Subwords:
        path = self.file(*_NEEDED[2])
        if path.suffix == ".json":
            text = path.read_text(encoding="utf-8")
        else:
            cased = re.search(r"^[A-Z][a-z]", path.read_text(encoding="utf-8"), re.MULTILINE)
            lower = self._settings("tokenizer_config.json").get("do_lower_case", not cased)
            text = library("tokenizers.implementations").BertWordPieceTokenizer(str(path), lowercase=lower).to_str()
        definition = json.dumps(json.loads(text) | {"truncation": None, "padding": None}, ensure_ascii=False)
        room = self.config["max_position_embeddings"] - FIRST_POSITION[self.config["model_type"]]
        return Subwords(np.frombuffer(definition.encode(), np.uint8), min(most, room))

    def _settings(self, name: str) -> dict[str, Any]:
        path = self.folder / name
        try:
            return json.loads(path.read_text(encoding="utf-8")) if path.exists() else {}
        except ValueError as error:
            raise TabpilotError(f"Cannot read the encoder's {path}: {error}") from error


def fetch(name: str, what: str, needed: Groups, optional: Groups, downloads: bool) -> Path:
    """A hub model's folder, with a file of each `needed` group. The network is not touched if the cache has them."""
    cached = library("huggingface_hub").try_to_load_from_cache(name, needed[0][0])
    if isinstance(cached, str) and not _absent(Path(cached).parent, needed):
        return Path(cached).parent
    if not downloads:
        raise TabpilotError(f"The {what} {name} is not on this machine, and downloads are off.")
    return _download(name, what, needed, optional)


def _absent(folder: Path, needed: Groups) -> tuple[str, ...]:
    return next((group for group in needed if not any((folder / name).exists() for name in group)), ())


def _download(name: str, what: str, needed: Groups, optional: Groups) -> Path:
    hub = library("huggingface_hub")
    hub.utils.disable_progress_bars()

    def first_of(files: Iterable[str]) -> dict[str, int]:
        for file in files:
            try:
                return {file: hub.get_hf_file_metadata(hub.hf_hub_url(name, file), timeout=_CONNECTING_SECONDS).size}
            except hub.errors.HfHubHTTPError as error:
                if error.response.status_code != 404:
                    raise
        return {}

    try:
        # The optional files come first, so that a download that was cut short is never taken for a whole one.
        sizes = {file: size or 0 for group in [*optional, *needed] for file, size in first_of(group).items()}
        if absent := [group[0] for group in needed if sizes.keys().isdisjoint(group)]:
            raise FileNotFoundError(f"The hub has no {absent[0]} under that name.")
        where = f"from {hub.constants.ENDPOINT} to {hub.constants.HF_HUB_CACHE}"
        print(f"Downloading the {what} {name} ({sum(sizes.values()) / 1e6:,.0f} MB) {where}.", file=sys.stderr)
        for file in sizes:
            hub.hf_hub_download(name, file)
        return Path(hub.hf_hub_download(name, needed[0][0], local_files_only=True)).parent
    except Exception as error:  # The hub's client passes on the errors of whichever HTTP library it uses.
        reason = (str(error).strip().splitlines() or [type(error).__name__])[0]
        raise TabpilotError(f"The {what} {name} could not be downloaded: {reason}") from error
