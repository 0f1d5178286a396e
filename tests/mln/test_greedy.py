import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jointie import Constraints, Instance, Problem
from jointie.mln.engine import Engine
from jointie.mln.inference.greedy import greedy
from jointie.mln.language.parser import parse_program
from jointie.solvers.propagation import assign_greedily

SIZE = 6
TYPED = "Works(x, x)\nType(x, type!)\nWorks(a, b) => Type(a, Person) ^ Type(b, Firm).\n"


def decided(rules, scores, cascade=False, **facts):
    (true,) = greedy(Engine(parse_program(rules)).ground([Instance(scores, facts)]), cascade)
    return {name: sorted(rows) for name, rows in true.items()}


def closure(rows, true):
    """The literals with all that single rows force, or None if a row cannot hold."""

    def can_hold(row, true):
        literals, low, high = row
        least, most = sum(it in true for it in literals), sum(it ^ 1 not in true for it in literals)
        return least <= high and most >= low

    if not all(can_hold(row, true) for row in rows):
        return None
    for literal in range(2 * SIZE):
        is_open = not {literal, literal ^ 1} & true
        if is_open and not all(can_hold(row, true | {literal}) for row in rows):
            return closure(rows, true | {literal ^ 1})
    return true


@st.composite
def rows(draw):
    signs = draw(st.lists(st.integers(0, 1), min_size=SIZE, max_size=SIZE))
    variables = draw(st.lists(st.integers(0, SIZE - 1), min_size=2, max_size=5))
    low = draw(st.integers(0, 2))
    return [2 * it + signs[it] for it in variables], low, draw(st.integers(max(low, 1), 5))


@given(st.lists(rows(), max_size=5), st.permutations(range(2 * SIZE)))
def test_the_kernel_grants_what_the_obvious_loop_does(hard, wishes):
    soft = [([0], 1, 1)]
    weights = np.array([np.inf] * len(hard) + [9.0])
    problem = Problem(Constraints.from_rows(SIZE, hard + soft), np.zeros(SIZE), weights)
    values = assign_greedily(problem, np.array(wishes))
    true = closure(hard, set())
    for wish in wishes:
        if true is not None and not {wish, wish ^ 1} & true:
            true = closure(hard, true | {wish}) or closure(hard, true | {wish ^ 1})
    if true is not None:  # else it met a dead end, and need only finish
        assert values.tolist() == [2 * it in true for it in range(SIZE)]
        assert problem.objective(values) > -np.inf


@pytest.mark.parametrize(
    ("link", "cascade", "kind"), [(2, False, "Firm"), (0.5, False, "Town"), (2, True, "Town")]
)
def test_a_surer_relation_changes_a_type_but_not_in_a_cascade(link, cascade, kind):
    types = [("ada", "Person", 3), ("ada", "Town", 0), ("tate", "Town", 6), ("tate", "Firm", 5)]
    true = decided(TYPED, {"Type": types, "Works": [("ada", "tate", link)]}, cascade)
    assert true["Type"] == [("ada", "Person"), ("tate", kind)]
    assert true["Works"] == [("ada", "tate")] * (kind == "Firm")


def test_the_surest_of_overlapping_spans_wins_even_where_two_others_are_worth_more():
    rules = "*Meet(x, x)\nSpan(x, type?)\nMeet(a, b) => !Span(a, s) v !Span(b, t).\n"
    spans = [("l", "A", 2), ("mid", "A", 3), ("mid", "B", 2.9), ("r", "B", 2), ("far", "A", -1)]
    true = decided(rules, {"Span": spans}, Meet=[("l", "mid"), ("mid", "r")])
    assert true == {"Span": [("mid", "A")]}


def test_a_rule_that_wants_some_atom_gets_the_least_bad():
    true = decided("Pick(x)\nEXIST x Pick(x).\n", {"Pick": [(1, -3), (2, -1), (3, -2)]})
    assert true == {"Pick": [(2,)]}


def test_rules_that_cannot_hold_cost_only_themselves():
    rules = "Pick(x)\nPick(1).\n!Pick(1).\nPick(2) => Pick(3).\n"
    true = decided(rules, {"Pick": [(1, 1), (2, 2), (3, -1), (4, -1)]})
    assert {(2,), (3,)} <= set(true["Pick"]) and (4,) not in true["Pick"]


def test_a_deferred_rule_holds_too():
    chance = np.random.default_rng(0)
    pairs = [(a, b, chance.normal(-1)) for a in range(60) for b in range(60) if a != b]
    rules = "Same(x, x)\nSame(a, b), Same(b, c), a != c => Same(a, c).\n"
    engine, instance = Engine(parse_program(rules), max_size=400_000), Instance({"Same": pairs})
    network = engine.ground([instance])
    assert network.deferred
    same = set(greedy(network)[0]["Same"])
    assert same and all((a, d) in same for a, b in same for c, d in same if b == c and a != d)
