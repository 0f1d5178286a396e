"""`#equivalence`, `#acyclic` and `#tree` against enumeration, for every question and solver."""

import itertools
import math
import random
from dataclasses import replace
from functools import cache

import networkx as nx
import pytest
from scipy.special import logsumexp

import jointie
from jointie.mln.engine import Engine
from jointie.mln.grounding import ground
from jointie.mln.instance import Instance
from jointie.mln.language.parser import parse_program
from tests.mln.asking import best
from tests.mln.reference import Reference, atom_of

N = 16  # seeds
KINDS = ("equivalence", "acyclic", "tree")
RULES = (
    "Marked(a, b) => !P(a, b).",
    "Marked(a, b) => P(a, b).",
    "0.7 Marked(a, b) => P(b, a)",
    "P(a, b), Q(a) => Q(b).",
    "-0.8 P(a, b) ^ Q(b)",
    "COUNT(a: P(a, b)) <= 1.",
    "COUNT(a: P(a, 0)) = 1.",
    "COUNT(b: P(a, b)) <= 1.",
    "Q(a) => COUNT(b: P(b, a)) >= 1.",
    "1.1 P(a, b) ^ P(b, c) => Q(a) ^ Q(c)",
)


def draw(kind, seed, nodes=4):
    """Rules, and an instance with some pairs scored and perhaps a fact."""
    draws = random.Random(f"{kind}{seed}")
    rules = draws.sample(RULES, draws.choice((0, 1, 1, 2)))
    text = "\n".join(("*Marked(node, node)", "P(node, node)", "Q(node)", f"#{kind} P", *rules))
    pairs = list(itertools.product(range(nodes), repeat=2))
    if kind == "tree" and draws.random() < 0.9:
        pairs = [pair for pair in pairs if pair[0] != 0]
    pairs = draws.sample(pairs, draws.randint(nodes, 2 * nodes + 1))
    scores = {
        "P": [(*pair, round(draws.gauss(0.4, 1.5), 2)) for pair in pairs],
        "Q": [(node, round(draws.gauss(0, 1), 2)) for node in draws.sample(range(nodes), 2)],
    }
    proper = [(a, b) for a, b in pairs if a != b] or [(1, 0)]
    facts = {"Marked": [draws.choice(proper)], "P": [draws.choice(proper)] * (seed % 3 == 0)}
    return text, Instance(scores, facts, id=str(seed))


def has_shape(kind, true, candidates):
    graph = nx.DiGraph(list(true))
    if kind == "equivalence":
        clusters = nx.weakly_connected_components(graph)
        return true == {pair for each in clusters for pair in itertools.permutations(each, 2)}
    if kind == "tree" and sorted(a for a, _ in true) != sorted({a for a, _ in candidates}):
        return False
    return nx.is_directed_acyclic_graph(graph)


def worlds_of(kind, text, instance):
    """Each feasible set of true atoms, with its score."""
    scores, facts = {row[:2]: row[2] for row in instance.scores["P"]}, set(instance.facts["P"])
    pairs = sorted({*scores, *facts})
    options = [{pair} for pair in pairs]
    if kind == "equivalence":
        nodes = sorted({node for pair in pairs for node in pair})
        pairs = list(itertools.permutations(nodes, 2))
        options = [{pair, pair[::-1]} for pair in itertools.combinations(nodes, 2)]
        facts |= {pair[::-1] for pair in facts}
        scores = {pair: s / 2 if pair[::-1] in scores else s for pair, s in scores.items()}
    listed = {**instance.scores, "P": [(*pair, scores.get(pair, 0)) for pair in pairs]}
    plain = Instance(listed, {**instance.facts, "P": list(facts)})
    reference = Reference(replace(parse_program(text), structures=()), plain)
    others = [atom for atom in reference.candidates if atom[0] != "P"]
    worlds = {}
    for chosen in subsets([each for each in options if not each <= facts]):
        if has_shape(kind, true := facts.union(*chosen), pairs):
            for more in subsets(others):
                world = frozenset((*(atom_of("P", pair) for pair in true), *more))
                worlds[world] = reference.score(world)
    return {world: score for world, score in worlds.items() if score > -math.inf}


def subsets(items):
    return (each for size in range(len(items) + 1) for each in itertools.combinations(items, size))


@cache
def case(kind, seed):
    text, instance = draw(kind, seed)
    return jointie.Rules.parse(text), instance, worlds_of(kind, text, instance)


def world_of(answer):
    return frozenset(atom_of(name, row) for name, rows in answer.true.items() for row in rows)


def check_best(answer, worlds):
    if worlds:
        assert answer.status == "optimal"
        assert answer.score == pytest.approx(max(worlds.values()))
        assert answer.score == pytest.approx(worlds[world_of(answer)])
    else:
        assert answer.status == "infeasible" and answer.conflict


@pytest.mark.parametrize("solver", ["auto", "search", "highs", "cbc", "gurobi"])
@pytest.mark.parametrize("kind", KINDS)
def test_the_best_answer_on_every_exact_solver(kind, solver):
    if solver == "gurobi":
        pytest.importorskip("gurobipy")
    for seed in range(N if solver in ("auto", "search") else N // 4):
        rules, instance, worlds = case(kind, seed)
        check_best(rules.best(instance, solver=solver), worlds)
        check_best(rules.best(instance, solver=solver, time_limit=60), worlds)


@pytest.mark.parametrize("kind", KINDS)
def test_local_search_keeps_the_structure(kind):
    for seed in range(N // 4):
        rules, instance, worlds = case(kind, seed)
        answer = rules.best(instance, solver="walksat")
        assert (answer.score is not None) == bool(worlds)
        if worlds:
            assert answer.score == pytest.approx(worlds[world_of(answer)])


@pytest.mark.parametrize("kind", KINDS)
def test_k_best_and_marginals(kind):
    for seed in range(N):
        rules, instance, worlds = case(kind, seed)
        answers, found = rules.k_best(instance, k=5), rules.marginals(instance)
        check_best(answers[0], worlds)
        if not worlds:
            assert found.method == "infeasible" and found.conflict
            continue
        top = sorted(worlds.values(), reverse=True)[:5]
        assert len(set(map(world_of, answers))) == len(top)
        assert [worlds[world_of(answer)] for answer in answers] == pytest.approx(top)
        assert [answer.score for answer in answers] == pytest.approx(top)
        assert found.log_z == pytest.approx(logsumexp(list(worlds.values())))
        for name, rows in found.probabilities.items():
            for *row, probability in rows:
                shares = (s for world, s in worlds.items() if atom_of(name, row) in world)
                expected = sum(math.exp(score - found.log_z) for score in shares)
                assert probability == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("kind", KINDS)
def test_why_an_atom_has_its_value(kind):
    for seed in range(N // 2):
        rules, instance, worlds = case(kind, seed)
        for *pair, _ in instance.scores["P"][:2] if worlds else ():
            atom, why = atom_of("P", pair), rules.explain(instance, atom=("P", *pair)).why
            others = [score for world, score in worlds.items() if (atom in world) != why.value]
            expected = pytest.approx(max(worlds.values()) - max(others)) if others else None
            assert why.cost == expected


@pytest.mark.parametrize("kind", KINDS)
def test_instances_that_share_a_network(kind):
    for seed in range(N // 4):
        text, instances = draw(kind, seed)[0], [draw(kind, seed + more)[1] for more in range(3)]
        engine = Engine(parse_program(text))
        expected = [worlds_of(kind, text, instance) for instance in instances]
        answers = [engine.best(engine.ground(instances)), best(ground(engine.program, instances))]
        for worlds, *found in zip(expected, *answers, strict=True):
            for answer in found:
                check_best(answer, worlds)
