"""What is written reads back the same, here and in the format's own tool."""

import json
import random
import warnings
from dataclasses import replace

import pytest

import jointie
from jointie.extraction.passage import Entity, Link, Passage
from jointie.tasks.spans import TASK, formats

WORDS = [
    "Ada", "Ada", "didn't", "U.S.", "O", "I", "B-X", "#", "#tag", "=", "<b>", "&", '"', ",", ".",
    "10", "1933", "Zürich", "Cafe\u0301", "Ветров", "А.", "दिल्ली", "में", "।", "القاهرة", "مُحَمَّد",
    "北京", "。", "ฉันรักแมว", "서울에서", "🙂", "👩\u200d🔬", "𠮷",
]  # fmt: skip
SPACES = [" "] * 8 + ["", "  ", "\t", "\n", "\r\n", "\n\n", "\u00a0", "\u2028"]
TYPES = ["Person", "Lieu-dit", "地名", "E-mail", "O"]
# What each format holds beside entities that do not overlap.
HOLDS = {
    "plain": {"links", "nesting", "crossing", "gaps"},
    "brat": {"links", "nesting", "crossing", "gaps"},
    "triples": {"links", "nesting", "crossing"},
    "label-studio": {"links", "nesting", "crossing"},
    "doccano": {"links", "nesting", "crossing"},
    "spert": {"links", "nesting", "crossing"},
    "dygie": {"links", "nesting", "crossing"},
    "conll": {"nesting", "crossing"},
    "inline": {"nesting"},
    "spacy": set(),
    "tags": set(),
    "aste": {"links", "nesting", "crossing", "gaps"},
}


def random_passage(chance, number, holds):
    words = chance.choices(WORDS, k=chance.randint(1, 12))
    text = chance.choice(["", " "]) + "".join(word + chance.choice(SPACES) for word in words)
    visible = [at for at, it in enumerate(text) if not it.isspace()]
    entities = []
    for _ in range(chance.randint(1, 5)):
        a, b, c, d = sorted(chance.choices(visible, k=4))
        gaps = ((b + 1, c),) if "gaps" in holds and text[b + 1 : c].strip() else ()
        new = Entity(a, (d if gaps else b) + 1, chance.choice(TYPES), gaps)
        if all(relation(new, it) in {"apart", *holds} for it in entities):
            entities.append(new)
    links = [Link(*chance.choices(entities, k=2), chance.choice(["In", "知る"])) for _ in range(3)]
    passage = Passage.of_text(f"d{number}", text)
    return passage.labelled(entities, links if "links" in holds else ())


def relation(one, other):
    if one.end <= other.start or other.end <= one.start:
        return "apart"
    if one[:2] == other[:2]:
        return "same span"
    return "nesting" if (one.start - other.start) * (one.end - other.end) <= 0 else "crossing"


def as_triplets(passage):
    links = [
        Link(head._replace(label="Opinion"), tail._replace(label="Aspect"), label)
        for head, tail, label in passage.links
    ]
    return passage.labelled((end for link in links for end in link[:2]), links)


def saved_and_read(passages, path, format):
    with warnings.catch_warnings(record=True, action="always") as caught:
        TASK.save(passages, path, format)
        again = TASK.read(path)
    assert [it.unspaced for it in again] == [it.unspaced for it in passages]
    pairs = zip(again, passages, strict=True)
    return [new.spaced_like(old) for new, old in pairs], [str(it.message) for it in caught]


def labels(passages):
    return [(it.entities, it.links) for it in passages]


@pytest.mark.parametrize("format", formats.FORMATS)
def test_what_a_format_holds_reads_back_the_same(format, tmp_path):
    for seed in range(60):
        chance = random.Random(seed)
        passages = [random_passage(chance, n, HOLDS[format]) for n in range(chance.randint(1, 4))]
        passages = list(map(as_triplets, passages)) if format == "aste" else passages
        again, said = saved_and_read(passages, tmp_path / str(seed), format)
        assert labels(again) == labels(passages) and not said, seed
        assert formats.format_of(tmp_path / str(seed)) == format, seed


@pytest.mark.parametrize("format", formats.FORMATS)
def test_nothing_is_lost_in_silence_or_multiplied(format, tmp_path):
    for seed in range(30):
        chance = random.Random(seed)
        passages = [random_passage(chance, n, {*HOLDS["plain"], "same span"}) for n in range(4)]
        again, said = saved_and_read(passages, tmp_path / str(seed), format)
        assert said or labels(again) == labels(passages), seed
        for new, old in zip(again, passages, strict=True):
            assert set(new.entities) <= set(old.entities) and len(new.links) <= len(old.links), seed


@pytest.mark.parametrize("format", ["plain", "triples", "label-studio"])
def test_predictions_keep_their_confidences(format, tmp_path):
    passage = TASK.read(TASK.sample)[0]
    passage = replace(passage, origin="predicted", confidences={passage.links[0]: 0.25})
    TASK.save([passage], tmp_path / "out", format)
    assert TASK.read_predictions(tmp_path / "out")[0].confidences[passage.links[0]] == 0.25


@pytest.mark.parametrize("format", sorted(set(formats.FORMATS) - {"conll", "inline", "aste"}))
def test_a_text_that_nobody_annotated_stays_so(format, tmp_path):
    first, second = TASK.read(TASK.sample)[:2]
    again, _ = saved_and_read([first, second.unlabelled()], tmp_path / "out", format)
    assert again[0].origin == "annotated" and again[1].origin in ("blank", "empty")


def test_spacy_reads_ours_and_we_read_its(tmp_path):
    spacy = pytest.importorskip("spacy")
    from spacy.training import Example, offsets_to_biluo_tags
    from spacy.training.converters import conll_ner_to_docs

    def entities(docs):
        return [(it.text, it.label_) for doc in docs for it in doc.ents]

    gold = [it.labelled(it.entities) for it in TASK.read(TASK.sample)[:20]]
    gold = [it for it in gold if len(it.stops) == 1]
    expected = [(it.quote(entity), entity.label) for it in gold for entity in it.entities]
    TASK.save(gold, tmp_path / "tags.conll", "conll")
    converted = conll_ner_to_docs((tmp_path / "tags.conll").read_text("utf-8"), no_print=True)
    assert entities(converted) == expected
    TASK.save(gold, tmp_path / "pairs.json", "spacy")
    nlp, pairs = spacy.blank("en"), json.loads((tmp_path / "pairs.json").read_text("utf-8"))
    docs = [Example.from_dict(nlp(text), labels).reference for text, labels in pairs]
    assert entities(docs) == expected
    bilou = [
        {"tokens": [it.text for it in doc], "tags": offsets_to_biluo_tags(doc, labels["entities"])}
        for doc, (_, labels) in zip(docs, pairs, strict=True)
    ]
    for records in ([doc.to_json() for doc in docs], bilou):
        assert jointie.score("spans", gold, records, strict_tags=True)["entity.f1"] == 1


def test_we_read_what_label_studio_makes_of_ours(tmp_path):
    converter = pytest.importorskip("label_studio_sdk.converter")
    gold = [it.labelled(it.entities) for it in TASK.read(TASK.sample)[:20]]
    TASK.save(gold, tmp_path / "tasks.json", "label-studio")
    config = (
        '<View><Labels name="label" toName="text"><Label value="Person"/></Labels>'
        '<Text name="text" value="$text"/></View>'
    )
    tool = converter.Converter(config, str(tmp_path))
    tool.convert(str(tmp_path / "tasks.json"), str(tmp_path), "JSON_MIN", is_dir=False)
    assert labels(TASK.read(tmp_path / "result.json")) == labels(gold)
