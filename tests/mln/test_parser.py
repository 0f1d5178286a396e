import gzip
import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jointie.mln.errors import InputError
from jointie.mln.language.atoms import parse_atom
from jointie.mln.language.grammar import MAX_NESTING
from jointie.mln.language.parser import MAX_INCLUDE_DEPTH, load_program, parse_program
from jointie.mln.language.syntax import (
    And,
    Atom,
    Call,
    Comparison,
    Condition,
    Constant,
    Count,
    Exists,
    Iff,
    Implies,
    Not,
    Offset,
    Or,
    Predicate,
    Variable,
)

DECLARED = "P(t)\nQ(t)\n*R(t, t)\n*W(t, float_ w)\nL(t, label!)\n"
x, y = Variable("x"), Variable("y")
P, Q, R = Atom("P", (x,)), Atom("Q", (x,)), Atom("R", (x, y))


def counted(names, parts, sign, limit, summed=False):
    return Comparison(Count(tuple(names), parts, summed), sign, Constant(str(limit)))


def rules(text):
    return parse_program(DECLARED + text).rules


def error_of(text):
    with pytest.raises(InputError) as raised:
        parse_program(DECLARED + text, "my.mln")
    return raised.value


@pytest.mark.parametrize(
    ("text", "formula"),
    [
        ("P(x), !Q(x) => R(x, y) v P(x)", Implies(And((P, Not(Q))), Or((R, P)))),
        ("P(x) v Q(x) ^ R(x, y)", Or((P, And((Q, R))))),
        ("(P(x) v Q(x)), R(x, y)", And((Or((P, Q)), R))),
        ("P(x) => Q(x) => P(x)", Implies(P, Implies(Q, P))),
        ("P(x) <=> Q(x) => P(x)", Iff(P, Implies(Q, P))),
        ("EXIST y R(x, y) => P(x)", Exists(("y",), Implies(R, P))),
        ("P(x) => exist y R(x, y) v Q(x)", Implies(P, Exists(("y",), Or((R, Q))))),
        ("P(x) => COUNT(y: R(x, y), !P(x)) >= 1", Implies(P, counted("y", (R, Not(P)), ">=", 1))),
        ("COUNT(x, y: R(x, y)) < 3", counted("xy", (R,), "<", 3)),
        ("COUNT(x: P(x)) != 2", Not(counted("x", (P,), "=", 2))),
        ("R(x+1, y -2)", Atom("R", (Offset(x, 1), Offset(y, -2)))),
        ("R(x-1, SUM)", Atom("R", (Variable("x-1"), Constant("SUM")))),
        ("SUM(y: R(x, y)) > -3", counted("yx", (R,), ">", -3, summed=True)),
        ("P(x) => SUM(y: R(x, y)) = 3", Implies(P, counted("y", (R,), "=", 3, summed=True))),
        ("EXIST x SUM(y: R(x, y)) = 3", Exists(("x",), counted("y", (R,), "=", 3, summed=True))),
        ("R(x, y) => COUNT(x: P(x)) <= y", Implies(R, Comparison(Count(("x",), (P,)), "<=", y))),
        ("R(x, y) v x <> y", Or((R, Condition(Call("!=", (x, y)))))),
        ('R(Rome, "Rome")', Atom("R", (Constant("Rome"), Constant("Rome")))),
        ('R(-3, "\\u00e9\\\'\\n")', Atom("R", (Constant("-3"), Constant("é'\n")))),
        ("R(東京, Well-Known_1)", Atom("R", (Constant("東京"), Constant("Well-Known_1")))),
        ("W(COUNT, 1.50)", Atom("W", (Constant("COUNT"), Constant("1.5")))),
    ],
)
def test_formulas(text, formula):
    assert [rule.formula for rule in rules(f"@{text}.\n2 {text}")] == [formula, formula]


@pytest.mark.parametrize(
    ("short", "explicit"),
    [
        ("[x + y % 2 = 0]", "[((x + y) % 2) = 0]"),
        ("[x - y ^ 2 << 1 > 0]", "[(x - ((y ^ 2) << 1)) > 0]"),
        ("[!x = y && x < 1 || y < 1]", "[(NOT (x = y) AND x < 1) OR y < 1]"),
        ("[x -1 = y*-2]", "[(x - 1) = (y * -2)]"),
        ("len(x) * len(y) > y -1", "[(len(x) * len(y)) > (y - 1)]"),
    ],
)
def test_precedence_in_conditions(short, explicit):
    as_in_tuffy = parse_program(f"{DECLARED}1 R(x, y) v {short}", as_tuffy=True)
    assert as_in_tuffy.rules == rules(f"1 R(x, y) v {explicit}")


@pytest.mark.parametrize("gap", ["\n", " "])
def test_nothing_need_mark_the_end_of_a_soft_rule(gap):
    lines = [
        "1 R(x, y) v x = y",
        "-2 W(x, 1.)",
        "*New(t)",
        "+.5 Q(x)",
        "3. P(x)",
        "@1e-1 New(x)",
        "w: W(x, w)",
    ]
    found = rules(gap.join([*lines, "COUNT(x: P(x)) <= 3.", '[Label] "a" -1.0e-3 !P(x)']))
    assert [rule.weight for rule in found] == [1, -2, 0.5, 3, 0.1, Variable("w"), math.inf, -0.001]
    assert [rule.frozen for rule in found].index(True) == 4
    assert found[-1].label == "a"


@pytest.mark.parametrize("end", ["y", "2", "y * x", "y -1", "len(y)"])
def test_a_line_does_not_run_into_the_next(end):
    first = f"1 R(x, y) v x = {end}"
    for second in ("(P(x)).", "!P(x).", "-1 (P(x))", "w: W(x, w)", "*len(t)", "x = y v R(x, y)."):
        assert rules(f"{first}\n{second}") == rules(first) + rules(second)


def test_plus_stands_before_or_after_its_variable():
    assert rules("0 R(+x, y+)")[0].formula == Atom("R", (Variable("x", True), Variable("y", True)))


def test_declarations_and_directives():
    program = parse_program(
        "1 Tag(w, Noun)\n**length(word, int_ n)\nTag(word, tag name!) FD: word -> name\n"
        'tag = {Noun, verb, "a b"}\ntag = {Noun, 3}\n#scale Tag 1\n#scale Tag -0.5\n'
        "[priorProb=0.8] Tag(w, t) := length(w, n), [n > 2].\nlength(w, 0) :- length(w, 1)."
    )
    assert program.predicates == {
        "length": Predicate("length", ("word", "int_"), closed=True),
        "Tag": Predicate("Tag", ("word", "tag"), labels=(1,)),
    }
    assert program.domains == {"tag": ("Noun", "verb", "a b", "3")}
    assert program.scales == {"Tag": -0.5}
    assert [program.scopes[0].prior, program.derivations[0].prior] == [0.8, None]


def test_a_number_compared_with_a_numeric_column_is_a_number():
    assert rules("1 W(x, w), w = 1.50 => P(x)") == rules("1 W(x, w), w = 1.5 => P(x)")
    assert rules("1 R(x, w), w = 1.50 => P(x)") != rules("1 R(x, w), w = 1.5 => P(x)")


def test_a_rule_remembers_its_words_and_place():
    (rule,) = rules('  2 R(x, "a  // b") // why\n   /* and */ => P(x)')
    assert (rule.text, str(rule.place)) == ('2 R(x, "a  // b") => P(x)', "<rules>:6:3")


@pytest.mark.parametrize(
    ("text", "column", "words"),
    [
        ("1 P(x) => q(x)", 11, "did you mean 'Q'"),
        ("1 R(x) => P(x)", 3, "R(t, t) takes 2 arguments, found 1"),
        ("P(x) => Q(x)", 1, "needs a weight"),
        ("P(x)", 1, "declared at my.mln:1:1"),
        ("New(t).", 1, "a declaration has no period"),
        ("1 P(x).", 7, "not both"),
        ("1 P(x) v", 8, "expected a formula, found the end of the file"),
        ("1 P(x Q(x)", 8, "expected ',' or ')'"),
        ("1 P(x), Q(x) v P(x)", 14, "parentheses"),
        ("1 P(v)", 5, "reserved"),
        ("1 P(x$)", 6, "'$'"),
        ("1 P(x?)", 5, "'?' marks a key"),
        ("New(t!, t?)", 10, "exactly one label (!) or at most one (?)"),
        ("#tree R", 7, "needs an open predicate"),
        ("#acyclic L", 10, "two columns of one type, found L(t, label)"),
        ("#equivalence P", 14, "two columns of one type"),
        ("#tree q", 7, "did you mean 'Q'"),
        ("S(t, t) #tree S #acyclic S", 17, "has `#tree S`"),
        ('1 P("x)', 5, "not closed"),
        ('1 P("\\x")', 5, "bad escape"),
        ('1 P("\\ud800")', 5, "bad escape"),
        ("/* never", 1, "never closed"),
        ("# a note", 1, "//"),
        ("1e999 P(x)", 1, "too large"),
        ("EXIST c L(x, c!).", 14, "marks a key"),
        ("EXIST z P(x).", 1, "'z' occurs in no atom"),
        ("EXIST X P(X).", 7, "lower-case"),
        ("1 P(x) v x = z", 14, "'z' of a condition"),
        ("1 W(x, w) v [w-1 > 0]", 14, "minus needs spaces"),
        ("1 (EXIST y R(x, y)) v x = y", 27, "'y' of a condition"),
        ("1 P(x) v [x + 1]", 1, "must be a test"),
        ("1 P(x) v [x AND x = x]", 1, "AND joins tests"),
        ("1 P(x) v [abs(x, x) = 1]", 1, "takes 1 argument"),
        ("1 P(x) v [x < Rome]", 1, "needs a number, found 'Rome'"),
        ("1 P(x) v [startswith(x, A)]", 11, "did you mean 'startsWith'"),
        ("1 P(x) v [Q(x)]", 11, "holds no atoms"),
        ("1 P(x) v contains(x, A)", 10, "goes in [ ]"),
        ("1 [1 < 2]", 1, "at least one atom"),
        ("1 W(x, High)", 8, "finite number"),
        ("x: P(x)", 1, "float_ column"),
        ("ww: W(x, w) => P(x)", 1, "did you mean 'w'"),
        ("P(+x).", 4, "'+' needs"),
        ("1 EXIST y R(x, +y)", 17, "quantified"),
        ("COUNT(x: P(x)) <= 1.5.", 19, "whole number"),
        ("COUNT(x: P(x)) < 0.", 18, "'< 0' never holds"),
        ("COUNT(x: P(x)) >= -1.", 19, "'>= -1' always holds"),
        ("COUNT(x: P(x)).", 1, "compare the COUNT"),
        ("1 [COUNT(x: P(x)) < 2]", 3, "outside [ ]"),
        ("COUNT(x: P(x)) <= k.", 19, "'k' of a condition"),
        ("COUNT(x: P(x)) <= Many.", 1, "needs a number, found 'Many'"),
        ("COUNT(x: P(x)) / 2 <= 1.", 1, "multiplied by a whole number"),
        ("SUM(x, w: W(x, w)) <= 1.", 5, "only the variable to add up"),
        ("SUM(n: W(x, w)) <= 1.", 1, "'n' occurs in no atom"),
        ("1 P(x + 0.5)", 5, "offset is a whole number"),
        ("1 P(x * 2)", 5, "an offset such as i + 1"),
        ("0 P(+x) ^ P(x + 1)", 6, "has an offset"),
        ("*label = {Loc} 1 L(x, Lok)", 18, "did you mean 'Loc'? (the type is closed)"),
        ("COUNT(x: P(x) v Q(x)) <= 1.", 10, "literals and conditions"),
        ("[priorProb=2] P(x) := Q(x).", 12, "between 0 and 1"),
        ("P(x) :- R(x, y), !Q(y). Q(x) :- P(x).", 19, "its own negation"),
        ("lable = {A}", 1, "did you mean 'label'"),
        ("#scale W 2", 8, "is closed"),
        ('#include "nowhere.mln"', 10, "no such file"),
    ],
)
def test_a_mistake_is_named_where_it_stands(text, column, words):
    error = error_of(text)
    assert words in error.message
    assert str(error).startswith(f"my.mln:6:{column}: ")
    assert str(error).endswith(f"\n    {text}\n    {'^':>{column}}")


def test_a_predicate_may_be_called_sum():
    program = parse_program("SUM(t) *COUNT(t)\nSUM(x) := COUNT(x).\n1 SUM(x)")
    assert program.rules[0].formula == Atom("SUM", (x,))


def test_a_ground_hard_atom_of_a_closed_predicate_is_a_fact():
    program = parse_program(DECLARED + "R(A, B). W(A, 1.50). R(A, B). P(A). R(x, A). !R(B, B).")
    assert program.facts == {"R": (("A", "B"),), "W": (("A", "1.5"),)}
    assert len(program.rules) == 3


def test_recursion_and_negation_in_different_strata_are_fine():
    text = "R(x, z) :- R(x, y), R(y, z).\nP(x) :- Q(x), !R(x, x)."
    assert len(parse_program(DECLARED + text).derivations) == 2


@pytest.mark.parametrize("shape", ["{}P(x).", "P(x) v [{}x = x].", "P(x) v [~{}x = 1]."])
def test_nesting_has_a_limit(shape):
    operator = "~" if "~" in shape else "!"
    assert rules(shape.format(operator * (MAX_NESTING - 10)))
    assert "nested more than" in error_of(shape.format(operator * 5000)).message


@pytest.mark.parametrize(
    "text", ["(" * 10**6, "P(x) => " * 10**6, f"P(x) v {'x + ' * 200}x = 1."], ids=len
)
def test_nesting_of_any_kind_is_refused(text):
    assert "nested more than" in error_of(text).message


def test_includes_are_relative_and_read_once(tmp_path):
    (tmp_path / "my rules").mkdir()
    (tmp_path / "my rules/base.mln").write_text("P(t)\n1 P(x)")
    (tmp_path / "my rules/more.mln").write_text('#include "base.mln"\n2 P(x)')
    (tmp_path / "main.mln").write_text('#include "my rules/more.mln"\n#include "my rules/base.mln"')
    (tmp_path / "last.mln.gz").write_bytes(gzip.compress(b"3 P(x)"))
    program = load_program([tmp_path / "main.mln", tmp_path / "last.mln.gz"])
    assert [rule.weight for rule in program.rules] == [1, 2, 3]
    assert program.rules[0].place.file.endswith("base.mln")


def test_includes_cannot_loop_or_go_on_for_ever(tmp_path):
    for number in range(MAX_INCLUDE_DEPTH + 2):
        (tmp_path / f"{number}.mln").write_text(f'#include "{number + 1}.mln"')
    with pytest.raises(InputError, match="nested more than"):
        load_program(tmp_path / "0.mln")
    (tmp_path / "1.mln").write_text('#include "0.mln"')
    with pytest.raises(InputError, match=r"cycle: 0.mln -> 1.mln -> 0.mln"):
        load_program(tmp_path / "0.mln")


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    text = DECLARED + '\n  1 R(x, "é") => P(x)  // no final newline'
    (tmp_path / "a b.mln").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    assert load_program(tmp_path / "a b.mln") == parse_program(text)


def test_parse_atom():
    assert parse_atom(' Span(a, "b, c" ,3) ') == ("Span", ("a", "b, c", "3"))
    with pytest.raises(InputError, match="the end of the atom"):
        parse_atom("Span(a) b")


PIECES = (  # noqa: SIM905
    'P(x) R(x,y) W(x,w) L( P x y w A 1 -2 .5 "s" " ( ) [ ] { } , . ! v ^ => <=> :- := : = < + - * '
    "@ EXIST COUNT(x: len( AND #scale #include [Label] [priorProb= // /* \\ é \x00 FD:"
).split()


@settings(max_examples=500)
@given(st.lists(st.sampled_from([*PIECES, "\n"]), max_size=12).map(" ".join) | st.text(max_size=20))
def test_any_text_gives_a_program_or_our_error(text):
    try:
        program = parse_program(DECLARED + text)
    except InputError as error:
        assert error.place.line >= 5
    else:
        assert "P" in program.predicates
