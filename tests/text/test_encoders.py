import json
import shutil
import socket

import numpy as np
import polars as pl
import pytest
from tables import finding

import tabpilot as tp
from tabpilot.archive import read_archive, write_archive
from tabpilot.builtin.text.base import TextSettings
from tabpilot.builtin.text.bert import write_encoder
from tabpilot.builtin.text.graphs import GraphWriter
from tabpilot.builtin.text.pretrained import Checkpoint, full_name
from tabpilot.builtin.text.readers import EncoderReader
from tabpilot.recipes.contracts import Rows
from tabpilot.scoring.steps.text import OnnxGraph
from tabpilot.scoring.steps.text.readings import unpack_dense

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")
TEXTS = ["The flight was late again.", "My plane was delayed.", "I love this dress!", "", "word " * 500]


def embed(folder, texts):
    table = pl.DataFrame({"text": texts})
    step = EncoderReader(TextSettings(), str(folder)).fit(Rows(table, np.empty(0), np.ones(len(texts)), (), None))
    return step, unpack_dense(step.apply(table))


def test_embeddings_are_those_of_transformers_and_the_same_alone(minilm):
    step, ours = embed(minilm.folder, TEXTS)
    tokenizer = transformers.AutoTokenizer.from_pretrained(minilm.folder)
    model = transformers.AutoModel.from_pretrained(minilm.folder)
    for text, vector in zip(TEXTS, ours, strict=True):
        theirs = model(**tokenizer(text, truncation=True, max_length=128, return_tensors="pt"))[0][0].mean(0)
        assert vector @ (theirs / theirs.norm()).detach().numpy() > (0.99 if text else 0.95)
    twins = unpack_dense(step.apply(pl.DataFrame({"text": [TEXTS[2], "I hate this soup?"]})))
    np.testing.assert_allclose(twins[0], ours[2], atol=1e-6)


def test_an_older_checkpoint_with_a_word_list_and_pickled_weights_is_read(minilm, tmp_path):
    config = {key: value for key, value in minilm.config.items() if key != "model_type"}
    (tmp_path / "config.json").write_text(json.dumps(config))
    words = json.loads((minilm.folder / "tokenizer.json").read_text())["model"]["vocab"]
    (tmp_path / "vocab.txt").write_text("\n".join(sorted(words, key=words.get)))
    renamed = {f"bert.{name}".replace("Norm.weight", "Norm.gamma"): w for name, w in minilm.weights().items()}
    torch.save({name: torch.tensor(value) for name, value in renamed.items()}, tmp_path / "pytorch_model.bin")
    np.testing.assert_allclose(embed(tmp_path, TEXTS[:3])[1], embed(minilm.folder, TEXTS[:3])[1], atol=1e-6)


@pytest.mark.parametrize("kind", ["distilbert", "roberta", "xlm-roberta", "camembert", "mpnet"])
def test_each_architecture_is_written_as_transformers_runs_it(kind):
    torch.manual_seed(0)
    sizes = {"vocab_size": 50, "hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
    model = transformers.AutoModel.from_config(transformers.AutoConfig.for_model(kind, **sizes)).eval()
    for name, weights in model.named_parameters():
        weights.data += torch.randn(weights.shape) * (2 if "relative" in name else 0.1)
    ids, writer = np.random.default_rng(0).integers(4, 50, (1, 100)), GraphWriter()
    x = write_encoder(writer, model.config.to_dict(), {k: v.numpy() for k, v in model.state_dict().items()}, 128)
    theirs = model(torch.tensor(ids))[0].detach().numpy().ravel()
    ours = writer.finish(writer.op("Flatten", x), len(theirs)).run(ids)[0]
    assert np.abs(ours - theirs).mean() < 0.04 * theirs.std()


@pytest.mark.parametrize("kind", ["Convolutions", "Recurrent"])
def test_each_network_is_written_as_pytorch_runs_it(kind):
    from tabpilot.builtin.text import modules

    torch.manual_seed(0)
    body = (modules.Recurrent(30, 16) if kind == "Recurrent" else modules.Convolutions(30, 16, (1, 5))).eval()
    body.table.weight.data *= 10
    ids, writer = np.random.default_rng(0).integers(1, 40, (3, 9)), GraphWriter()
    theirs = body(torch.tensor(np.where(ids < 30, ids, 1)), torch.ones(3, 9, dtype=bool)).detach().numpy()
    np.testing.assert_allclose(writer.finish(body.write(writer), body.width).run(ids), theirs, atol=0.02)


def test_a_graph_that_names_another_file_is_refused(tmp_path):
    import onnx

    writer = GraphWriter()
    model = onnx.load_from_string(writer.finish(writer.embed(np.ones((400, 4))), 4).content.tobytes())
    onnx.save(model, tmp_path / "graph.onnx", save_as_external_data=True)
    write_archive(tmp_path / "step", OnnxGraph(np.fromfile(tmp_path / "graph.onnx", np.uint8), 4))
    with pytest.raises(tp.TabpilotError, match="refers to another file"):
        read_archive(tmp_path / "step", OnnxGraph)


def test_a_wrong_encoder_is_refused_before_training(minilm, tmp_path):
    with pytest.raises(tp.TabpilotError, match="no folder or hub name"):
        full_name(str(tmp_path / "absent"))
    with pytest.raises(tp.TabpilotError, match="has no config.json"):
        full_name(str(tmp_path))
    for name in ("model.safetensors", "tokenizer.json"):
        shutil.copy(minilm.folder / "config.json", tmp_path / name)
    (tmp_path / "config.json").write_text('{"model_type": "gpt2"}')
    with pytest.raises(tp.TabpilotError, match="'gpt2'.*tabpilot reads 'bert'"):
        Checkpoint.at(tmp_path)


@pytest.mark.parametrize(("downloads", "reason"), [(True, "could not be downloaded"), (False, "downloads are off")])
def test_with_no_encoder_the_run_goes_on_and_says_so(train, reviews, tmp_path, monkeypatch, downloads, reason):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{closed.getsockname()[1]}")
        monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path))
        experiment = train(reviews(300), encoder="minilm", downloads=downloads)
    assert reason in finding(experiment, "no-encoder").message
    assert experiment.score.value > 0.8


def test_an_encoder_that_cannot_finish_in_time_is_not_begun(train, reviews):
    experiment = train(reviews(5000), encoder="bert", downloads=False, time_limit=20)
    assert "Raise time_limit" in finding(experiment, "no-encoder").message


def test_a_download_is_announced_with_its_size(train, reviews, tmp_path, monkeypatch, capfd):
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path))
    assert train(reviews(100), models=["text_encoder"]).score.value > 0.7
    assert "Downloading the encoder sentence-transformers/all-MiniLM-L6-v2 (91 MB)" in capfd.readouterr().err
