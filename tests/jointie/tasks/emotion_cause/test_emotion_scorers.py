import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from pydantic import ValidationError

from jointie.mln.errors import InputError
from jointie.tasks.emotion_cause import TASK
from jointie.tasks.emotion_cause.document import Clause, Document
from jointie.tasks.emotion_cause.scorers import RankCP, TwoStep
from jointie.tasks.emotion_cause.text import words

pytest.importorskip("pytorch_lightning")

(SAMPLE,) = TASK.splits(TASK.sample, {})
TRAIN, DEV = SAMPLE.train[:12], SAMPLE.dev[:4]
NEW = [
    *(document.unlabelled() for document in SAMPLE.test[:3]),
    Document("one", (Clause("alone"),)),
    Document("odd", (Clause(""), Clause("雨停了"), Clause("the dog " * 40))),
]
SMALL = {"width": 8, "epochs": 2, "batch": 4}


@pytest.fixture(scope="module")
def bert(tmp_path_factory):
    """Settings for a tiny random BERT, whose windows hold 32 tokens."""
    from transformers import BertConfig, BertModel, BertTokenizer

    folder = tmp_path_factory.mktemp("bert")
    known = sorted({word for d in TRAIN for text in d.texts for word in words(text)})
    vocab = {w: n for n, w in enumerate(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *known])}
    BertTokenizer(vocab=vocab).save_pretrained(folder)
    sizes = {"hidden_size": 12, "intermediate_size": 8, "max_position_embeddings": 32}
    config = BertConfig(vocab_size=len(vocab), num_hidden_layers=3, num_attention_heads=2, **sizes)
    BertModel(config).save_pretrained(folder)
    return {"encoder": "bert", "bert": str(folder), "bert_layers": 2}


def trained(kind=RankCP, train=TRAIN, seed=0, **settings):
    return kind.train(kind.Settings(**{**SMALL, **settings}), train, DEV, seed)


def flat(scores):
    return np.concatenate([np.ravel(part) for each in scores for part in each.values()])


def check(scorer, folder):
    """Every clause is scored, the batch changes nothing, and the saved copy says the same."""
    together = scorer.score(NEW)
    assert [len(each["emotion"]) for each in together] == [len(d.clauses) for d in NEW]
    assert np.isfinite(flat(together)).all()
    alone = [scorer.score([document])[0] for document in NEW]
    np.testing.assert_allclose(flat(alone), flat(together), atol=0.0011)  # the last digit kept
    scorer.save(folder)
    assert type(scorer).load(folder).score(NEW) == json.loads(json.dumps(together))
    return together


@pytest.fixture(scope="module")
def plain():
    return trained().score(NEW)


@pytest.mark.parametrize(
    "switch",
    [
        {"pair_loss": "pairwise"},
        {"clause_loss": False},
        {"graph_layers": 0},
        {"graph_layers": 3},
        {"positions": "none"},
        {"positions": "vanilla"},
        {"ranking": False},
        {"attention": "tree"},
        {"attention": "forest"},
        {"clause_lstm": False},
        {"keyword_input": True},
        {"members": 2, "keep_epochs": True},
        {"window": 1},
        {"rule_loss": "hinge"},
        {"rule_loss": "likelihood"},
    ],
    ids=str,
)
def test_each_switch_makes_another_sound_model(tmp_path, plain, switch):
    found = check(trained(**switch), tmp_path)
    assert [each["pairs"] for each in found] != [each["pairs"] for each in plain]


def test_the_seed_decides(plain):
    assert trained().score(NEW) == plain != trained(seed=1).score(NEW)


@pytest.mark.parametrize("interaction", ["indep", "inter-ce", "inter-ec"])
def test_two_step_filters_the_product_of_its_clauses(tmp_path, interaction):
    settings = {"width": 24, "epochs": 5, "filter_epochs": 1, "learning_rate": 0.03}
    scorer = trained(TwoStep, SAMPLE.train[:40], interaction=interaction, **settings)
    found = check(scorer, tmp_path) + scorer.score(TRAIN)
    assert any(each["pairs"] for each in found)
    for each in found:
        product = TASK.systems["pipeline"].decide(each, {})["Pair"]
        assert [(emotion, cause) for emotion, cause, _ in each["pairs"]] == product


@pytest.mark.parametrize(("tuned", "layers"), [(0, 0), (1, 1), ("all", 2)])
def test_bert_trains_just_the_layers_asked_for(tmp_path, bert, tuned, layers):
    from jointie.neural.pretrained import Pretrained

    scorer = trained(**bert, tuned_layers=tuned, pooling="cls" if tuned == "all" else "mean-max")
    check(scorer, tmp_path)
    name = "intermediate.dense.weight"
    ours = [value for key, value in scorer.model.state_dict().items() if key.endswith(name)]
    assert len(ours) == layers
    start = Pretrained(bert["bert"]).model(2).encoder.layer[2 - layers :]
    for after, before in zip(ours, start, strict=True):
        assert 0 < (after - before.get_parameter(name)).abs().max() < 0.01


def another_architecture(bert, kind, folder):
    from transformers import AutoConfig, AutoModel, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(bert["bert"], model_max_length=30)
    tokenizer.save_pretrained(folder)
    sizes = {"hidden_size": 12, "intermediate_size": 8, "max_position_embeddings": 32}
    depth = {"num_hidden_layers": 2, "num_attention_heads": 2, "vocab_size": len(tokenizer)}
    AutoModel.from_config(AutoConfig.for_model(kind, **sizes, **depth)).save_pretrained(folder)
    return {**bert, "bert": str(folder)}


@pytest.mark.parametrize(("kind", "whole"), [("mpnet", False), ("megatron-bert", True)])
def test_top_layers_of_other_families_train_and_load(bert, tmp_path, kind, whole):
    scorer = trained(**another_architecture(bert, kind, tmp_path / kind), tuned_layers=1)
    assert scorer.model.reader.cut.whole == whole
    check(scorer, tmp_path)


@pytest.mark.parametrize("tuned", [0, 1, "all"])
def test_bf16_stays_close(bert, tuned, monkeypatch, tmp_path):
    found = []
    for bf16 in (False, True):
        monkeypatch.setattr("jointie.neural.hardware.has_bf16", lambda on=bf16: on)
        monkeypatch.setenv("JOINTIE_CACHE", str(tmp_path / str(bf16)))
        found.append(flat(trained(**bert, tuned_layers=tuned, epochs=1).score(NEW)))
    np.testing.assert_allclose(*found, atol=0.1)


@pytest.mark.parametrize("kind", ["bert", "roberta"])
def test_top_layers_over_cached_states_are_the_whole_model(bert, kind, tmp_path):
    from jointie.tasks.emotion_cause.neural.encoders import BertEncoder
    from jointie.tasks.emotion_cause.neural.examples import ExampleBatch, Reader

    bert, found = another_architecture(bert, kind, tmp_path), []
    for tuned in (0, 1, "all"):
        reader = Reader.build(RankCP.Settings(**bert, tuned_layers=tuned), TRAIN)
        encoder = BertEncoder(reader.settings, reader.cut, reader.features).eval()
        found.append(encoder.features(ExampleBatch(reader.examples(NEW))).detach().cpu())
    np.testing.assert_allclose(found[0], found[2], atol=0.03)  # stored states are half precision
    np.testing.assert_allclose(found[1], found[2], atol=0.03)


def test_a_warm_cache_needs_no_bert_and_changes_nothing(bert, monkeypatch):
    cold = trained(**bert).score(NEW)
    monkeypatch.delattr("jointie.neural.pretrained.Pretrained.model")
    assert trained(**bert).score(NEW) == cold


def test_word_vectors_travel_with_the_model(tmp_path, bert, monkeypatch):
    (vectors := tmp_path / "vectors.txt").write_text("the 1 0 0\ndog 0 1 0\n")
    scorers = [trained(vectors_file=vectors), trained(vectors=bert["bert"])]
    vectors.unlink()
    monkeypatch.delattr("jointie.neural.pretrained.Pretrained._load")
    for scorer in scorers:
        check(scorer, tmp_path)
        assert str(tmp_path) not in (tmp_path / "scorer.json").read_text()


def test_a_damaged_or_newer_model_is_refused(tmp_path):
    trained().save(tmp_path)
    (tmp_path / "weights.safetensors").write_bytes(b"cut")
    with pytest.raises(InputError, match="damaged"):
        RankCP.load(tmp_path)
    (tmp_path / "scorer.json").write_text('{"format": 3}')
    with pytest.raises(InputError, match="format 3"):
        RankCP.load(tmp_path)


def test_gold_labels_never_reach_the_network():
    """Even if a caller forgets to remove them."""
    scorer, labelled = trained(keyword_input=True), SAMPLE.test[:20]
    wrong = [
        Document(
            d.id, tuple(replace(c, category="fear", keyword="the") for c in d.clauses), ((1, 1),)
        )
        for d in labelled
    ]
    assert scorer.score(labelled) == scorer.score(wrong)


@pytest.mark.parametrize(
    "settings",
    [{"heads": 3}, {"tuned_layers": 9}, {"ranking": False, "clause_loss": False}, {"epochs": 0}],
)
def test_settings_that_cannot_work(settings):
    with pytest.raises(ValidationError):
        RankCP.Settings(**settings)


def test_a_missing_library_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(InputError, match=r"needs transformers: pip install 'jointie\[neural\]'"):
        trained(encoder="bert")


def test_the_task_imports_without_torch():
    code = "import sys, jointie.tasks.emotion_cause; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
