import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import assume, example, given, settings

from jointie.mln.engine import Engine
from jointie.mln.errors import InputError
from jointie.mln.grounding import TooLarge, bindings, cuts, ground
from jointie.mln.grounding.network import Parameter
from jointie.mln.inference.marginals import marginals
from jointie.mln.instance import Evidence, Instance
from jointie.mln.language.parser import parse_program
from jointie.solvers.problem import Status
from tests.mln.asking import best, solve
from tests.mln.deferring import defer_every_rule
from tests.mln.reference import Reference, atom_of
from tests.mln.strategies import ITEMS, LABELS, case, cases

TRANSITIVE = "Same(item, item)\nSame(x, y), Same(y, z) => Same(x, z).\n"


def as_atoms(chosen):
    true = {}
    for name, row in chosen:
        true.setdefault(name, []).append(row)
    return true


def as_set(true):
    return {atom_of(name, row) for name, rows in true.items() for row in rows}


def evidence_of(instance):
    return Evidence(true=dict(instance.facts), scores=dict(instance.scores))


def solved(program, evidence, **settings):
    engine = Engine(program, **settings)
    return engine.solve(engine.ground(evidence))


@settings(max_examples=200)
@given(cases())
@example(case(107))  # clauses of one hard rule, of which the first has a count
@example(case(956))  # a variable that only selects, yet multiplies the groundings
def test_every_world_scores_as_in_the_reference(drawn):
    program, [instance] = drawn
    network, reference = ground(program, [instance]), Reference(program, instance)
    atoms = network.atoms(np.arange(network.atom_count))
    assert sorted(atom_of(*atom) for atom in atoms) == reference.candidates
    assert network.refuted.any() == bool(reference.broken)
    assume(len(atoms) <= 7)
    for chosen, score in reference.worlds():
        assert network.scores(network.assignment([as_atoms(chosen)])) == pytest.approx([score])


@settings(max_examples=80)
@given(cases(instances=3))
def test_best_answers_and_marginals_of_a_batch_match_the_reference(drawn):
    program, instances = drawn
    references = [Reference(program, instance) for instance in instances]
    assume(all(len(reference.candidates) <= 7 for reference in references))
    network = ground(program, instances)
    for reference, answer, found in zip(references, best(network), marginals(network), strict=True):
        worlds = dict(reference.worlds())
        if max(worlds.values()) == -math.inf:
            assert (answer.status, found.method) == ("infeasible", "infeasible")
            assert answer.conflict
            continue
        assert (answer.status, answer.score) == ("optimal", pytest.approx(max(worlds.values())))
        assert reference.score(as_set(answer.true)) == pytest.approx(answer.score)
        total = sum(map(math.exp, worlds.values()))
        assert found.log_z == pytest.approx(math.log(total), abs=1e-9)
        for name, row in reference.candidates:
            share = sum(math.exp(score) for one, score in worlds.items() if (name, row) in one)
            assert found[name, *row] == pytest.approx(share / total, abs=1e-9)


@settings(max_examples=40)
@given(cases(instances=3))
def test_an_answer_does_not_depend_on_its_batch(drawn):
    program, instances = drawn
    # A constant that is not declared is looked for in the whole batch, for a warning.
    program = replace(program, domains={"item": ITEMS, "label": LABELS})
    alone = [best(ground(program, [instance]))[0].json() for instance in instances]
    assert [answer.json() for answer in best(ground(program, instances))] == alone


@settings(max_examples=80)
@given(cases())
def test_evidence_makes_every_atom_a_candidate_even_in_small_chunks(drawn):
    program, [instance] = drawn
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(bindings, "CHUNK", 2)
        network = ground(program, evidence_of(instance))
    reference = Reference(program, instance, everything=True)
    assert network.atom_count == len(reference.candidates)
    assert any("left out" in text for text in network.warnings.get(0, ())) == bool(reference.broken)
    solution = solve(network)
    assume(solution.status == Status.OPTIMAL)
    true = as_set(network.true_atoms(solution.values)[0])
    fixed = sum(reference.scores.get(atom, 0) for atom in reference.true)
    assert reference.score(true) - fixed == pytest.approx(solution.objective)


@settings(max_examples=120)
@given(cases())
def test_cutting_planes_reach_the_optimum_of_full_grounding(drawn):
    program, [instance] = drawn
    full = ground(program, evidence_of(instance))
    with pytest.MonkeyPatch.context() as patch:
        defer_every_rule(patch, round_size=4)
        network, solution = solved(program, evidence_of(instance))
    expected = solve(full)
    assert solution.status == expected.status
    assert solution.objective == pytest.approx(expected.objective)
    if solution.status == Status.OPTIMAL:
        values = full.assignment(network.true_atoms(solution.values))
        assert full.problem.objective(values) == pytest.approx(expected.objective)
        assert bool(network.warnings) == bool(full.warnings)


def test_transitivity_over_many_items_is_ground_only_where_it_binds():
    chain = [(f"m{n}", f"m{n + 1}", 3.0) for n in range(0, 300) if n % 3 < 2]
    program = parse_program(TRANSITIVE + "-0.5 Same(x, y)")
    network, solution = solved(program, Evidence(scores={"Same": chain}))
    assert solution.status == Status.OPTIMAL
    assert solution.objective == pytest.approx(100 * (2.5 + 2.5 - 0.5))
    assert (network.rule == 0).sum() == 100  # of 27 million


def test_cutting_planes_out_of_time_give_a_valid_answer_and_a_bound(monkeypatch):
    monkeypatch.setattr(cuts, "WASTEFUL", 0)
    random = np.random.default_rng(0)
    scores = [(f"m{a}", f"m{b}", random.normal()) for a in range(40) for b in range(40)]
    program, evidence = parse_program(TRANSITIVE), Evidence(scores={"Same": scores})
    _, solution = solved(program, evidence, time_limit=1)
    assert solution.status == Status.FEASIBLE
    full = ground(program, evidence).problem
    assert full.objective(solution.values) == pytest.approx(solution.objective)
    assert solution.objective < solution.bound < math.inf


def test_a_huge_grounding_is_refused_by_name_without_being_built():
    program = parse_program("P(item)\n\n-1 P(a) v P(b) v P(c) v P(d)", "big.mln")
    instance = Instance({"P": [(n, 1) for n in range(2000)]}, id="wide")
    with pytest.raises(TooLarge, match=r"big.mln:3: instance 'wide'.*P\(a\) v P\(b\).*max_size="):
        engine = Engine(program)
        list(engine.each(engine.best, [instance]))


def test_the_size_limit_applies_to_each_instance_of_a_stream():
    instances = [Instance({"Same": [(a, b, 1) for a in range(3) for b in range(3)]})] * 10
    networks = list(Engine(parse_program(TRANSITIVE), max_size=200).networks(instances))
    assert sum(len(network.instances) for network in networks) == 10
    with pytest.raises(TooLarge):
        Engine(parse_program(TRANSITIVE), max_size=50).ground(instances[:1], whole=True)


def test_negation_in_datalog_reads_a_finished_predicate():
    program = parse_program("""
        *Edge(n, n)  *Path(n, n)  *Apart(n, n)  Pick(n, n)
        Apart(x, y) :- Edge(x, z), Edge(y, u), !Path(x, y).
        Path(x, z) :- Path(x, y), Edge(y, z).
        Path(x, y) :- Edge(x, y).
        Pick(x, y) := Apart(x, y).
    """)
    network = ground(program, [Instance(facts={"Edge": [(n, n + 1) for n in range(4)]})])
    picks = {atom.constants for atom in network.atoms(np.arange(network.atom_count))}
    assert picks == {(x, y) for x in range(4) for y in range(x + 1)}


def test_constants_are_local_and_keep_their_spelling():
    program = parse_program("*F(item)  P(item)  Q(item)\nQ(x) := F(x).\nP(x) <=> Q(x).")
    spellings = [(1, "1"), ("1", 1), (2.0, 2)]
    instances = [Instance({"P": [(scored, 1)]}, {"F": [(fact,)]}) for scored, fact in spellings]
    answers = best(ground(program, instances))
    assert [answer["P"] for answer in answers] == [[(1,)], [("1",)], [(2.0,)]]
    assert [len(answer["Q"]) for answer in answers] == [1, 1, 1]


def test_new_weights_and_scores_share_the_constraints():
    text = "P(item)\n{} P(x), x != B => P(B)\n#scale P {}"
    old, new = parse_program(text.format(1, 1)), parse_program(text.format(-2, 3))
    first, second = ({"P": [("A", a), ("B", b), ("C", 1)]} for a, b in ((1, -1), (-4, 2)))
    facts = {"P": [("C",)]}
    network = ground(old, [Instance(first, facts)])
    changed = network.rescored([Instance(second, facts)]).reweighted(new)
    assert changed.problem.constraints is network.problem.constraints
    assert best(changed) == best(ground(new, [Instance(second, facts)]))
    assert network.rescored([Instance({"P": first["P"][:2]}, facts)]) is None
    assert network.rescored([Instance(first)]) is None


def test_a_rule_that_was_left_out_cannot_be_reweighted():
    program = parse_program("P(item)\n0 P(x)")
    heavier = replace(program, rules=(replace(program.rules[0], weight=1.0),))
    with pytest.raises(ValueError, match="ground again"):
        ground(program, [Instance({"P": [("A", 1)]})]).reweighted(heavier)


def test_learning_has_a_parameter_for_each_constant_of_a_marked_variable():
    program = parse_program("*F(item, word)  P(item)\n0 F(x, +w) => P(x)\n@1 P(x)\n0 !P(x)")
    instance = Instance({"P": [(1, 0), (2, 0)]}, {"F": [(1, "a"), (2, "a"), (2, "b")]})
    network = ground(program, [instance], learning=True)
    named = [network.parameters[n] if n >= 0 else None for n in network.parameter]
    a, b = (Parameter(0, (("w", word),)) for word in "ab")
    assert named == [a, a, b, None, None, Parameter(2), Parameter(2)]


@pytest.mark.parametrize(
    ("scores", "facts", "message"),
    [
        ({"Spam": [["a", 1]]}, {}, "unknown predicate 'Spam'; did you mean 'Span'"),
        ({"Span": [["a", 1]]}, {}, r"Span row \['a', 1\].*2 arguments.*then a score"),
        ({"Span": [["a", "O", "1"]]}, {}, "finite score"),
        ({"Span": [["a", "O", math.nan]]}, {}, "finite score"),
        ({"Span": [["a", "O", math.inf]]}, {}, "finite score"),
        ({"Span": [["a", "O", True]]}, {}, "finite score"),
        ({"Span": [[None, "O", 1]]}, {}, "expected a string or a finite number, found None"),
        ({"Span": [[["a"], "O", 1]]}, {}, "expected a string or a finite number"),
        ({"Span": [["a", "O", 1], ["a", "O", 2]]}, {}, "two scores, 1 and 2"),
        ({"Span": "aO1"}, {}, "expected a list of rows"),
        ({"At": [["a", 1, 1]]}, {}, "At is closed"),
        ({}, {"At": [["a", "far"]]}, "expected a number for the type int_"),
        ({}, {"At": ["a1"]}, "2 arguments"),
    ],
)
def test_a_bad_row_names_its_instance(scores, facts, message):
    program = parse_program("*At(span, int_)  Span(span, label!)")
    good = Instance({"Span": [["a", "O", 1]]}, {"At": [["a", "1.0"]]}, id="good")
    with pytest.raises(InputError, match=f"instance 'bad': .*{message}"):
        ground(program, [good, Instance(scores, facts, id="bad")])
