"""Making extractions keep a schema, and merging them by votes."""

import json
import random

import pytest

import jointie
from jointie.extraction.passage import Link
from jointie.tasks.spans import TASK
from tests.jointie.tasks.spans.test_span_evaluation import GOLD, TEXT, lines, record
from tests.jointie.tasks.spans.test_span_formats import said

SCHEMA = """
types = ["Person", "Firm", "Place"]
[relations]
Works_for = { from = "Person", to = "Firm" }
Lives_in = { from = "Person", to = "Place", one_tail = true }
Knows = { from = "Person", to = "Person", symmetric = true }
In = { from = ["Firm", "Place"], to = "Place" }
"""
WORKS = "Ada/Person Works_for Dell/Firm"


def triples(*given):
    """Each is written as in "ada/Person Works_for dell 0.9"."""
    found = []
    for head, relation, tail, *confidence in map(str.split, given):
        triple = {"relation": relation, "confidence": float(confidence[0]) if confidence else None}
        for role, end in (("head", head), ("tail", tail)):
            triple[role], _, triple[f"{role}_type"] = end.partition("/")
        found.append(triple)
    return [{"id": 1, "text": TEXT, "triples": found}]


@pytest.fixture
def schema(tmp_path):
    (tmp_path / "schema.toml").write_text(SCHEMA)
    return tmp_path / "schema.toml"


def links(merged):
    return [it for it in said(merged.documents[0]) if " " in it]


@pytest.mark.parametrize(
    ("given", "expected", "change"),
    [
        (["ada/person works-for DELL/Firm"], [WORKS], ("respelt", "spelling in the schema")),
        (["dell/Firm Works_for ada/Person"], [WORKS], ("turned", "signature")),
        (["ada Works_for dell"], [WORKS], ("typed", "signature")),
        (["ada/Human Works_for dell/Firm"], [WORKS], ("dropped", "not in the schema")),
        ([WORKS, "ada/Person Works_for oslo/Place"], [WORKS], ("dropped", "signature")),
        ([WORKS, "ada/Person Works_for sony/Firm"], [WORKS], ("dropped", "not in the text")),
        ([WORKS, "bo Works_for dell 0.2"], [WORKS], ("dropped", "too few votes")),
        (["dell In oslo"], ["Dell/ In Oslo/Place"], ("typed", "signature")),
        (
            ["ada Lives_in oslo 0.7", "ada Lives_in dell 0.8"],
            ["Ada/Person Lives_in Dell/Place"],
            ("dropped", "one-tail"),
        ),
    ],
)
def test_one_source_is_made_to_keep_a_schema(given, expected, change, schema):
    merged = jointie.merge(triples(*given), schema=schema)
    assert links(merged) == expected
    assert change in [(it.action, it.rule) for it in merged.changes]
    assert change[1].removeprefix("not in ") in str(merged)


def test_what_keeps_the_schema_is_not_changed(schema):
    merged = jointie.merge(triples(WORKS, "dell/Firm In oslo/Place"), schema=schema)
    assert len(links(merged)) == 2 and not merged.changes


def test_without_types_or_a_schema_votes_alone_decide():
    merged = jointie.merge([triples("ada R dell", "bo R dell"), *[triples("ada R dell")] * 2])
    assert links(merged) == ["Ada/ R Dell/"]


@pytest.mark.parametrize("greedy", [False, True])
def test_a_confident_label_beats_an_earlier_doubtful_one(schema, greedy):
    doubtful, sure = triples("ada/Person Lives_in dell/Place 0.55"), triples(f"{WORKS} 0.99")
    merged = jointie.merge([doubtful, sure], schema=schema, greedy=greedy)
    assert links(merged) == [WORKS]
    (passage,) = merged.documents
    assert passage.confidences[passage.links[0]] == pytest.approx(0.99 / 2)


def test_a_symmetric_relation_has_the_votes_of_both_directions(schema):
    sources = [triples("ada Knows bo"), triples("bo Knows ada"), triples()]
    assert links(jointie.merge(sources, schema=schema)) == ["Ada/Person Knows Bo/Person"]


def test_the_command_writes_the_input_format_and_the_changes(cli, schema, tmp_path):
    source = lines(tmp_path / "run.jsonl", triples(WORKS, "bo/Person Works_for oslo/Place"))
    out, changes = tmp_path / "out.jsonl", tmp_path / "changes.jsonl"
    done = cli("merge", source, "--schema", schema, "--out", out, "--changes", changes)
    assert "Dropped 1 relation (signature), first Works_for 'Bo' to 'Oslo'" in done.err
    assert [it["tail"] for it in json.loads(out.read_text())["triples"]] == ["Dell"]
    assert json.loads(changes.read_text())["rule"] == "signature"
    assert cli("schema", schema, "--out", tmp_path / "rules.mln").code == 0
    assert cli("merge", source, "--rules", tmp_path / "rules.mln").out == out.read_text()
    for option, path in (("--out", source), ("--changes", schema)):
        assert "this is an input" in cli("merge", source, "--schema", schema, option, path).err


def test_rules_may_speak_of_the_text():
    rules = "Entity(span, type?) *Word(span, word) [Label] 'x' Word(a, 'dell') => !Entity(a, P)."
    merged = jointie.merge([record("P P - -")], rules=jointie.Rules.parse(rules.replace("'", '"')))
    assert said(merged.documents[0]) == ["Ada/P"] and merged.changes[0].rule == "x"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('to = "Firm"', 'to = "Frim"', "Works_for: unknown type 'Frim'; did you mean 'Firm'"),
        ("from", "form", "unknown key 'form'; did you mean 'from'"),
        ("[relations]", "[relations", "3:11: not valid TOML"),
        ("symmetric = true", "symmetric = true, one_way = true", "a symmetric relation has no"),
    ],
)
def test_mistakes_in_a_schema_are_named(old, new, message, schema):
    schema.write_text(SCHEMA.replace(old, new))
    with pytest.raises(jointie.InputError, match=f"schema.toml:.*{message}"):
        jointie.merge(triples(WORKS), schema=schema)


def test_votes_are_settled_under_the_rules(cli, tmp_path):
    """Most call Dell a place, but all say that Ada works there."""
    sources = [[record(f"P {kind} - X", (0, 1, "Works"))] for kind in "LLLFF"]
    files = [lines(tmp_path / f"{n}.jsonl", source) for n, source in enumerate(sources)]
    gold = lines(tmp_path / "gold.jsonl", [GOLD[0] | {"text": f"{TEXT}."}])
    done = cli("merge", *files, "--gold", gold, "--out", tmp_path / "merged.jsonl")
    assert done.code == 0 and "outside the schema: X (5)" in done.err
    (merged,) = TASK.read(tmp_path / "merged.jsonl")
    assert [it.label for it in (*merged.entities, *merged.links)] == ["P", "F", "Works"]
    (unruled,) = jointie.merge(sources).documents
    assert [it.label for it in unruled.entities] == ["P", "L", "X"]
    own = "Entity(span, type?) Relation(span, span, r) Relation(a, b, Works) => Entity(b, F)."
    (ruled,) = jointie.merge(sources, rules=jointie.Rules.parse(own)).documents
    assert [it.label for it in ruled.entities] == ["P", "F", "X"]


def noisy(passage, chance):
    types = ["Person", "Company", "Place", "Thing"]
    changed = {
        it: it._replace(label=chance.choice(types)) if chance.random() < 0.3 else it
        for it in passage.entities
        if chance.random() < 0.8
    }
    links = [
        Link(changed[head], changed[tail], label)
        for head, tail, label in passage.links
        if head in changed and tail in changed and chance.random() < 0.6
    ]
    return passage.labelled(changed.values(), links)


def test_the_votes_needed_are_tuned_on_gold(cli, tmp_path):
    """These sources miss relations but invent none, so one vote should be enough."""
    gold, chance = TASK.read(TASK.sample)[:80], random.Random(0)
    sources = [[noisy(passage, chance) for passage in gold] for _ in range(5)]
    tuned = jointie.merge(sources, gold=gold[:40])
    assert (tuned.relation_votes, tuned.tuned_on, list(tuned.dropped)) == (1, 40, ["Thing"])
    assert cli("schema", "sample", "--out", tmp_path / "rules.mln").code == 0
    fixed = jointie.merge(sources, rules=tmp_path / "rules.mln")
    one, default, best = (
        jointie.score("spans", gold[40:], found[40:])["relation.strict.f1"]
        for found in (sources[0], fixed.documents, tuned.documents)
    )
    assert one + 0.2 < default < best
