"""The schema, and the systems that decode under it."""

import itertools
import random
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jointie import Rules
from jointie.extraction.passage import Entity, Link, Passage
from jointie.tasks.spans import TASK, atoms
from jointie.tasks.spans.schema import rules_text
from jointie.tasks.spans.systems import GRID, instance

BLANK = Passage.of_text("d", "a b c d e f g h")
DEFAULTS = {name: values[0] for name, values in GRID.items()}


def passage(entities, *links):
    """Entities are as in ``"0-2:Firm"``, on tokens, and a link is ``(head, tail, label)``."""
    parts = [entity.replace("-", ":").split(":") for entity in entities.split()]
    found = [BLANK.entity(int(first), int(last), label) for first, last, label in parts]
    return BLANK.labelled(found, [Link(found[a], found[b], label) for a, b, label in links])


WORKS = passage("0-1:Person 2-4:Firm", (0, 1, "Works"))


def rules_of(passages, **options):
    return [line for line in rules_text(passages, **options).splitlines() if line[:1] == "["]


def test_what_always_holds_is_hard_and_what_nearly_does_is_soft():
    odd = passage("0-1:Firm 2-3:Firm", (0, 1, "Works"))
    rule = "Relation(a, b, Works) => Entity(a, Person) ^ Entity(b, Firm)"
    assert f'[Label] "signature" {rule}.' in rules_of([WORKS] * 39)
    assert f'Broken in 1 of 40.\n[Label] "signature" 3.0 {rule}\n' in rules_text(
        [WORKS] * 39 + [odd]
    )
    assert f'[Label] "signature" {rule}.' in rules_of([WORKS] * 39 + [odd], hard=True)
    assert "(Entity(a, Firm) v Entity(a, Person)) ^" in rules_text([WORKS] * 9 + [odd])


def test_partners_and_directions():
    wed = passage("0-1:P 2-3:P 4-5:P", (0, 1, "Wed"), (1, 0, "Wed"), (2, 0, "Kid"), (2, 1, "Kid"))
    found = "\n".join(rules_of([wed] * 20))
    assert "Relation(a, b, Wed) => Relation(b, a, Wed)." in found
    assert "Relation(a, b, Kid) => !Relation(b, a, Kid)." in found
    assert "COUNT(a: Relation(a, b, Kid)) <= 1." in found
    assert "COUNT(b: Relation(a, b, Kid))" not in found
    assert "one-partner" not in rules_text([wed] * 3)  # too few cases to tell


def test_nesting_is_allowed_where_the_gold_has_it():
    assert "Covers(a, p)" in "".join(rules_of([WORKS] * 20))
    found = "\n".join(rules_of([passage("0-3:Firm 2-3:Place")] * 20))
    assert "Crosses" in found and "Entity(b, Place) =>" in found
    assert "Covers" not in found and "Entity(b, Firm) =>" not in found


def test_labels_stay_text():
    labels = ['a "b".', "v", "x\n#include", "*/ //"]
    entities = [Entity(2 * n, 2 * n + 1, label) for n, label in enumerate(labels)]
    odd = BLANK.labelled(entities, [Link(*entities[:2], label) for label in labels])
    domains = Rules.parse(rules_text([odd] * 20)).program.domains
    assert set(domains["type"]) == set(domains["relation"]) == set(labels)


def scores_of(gold):
    name = atoms.name_of
    return {
        "entities": [(name(it), it.label, 0.99, True) for it in gold.entities],
        "links": [(name(head), name(tail), label, 0.99) for head, tail, label in gold.links],
    }


@pytest.mark.parametrize("seed", range(12))
def test_the_gold_keeps_the_hard_rules_that_come_from_it(seed):
    chance, corpus = random.Random(seed), []
    for _ in range(3):
        starts = chance.sample(range(6), 3)
        entities = " ".join(f"{a}-{a + chance.randint(1, 3)}:{chance.choice('AB')}" for a in starts)
        pairs = chance.sample(list(itertools.permutations(range(3), 2)), 2)
        corpus += [passage(entities, *((*pair, chance.choice("RS")) for pair in pairs))] * 20
    rules = Rules.parse(rules_text(corpus))
    for gold in corpus[::20]:
        scores = scores_of(gold)
        answer = rules.best(instance(scores, DEFAULTS))
        assert replace(TASK.label(BLANK, scores, answer.true), origin="annotated") == gold


def test_a_relation_corrects_the_type_of_its_end():
    scores = {
        "entities": [
            ("C0_1", "Person", 0.95, True),
            ("C4_7", "Person", 0.55, True),
            ("C4_7", "Firm", 0.4, False),
        ],
        "links": [("C0_1", "C4_7", "Works", 0.9)],
    }
    answer = Rules.parse(rules_text([WORKS])).best(instance(scores, DEFAULTS))
    assert TASK.label(BLANK, scores, answer.true).links == WORKS.links
    alone = TASK.label(BLANK, scores, TASK.systems["pipeline"].decide(scores, DEFAULTS))
    assert TASK.count(WORKS, alone)["relation.boundaries"].correct == 1
    assert TASK.count(WORKS, alone)["relation.strict"].correct == 0


@given(st.sets(st.tuples(st.integers(0, 6), st.integers(1, 4)), max_size=6))
def test_the_facts_about_spans_agree_with_sets_of_characters(drawn):
    spans = {atoms.name_of((a, a + n)): set(range(a, a + n)) for a, n in drawn}
    facts = atoms.instance([(name, "A", 0) for name in spans], []).facts
    pairs = list(itertools.permutations(spans, 2))
    meeting = {(a, b) for a, b in pairs if spans[a] & spans[b]}
    inside = {(a, b) for a, b in pairs if spans[a] < spans[b]}
    assert set(facts["Inside"]) == inside
    either_way = {pair for a, b in [*facts["Crosses"], *inside] for pair in ((a, b), (b, a))}
    assert either_way == meeting
    covers = itertools.permutations(facts["Covers"], 2)
    assert {(a, b) for (a, at), (b, there) in covers if at == there} == meeting
