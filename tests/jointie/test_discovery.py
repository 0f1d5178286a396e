"""Discovery on gold whose rules are known."""

import itertools
import json
import random
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jointie import Instance, Rules
from jointie.discovery.claims import Support, parse_pattern
from jointie.discovery.worlds import Table

TYPES = ("Person", "Firm", "Place")
JOBS = "Type(name, type!)\nWorks_for(name, name)"
TOPICS = "Topic(topic)\n*Parent(topic, topic)\nTopic(a), Parent(a, b) => Topic(b)."


def noisy(chance, candidates, gold, number=0):
    """An instance whose scores see the gold through noise."""
    scores = {
        name: [(*row, chance.gauss(1.5 if row in gold[name] else -1.5, 1.3)) for row in rows]
        for name, rows in candidates.items()
    }
    return Instance(scores, gold=gold, id=str(number))


def jobs(count, seed=0, lawful=True):
    chance, instances = random.Random(seed), []
    for number in range(count):
        names = [f"n{number}_{at}" for at in range(4)]
        types = {name: chance.choice(TYPES) for name in names}
        pairs = list(itertools.permutations(names, 2))
        fitting = [(a, b) for a, b in pairs if (types[a], types[b]) == ("Person", "Firm")]
        links = [it for it in (fitting if lawful else pairs) if chance.random() < 0.4]
        candidates = {"Type": list(itertools.product(names, TYPES)), "Works_for": pairs}
        gold = {"Type": list(types.items()), "Works_for": links}
        instances.append(noisy(chance, candidates, gold, number))
    return instances


def added(rules, found):
    return found.program.rules[len(rules.program.rules) :]


def share_right(rules, instances):
    answers = rules.best(instances)
    pairs = zip(answers, instances, strict=True)
    right = [all(set(a[name]) == set(it.gold[name]) for name in it.gold) for a, it in pairs]
    return sum(right) / len(right)


def test_a_signature_is_found_with_its_support_and_worth():
    text = str(Rules.parse(JOBS).discover(jobs(150)))
    assert "Works_for(a, b) => Type(a, Person)." in text
    assert "Works_for(a, b) => Type(b, Firm)." in text
    assert "Broken in 0 of " in text and "in F1, on 50 held-out instances" in text


def test_a_rule_from_few_cases_is_soft():
    few = jobs(30)
    assert sum(len(it.gold["Works_for"]) for it in few) < 20
    bare = Rules.parse(JOBS)
    assert not any(rule.hard for rule in added(bare, bare.discover(few)))


@pytest.mark.parametrize("seed", range(3))
def test_random_gold_proposes_nothing(seed):
    bare = Rules.parse(JOBS)
    assert added(bare, bare.discover(jobs(90, seed, lawful=False))) == ()


def test_instances_that_do_not_label_a_predicate_say_nothing_about_it():
    instances = [
        replace(it, gold={**it.gold, "Type": None}) if number % 4 == 0 else it
        for number, it in enumerate(jobs(160))
    ]
    assert "Works_for(a, b) => Type(a, Person)." in str(Rules.parse(JOBS).discover(instances))


def test_a_set_of_possible_labels_does_not_break_a_rule():
    def unsure(instance):
        types = [(name, it) for name, _ in instance.gold["Type"] for it in TYPES]
        return replace(instance, gold={**instance.gold, "Type": types})

    instances = [unsure(it) if number % 4 == 0 else it for number, it in enumerate(jobs(160))]
    assert "Works_for(a, b) => Type(a, Person)." in str(Rules.parse(JOBS).discover(instances))


def test_a_hierarchy_in_the_facts_gives_one_rule_and_not_one_for_each_label():
    parents = [("tennis", "sport"), ("chess", "sport"), ("tax", "law"), ("crime", "law")]
    topics, chance = [(it,) for it in sorted(set().union(*parents))], random.Random(0)
    instances = [
        noisy(chance, {"Topic": topics}, {"Topic": list(zip(chance.choice(parents)))}, number)
        for number in range(90)
    ]
    bare = Rules.parse("Topic(topic) *Parent(topic, topic)").with_facts({"Parent": parents})
    text = str(bare.discover(instances))
    assert "Topic(a), Parent(a, b) => Topic(b)." in text and '=> Topic("' not in text


def test_a_ragged_hierarchy_gets_one_path():
    chance = random.Random(0)
    parents = {f"t{at}": f"t{chance.randrange(max(0, at - 9), at - 2)}" for at in range(3, 30)}
    topics = [(f"t{at}",) for at in range(30)]
    leaves = [name for (name,) in topics if name not in parents.values()]

    def path(topic):
        return [(topic,), *(path(parents[topic]) if topic in parents else ())]

    instances = [
        noisy(chance, {"Topic": topics}, {"Topic": path(chance.choice(leaves))}, number)
        for number in range(300)
    ]
    rules = Rules.parse(TOPICS).with_facts({"Parent": list(parents.items())})
    found = rules.discover(instances[:150], metric="exact")

    def best_path(instance):
        score = {(name,): it for name, it in instance.scores["Topic"]}
        return max(map(path, leaves), key=lambda rows: sum(map(score.get, rows)))

    for answer, instance in zip(found.best(instances[150:]), instances[150:], strict=True):
        assert set(answer["Topic"]) == set(best_path(instance))
    assert share_right(found, instances[150:]) > 2 * share_right(rules, instances[150:])


def test_many_inverses_become_one_rule_with_a_table():
    chance, instances = random.Random(0), []
    inverse = {f"R{n}": f"S{n}" for n in range(3)} | {f"S{n}": f"R{n}" for n in range(3)}
    for number in range(90):
        pairs = chance.sample(list(itertools.combinations(range(5), 2)), 3)
        links = [(a, b, chance.choice(list(inverse))) for a, b in pairs]
        links += [(b, a, inverse[label]) for a, b, label in links]
        instances.append(Instance(gold={"Rel": links}, id=str(number)))
    found = Rules.parse("Rel(entity, entity, relation)").discover(instances)
    assert set(found.program.facts["Inverse"]) == set(inverse.items())
    assert "Inverse(r, s), Rel(a, b, r) => Rel(b, a, s)." in str(found)


def test_what_may_follow_what_is_found():
    chance, instances = random.Random(0), []
    tags = ["O", "B-X", "I-X", "B-Y", "I-Y"]
    for number in range(90):
        path = []
        while len(path) < 8:
            kind = chance.choice("XYO")
            path += ["O"] if kind == "O" else [f"B-{kind}", *[f"I-{kind}"] * chance.randrange(3)]
        candidates = {"Tag": list(itertools.product(range(len(path)), tags))}
        instances.append(noisy(chance, candidates, {"Tag": list(enumerate(path))}, number))
    found = Rules.parse("Tag(position, tag!)").discover(instances)
    for answer in found.best(instances):
        path = [tag for _, tag in sorted(answer["Tag"])]
        for before, tag in itertools.pairwise(["O", *path]):
            assert not tag.startswith("I") or before[1:] == tag[1:]


def test_a_rule_that_does_harm_is_dropped():
    """Every link goes both ways, but the scorer is reliable in one direction only."""
    chance, instances = random.Random(0), []
    for number in range(90):
        pairs = list(itertools.combinations(range(5), 2))
        links = chance.sample(pairs, 3)
        scores = [(*it, 1.0 if it in links else -1.0) for it in pairs]
        scores += [(b, a, -3.0) for a, b in pairs]
        gold = [*links, *((b, a) for a, b in links)]
        instances.append(Instance({"Link": scores}, gold={"Link": gold}, id=str(number)))
    bare, symmetry = Rules.parse("Link(node, node)"), "Link(a, b) => Link(b, a)"
    assert symmetry in str(bare.discover([replace(it, scores={}) for it in instances]))
    assert symmetry not in str(bare.discover(instances))


EDGES = st.sets(st.tuples(st.integers(0, 3), st.integers(0, 3)), max_size=8)


@given(EDGES)
def test_cases_are_counted_as_by_trying_every_binding(edges):
    pattern, bound = parse_pattern("E(n, n)", "E(a, b), E(b, c), a != c => E(a, c)")
    found = Support.of(bound, *pattern.observe([{"E": Table(edges)}]).values())
    triples = itertools.product(range(4), repeat=3)
    cases = [(a, c) for a, b, c in triples if (a, b) in edges and (b, c) in edges and a != c]
    assert found == (sum(case not in edges for case in cases), len(cases))


def test_the_command_writes_a_file_that_loads(tmp_path, cli):
    rules, scored, out = (tmp_path / name for name in ("bare.mln", "scored.jsonl", "found.mln"))
    rules.write_text(JOBS)
    records = ({"id": it.id, "scores": it.scores, "gold": it.gold} for it in jobs(150))
    scored.write_text("\n".join(map(json.dumps, records)))
    assert cli("schema", rules, scored, "--out", out).code == 0
    assert str(Rules.load(out)) == str(Rules.load(rules).discover(scored))
    assert "file of instances" in cli("schema", rules).err
    assert cli("schema", rules, scored, "--out", rules).code == 2 and rules.read_text() == JOBS
