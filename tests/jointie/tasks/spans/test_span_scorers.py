import json
import random

import pytest

import jointie
from jointie.extraction.passage import Link, Passage
from jointie.mln.notes import JointieWarning
from jointie.tasks.spans import TASK
from jointie.tasks.spans.scorers import tagset, windows

FIRST, LAST, TOWNS = ("ada", "bo", "cy", "di"), ("bank", "mill"), ("oslo", "rome", "lima")


def story(name, chance, length):
    """Each firm's name holds a town's, and its owner is in the sentence before."""
    sentences = [
        words
        for _ in range(length)
        for words in (
            [chance.choice(FIRST), "is", "rich"],
            ["she", "owns", chance.choice(TOWNS), chance.choice(LAST)],
        )
    ]
    passage, entities, links = Passage.of_words(name, sentences), [], []
    for at in range(0, 7 * length, 7):
        owner, firm = passage.entity(at, at + 1, "Person"), passage.entity(at + 5, at + 7, "Firm")
        town = passage.entity(at + 5, at + 6, passage.words[at + 5].title())
        entities += [owner, firm, town]
        links += [Link(owner, firm, "Owns"), Link(firm, town, "In")]
    return passage.labelled(entities, links)


@pytest.fixture
def tiny_bert(tmp_path):
    transformers = pytest.importorskip("transformers")
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "is", "rich", "she", "owns", *FIRST, *LAST, *TOWNS]
    vocabulary = {word: number for number, word in enumerate(words)}
    transformers.BertTokenizer(vocabulary).save_pretrained(tmp_path / "bert")
    transformers.set_seed(0)
    config = transformers.BertConfig(
        vocab_size=len(words),
        hidden_size=32,
        num_hidden_layers=2,
        num_attention_heads=2,
        intermediate_size=32,
    )
    transformers.BertModel(config).save_pretrained(tmp_path / "bert")
    return str(tmp_path / "bert")


@pytest.mark.parametrize("scorer", ["crf", "encoder"])
def test_nested_entities_rare_types_and_relations_across_sentences(
    scorer, request, tmp_path, monkeypatch
):
    monkeypatch.setattr(tagset, "MAX_KINDS", 3)  # so the towns' types share a kind
    chance, kind, settings = random.Random(0), TASK.scorers[scorer], {}
    train = [story(str(number), chance, 4) for number in range(10)]
    if scorer == "encoder":
        settings = {"model": request.getfixturevalue("tiny_bert"), "frozen": 1, "tuned": 1}
        settings |= {"width": 24, "epochs": 14, "learning_rate": 0.02, "dropout": 0.1}
    trained = kind.train(kind.Settings(**settings), train, [], 0)
    found = trained.model.tagset
    assert (found.layers, found.reach, sorted(found.rare)) == (2, 1, ["Lima", "Oslo", "Rome"])

    long, empty = story("long", chance, 60), Passage.of_text("empty", " ")
    trained.save(tmp_path)
    scores, nothing = kind.load(tmp_path).score([long.unlabelled(), empty])
    assert [scores, nothing] == trained.score([long.unlabelled(), empty])
    assert nothing == {"entities": [], "links": []}
    system = TASK.systems["ilp"]
    defaults = {name: values[0] for name, values in system.grid.items()}
    answer = jointie.Rules.parse(system.rules(train)).best(system.instance(scores, defaults))
    predicted = TASK.label(long.unlabelled(), scores, answer.true)
    assert (predicted.entities, predicted.links) == (long.entities, long.links)


@pytest.mark.parametrize("reach", [0, 1, 3])
def test_windows_cover_every_token_within_their_limit(reach):
    passage = Passage.of_words("d", [["a"] * length for length in (3, 400, 120, 1, 140)])
    found = windows.windows_of(passage, reach)
    covered = {at for it in found for at in range(it.first, it.first + len(it.words))}
    assert covered == set(range(664)) and max(len(it.words) for it in found) <= windows.MAX_WINDOW


def test_gold_that_cannot_be_learned_is_counted():
    kind = TASK.scorers["crf"]
    with pytest.warns(JointieWarning, match="document s: .* out of reach.*2 more"):
        kind.train(kind.Settings(reach=0, iterations=1), [story("s", random.Random(0), 3)], [], 0)


def test_from_annotations_to_new_text(cli, tmp_path):
    TASK.save(TASK.read(TASK.sample), tmp_path / "annotations", "brat")
    model = tmp_path / "model"
    assert cli("train", "spans", tmp_path / "annotations", "--out", model).code == 0
    text = "Well.\n\nAda joined Dell in Austin."
    found = json.loads(cli("predict", model, text).out.splitlines()[1])
    spans = [(text[it["start"] : it["end"]], it["label"]) for it in found["spans"]]
    assert spans == [("Ada", "Person"), ("Dell", "Company"), ("Austin", "Place")]
    assert [link["label"] for link in found["links"]] == ["WorksFor", "BasedIn"]

    done = cli("predict", model, tmp_path / "annotations", "--corpus", "--out", tmp_path / "ours")
    assert done.code == 0
    assert jointie.score("spans", tmp_path / "annotations", tmp_path / "ours")["entity.f1"] > 0.95

    rules = (model / "rules.mln").read_text()
    assert "// WorksFor goes from Person to Company. Broken in 0 of" in rules
    (model / "rules.mln").write_text(f"{rules}\n!Relation(a, b, BasedIn).\n")
    assert "BasedIn" not in cli("predict", model, text).out


def test_entities_alone_with_every_system(cli, tmp_path):
    passages = [it.labelled(it.entities) for it in TASK.read(TASK.sample)[:70]]
    TASK.save(passages, tmp_path / "ner.conll", "conll")
    (tmp_path / "ner.toml").write_text('task = "spans"\ncorpus = "ner.conll"\n')
    assert cli("run", tmp_path / "ner.toml", "--jobs", 1, "--out", tmp_path).code == 0
    rows = json.loads((tmp_path / "results.json").read_text())["rows"]
    scores = {row["system"]: row["value"] for row in rows if row["metric"] == "entity.f1"}
    assert scores.keys() == TASK.systems.keys() and min(scores.values()) > 0.7
