import math

from hypothesis import given, settings
from hypothesis import strategies as st

from jointie.mln.language import syntax
from jointie.mln.language.atoms import parse_atom
from jointie.mln.language.conditions import FUNCTIONS
from jointie.mln.language.parser import parse_program
from jointie.mln.language.printer import atom_text, program_text
from jointie.mln.language.syntax import (
    Atom,
    Call,
    Condition,
    Constant,
    Predicate,
    Program,
    Rule,
    Variable,
)
from jointie.mln.language.weights import with_bias

texts = st.sampled_from(["A", "a", "v", "AND", "COUNT", "-3", "1.50", "é", "a b"]) | st.text(
    max_size=4
)
variables = st.sampled_from([Variable("x"), Variable("y")])
terms = variables | st.builds(Constant, texts)
numbers = variables | st.builds(Constant, st.sampled_from(["1", "-2", "+3", "0.5"]))
weights = st.floats(allow_nan=False, allow_infinity=False)


def several(parts):
    return st.lists(parts, min_size=2, max_size=3).map(tuple)


def calls(gives, of):
    return st.one_of(
        st.builds(Call, st.just(name), st.tuples(*(of[kind] for kind in takes)))
        for name, function in FUNCTIONS.items()
        if function.gives in gives
        for takes in function.takes
    )


values = st.recursive(numbers, lambda part: calls("nt", {"n": part, "t": part}), max_leaves=4)
tests = st.recursive(
    calls("b", {"n": values, "t": values | terms}),
    lambda part: (
        st.builds(Call, st.sampled_from(["AND", "OR"]), several(part))
        | st.builds(Call, st.just("NOT"), st.tuples(part))
    ),
    max_leaves=3,
)
plain = st.builds(Atom, st.just("R"), st.tuples(terms, terms)) | st.builds(Condition, tests)
literals = plain | st.builds(syntax.Not, plain)
BINDER = Atom("R", (Variable("x"), Variable("y")))
conjunctions = st.lists(literals, max_size=2).map(lambda parts: (BINDER, *parts))
COUNT = syntax.Count(("x",), (BINDER,))
AMOUNTS = [
    COUNT,
    Call("*", (Constant("2"), COUNT)),
    Call("-", (COUNT, Call("*", (Variable("y"), Call("+", (Variable("y"), Constant("-1"))))))),
]
counts = st.builds(
    syntax.Comparison,
    st.builds(syntax.Count, st.just(("x",)), conjunctions) | st.sampled_from(AMOUNTS),
    st.sampled_from(["<=", ">=", "=", ">"]),
    st.sampled_from([*AMOUNTS, *map(Constant, "059"), Variable("y")]),
)
formulas = st.recursive(
    literals | counts,
    lambda part: st.one_of(
        st.builds(syntax.Not, part),
        st.builds(syntax.And, several(part)),
        st.builds(syntax.Or, several(part)),
        st.builds(syntax.Implies, part, part),
        st.builds(syntax.Iff, part, part),
        part.map(lambda body: syntax.Exists(("x", "y"), syntax.Or((body, BINDER)))),
    ),
    max_leaves=5,
)
rules = st.builds(
    Rule,
    formulas.flatmap(
        lambda f: st.sampled_from([syntax.Implies(f, BINDER), syntax.Or((BINDER, f))])
    ),
    weights | st.just(math.inf),
    st.booleans(),
    st.none() | texts,
)
programs = st.builds(
    Program,
    st.just({"R": Predicate("R", ("t", "t"), labels=(1,))}),
    st.lists(rules, max_size=2).map(tuple),
    scopes=st.tuples(
        st.builds(syntax.Definition, st.just(BINDER), conjunctions, st.none() | st.floats(0, 1))
    ),
    domains=st.fixed_dictionaries({"t": st.lists(texts, unique=True, max_size=3).map(tuple)}),
    scales=st.fixed_dictionaries({"R": weights}),
)


@settings(max_examples=150)
@given(programs)
def test_a_program_prints_to_text_that_parses_to_itself(program):
    assert parse_program(program_text(program), as_tuffy=True) == program


def test_tidy_text_prints_as_it_was_written():
    text = """\
*Score(doc, float_)
*Link(doc, doc)
Tag(doc, tag!)
Topic(doc, topic?)
Same(doc, doc)
Cites(doc, doc)

*tag = {Spam, "not spam"}

#threshold Tag 0.4

#inverse Topic(d, Up) = Topic(d, Rise)

#equivalence Same
#acyclic Cites

Link(1, 2).

Link(a, b) :- Link(b, a).

w: Score(d, w) => Tag(d, Spam)
[Label] "alike" @0.5 Link(a, b), a != b, Tag(a, +t) => Tag(b, t)

// A run of rules has one comment.
-1e-07 EXIST b Link(a, b) => Tag(b, "not spam")
Tag(a, Spam) => COUNT(b: Link(a, b), [abs(a - b) <= 3 AND a != 0]) >= 1.

Score(d, k) => SUM(n: Link(d + 1, e), Score(e - 2, n)) < k.
"""
    assert program_text(parse_program(text)) == text


def test_a_rule_has_the_comment_beside_it_or_above_its_run():
    text = "// Not this.\nP(t)\n// Two\n// lines.\n1 P(A)\n2 P(B) // Own.\n3 P(C)\n\n4 P(D)"
    program = parse_program(text)
    for each in (program, parse_program(program_text(program))):
        assert [rule.comment for rule in each.rules] == ["Two lines.", "Own.", "Two lines.", ""]


def test_a_bias_replaces_the_earlier_one_of_the_same_atoms():
    program = parse_program("Tag(tag!, token)")
    for bias, label in [(1, None), (2, "O"), (-0.5, None), (3, "B"), (0, "B")]:
        program = with_bias(program, "Tag", bias, label)
    assert program_text(program).splitlines()[2:] == [
        '[Label] "bias" 2 Tag(O, b)',
        '[Label] "bias" -0.5 Tag(a, b)',
    ]


@given(st.lists(texts, min_size=1, max_size=3))
def test_an_atom_prints_to_text_that_parses_to_itself(constants):
    assert parse_atom(atom_text("P", constants)) == ("P", tuple(constants))
