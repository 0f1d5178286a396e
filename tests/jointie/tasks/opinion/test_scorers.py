import json
import shutil
import subprocess
import sys
from dataclasses import replace

import pytest

from jointie.mln.errors import InputError
from jointie.tasks.opinion import TASK
from jointie.tasks.opinion.scorers import Crf, EncoderScorer, lexicon
from jointie.tasks.opinion.scorers.candidates import argument_tags, gold_tags
from tests.jointie.tasks.opinion.helpers import f1, sentence

[SPLIT] = TASK.splits(TASK.sample, {})
BLANK = [document.unlabelled() for document in SPLIT.dev]


def quality(scorer, metric):
    decide = TASK.systems["pipeline"].decide
    return f1(
        TASK.count(gold, TASK.label(blank, s, decide(s, {"xi": 0.3, "max_implicit": 1})))[metric]
        for gold, blank, s in zip(SPLIT.dev, BLANK, scorer.score(BLANK), strict=True)
    )


@pytest.fixture(scope="module")
def crf():
    return Crf.train(Crf.Settings(folds=2, iterations=25), SPLIT.train, [], 0)


@pytest.fixture(scope="module")
def tiny_bert(tmp_path_factory):
    transformers = pytest.importorskip("transformers")
    folder = tmp_path_factory.mktemp("tiny bert")
    words = {word.lower() for document in SPLIT.train for word in document.words}
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "##s", *sorted(words)]
    vocabulary = {piece: number for number, piece in enumerate(pieces)}
    transformers.BertTokenizer(vocab=vocabulary, model_max_length=64).save_pretrained(folder)
    sizes = {"hidden_size": 48, "num_attention_heads": 2, "intermediate_size": 48}
    transformers.set_seed(0)
    config = transformers.BertConfig(vocab_size=len(pieces), num_hidden_layers=3, **sizes)
    transformers.BertModel(config).save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="module", params=[0, 1], ids=["frozen", "fine-tuned"])
def encoder(request, tiny_bert, tmp_path_factory):
    options = {
        "width": 24,
        "epochs": 6,
        "dropout": 0.1,
        "learning_rate": 0.02,
        "tuning_rate": 0.003,
    }
    settings = EncoderScorer.Settings(model=tiny_bert, frozen=1, tuned=request.param, **options)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("JOINTIE_CACHE", str(tmp_path_factory.mktemp("cache")))
        return EncoderScorer.train(settings, SPLIT.train, [], 0)


def check_contract(scorer, folder):
    odd = [sentence(""), sentence("\n \u200b 中文"), sentence("good")]
    scores = scorer.score(odd + BLANK[:20])
    assert scores[0]["spans"] == [] and json.loads(json.dumps(scores)) == scores
    scorer.save(folder)
    loaded = type(scorer).load(folder)
    assert loaded.score(odd + BLANK[:20]) == scores
    [alone] = loaded.score(BLANK[:1])
    for key in ("spans", "is_about"):
        assert [row[-1] for row in alone[key]] == pytest.approx(
            [row[-1] for row in scores[3][key]], abs=2e-3
        )


def test_the_crf_learns_spans_links_and_polarity(crf, tmp_path):
    assert quality(crf, "is_about.overlap") > 0.7
    assert quality(crf, "sentiment_graph") > 0.4
    check_contract(crf, tmp_path)


def test_the_encoder_learns_spans_and_links(encoder, tmp_path):
    assert quality(encoder, "is_about.overlap") > 0.5
    check_contract(encoder, tmp_path)
    (tmp_path / "weights.safetensors").write_bytes(b"cut short")
    with pytest.raises(InputError, match="cannot read the weights"):
        EncoderScorer.load(tmp_path)


def test_members_are_averaged_and_all_saved(tiny_bert, tmp_path):
    given = EncoderScorer.Settings(model=tiny_bert, frozen=1, width=16, epochs=1, members=2)
    both = EncoderScorer.train(given, SPLIT.train[:80], (), 0)
    check_contract(both, tmp_path)
    first = both.model.members[0]
    alone, twice = (EncoderScorer(replace(both.model, members=[first] * n)) for n in (1, 2))
    assert alone.score(BLANK[:5]) == twice.score(BLANK[:5]) != both.score(BLANK[:5])


def test_the_second_tagger_finds_a_target_that_contains_an_opinion(tiny_bert, tmp_path):
    outer = ("hated", "we", "that they loved the room", "Negative")
    text = "we hated that they loved the room"
    train = [
        sentence(text, outer, ("loved", "they", "the room", "Positive"), name=name)
        for name in "abcdefgh"
    ]
    options = {"frozen": 1, "width": 16, "epochs": 15, "batch_size": 2, "learning_rate": 0.02}

    def targets(retag):
        given = EncoderScorer.Settings(model=tiny_bert, retag=retag, dropout=0, **options)
        scorer = EncoderScorer.train(given, train, (), 0)
        check_contract(scorer, tmp_path)
        [scores] = scorer.score([sentence(text)])
        return {(opinion, target) for opinion, target, p in scores["is_about"] if p > 0.6}

    assert targets(retag=True) == {("W1_2", "W2_7"), ("W4_5", "W5_7")}
    assert ("W1_2", "W2_7") not in targets(retag=False)


@pytest.mark.parametrize("bf16", [False, True])
def test_fine_tuning_learns_in_either_precision(tiny_bert, bf16, monkeypatch, tmp_path):
    monkeypatch.setattr("jointie.neural.hardware.has_bf16", lambda: bf16)
    rates = {"dropout": 0.1, "learning_rate": 0.02, "tuning_rate": 0.003}
    given = EncoderScorer.Settings(model=tiny_bert, frozen=0, tuned=2, width=24, epochs=4, **rates)
    scorer = EncoderScorer.train(given, SPLIT.train, (), 0)
    assert quality(scorer, "opinion.overlap") > 0.6
    check_contract(scorer, tmp_path)


def test_a_model_that_cannot_be_cut_trains_and_loads_whole(tiny_bert, tmp_path):
    from transformers import AutoConfig, AutoModel

    folder = shutil.copytree(tiny_bert, tmp_path / "megatron")
    sizes = {"hidden_size": 8, "num_attention_heads": 2, "intermediate_size": 8, "vocab_size": 999}
    config = AutoConfig.for_model("megatron-bert", num_hidden_layers=2, **sizes)
    AutoModel.from_config(config).save_pretrained(folder)
    given = EncoderScorer.Settings(model=str(folder), frozen=1, tuned=1, width=8, epochs=1)
    scorer = EncoderScorer.train(given, SPLIT.train[:40], (), 0)
    assert scorer.model.cut.whole
    check_contract(scorer, tmp_path)


def test_tuned_layers_load_under_their_first_names(tiny_bert, tmp_path):
    from safetensors.torch import load_file, save_file

    given = EncoderScorer.Settings(model=tiny_bert, frozen=1, tuned=2, width=8, epochs=1)
    scorer = EncoderScorer.train(given, SPLIT.train[:40], (), 0)
    scorer.save(tmp_path)
    weights = load_file(path := tmp_path / "weights.safetensors")
    old = {n.replace("upper.top", "upper.model.encoder.layer"): v for n, v in weights.items()}
    assert old.keys() != weights.keys()
    save_file(old, path)
    assert EncoderScorer.load(tmp_path).score(BLANK[:5]) == scorer.score(BLANK[:5])


@pytest.mark.parametrize(
    ("text", "message"),
    [('{"format": 3}', "format 3"), ('{"format": 1}', "damaged"), ("[]", "damaged")],
)
def test_a_newer_or_damaged_model_is_refused(tmp_path, text, message):
    (tmp_path / "scorer.json").write_text(text)
    with pytest.raises(InputError, match=message):
        Crf.load(tmp_path)


def test_a_corpus_with_no_source_and_no_target_trains():
    train = [sentence(f"very good {n}", ("good", "", "", None), name=f"s{n}") for n in range(8)]
    [scores] = Crf.train(Crf.Settings(), train, [], 0).score([sentence("very good")])
    assert {label for _, label, *_ in scores["spans"]} == {"O"}
    with pytest.raises(InputError, match="at least two articles"):
        Crf.train(Crf.Settings(), train[:1], [], 0)


def test_tags_prefer_opinions_to_the_targets_that_contain_them():
    text = "Ann said Bob hates tea"
    nested = sentence(text, ("said", "Ann", "Bob hates tea", None), ("hates", "Bob", "tea", None))
    assert gold_tags(nested) == [5, 1, 5, 1, 3]


def test_the_lexicon_reads_its_irregular_lines(tmp_path):
    lines = [
        "type=weaksubj len=1 word1=sly pos1=noun stemmed1=n priorpolarity=neutral",
        "type=strongsubj len=1 word1=sly pos1=adj stemmed1=n m priorpolarity=negative ",
        "",
        "type=weaksubj len=1 word1=blasé stemmed1=1 polarity=negative priorpolarity=weakneg",
    ]
    path = tmp_path / "clues.tff"
    path.write_text("\r\n".join(lines), encoding="utf-8-sig")
    assert lexicon.read(path) == {"sly": "strong neg", "blasé": "weak neg"}
    path.write_text("sly negative")
    with pytest.raises(InputError, match=r"clues.tff:1: expected type="):
        lexicon.read(path)
    path.write_text("\n")
    with pytest.raises(InputError, match="is empty"):
        lexicon.read(path)
    with pytest.raises(InputError, match=r"mpqa.cs.pitt.edu"):
        lexicon.read(tmp_path / "absent.tff")


def test_importing_the_task_loads_no_model_library():
    code = "import sys, jointie.tasks.opinion; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"torch", "sklearn", "numba", "spacy"} & set(loaded)


def test_each_piece_of_an_opinion_has_the_tags_of_its_own_arguments():
    gold = sentence(
        "we found it very good , not cheap",
        ("found … good", "we", "it", "Positive"),
        ("not cheap", "", "", "Negative"),
    )
    tags = {opinion.name: own for opinion, own in argument_tags(gold).items()}
    both = [5, 0, 3, 0, 0, 0, 0, 0]
    assert tags == {"W1_2": both, "W4_5": both, "W6_8": [0] * 8}
