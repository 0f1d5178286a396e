import itertools
import math

import numpy as np
import pytest

from jointie.mln.constants import Constants
from jointie.mln.errors import InputError
from jointie.mln.grounding import bindings, ground
from jointie.mln.instance import Instance
from jointie.mln.language.conditions import FUNCTIONS, evaluate
from jointie.mln.language.parser import parse_program


def holds(text, rows):
    """The condition's truth for each pair of values of x and y."""
    rule = parse_program(f"R(t, t)\n1 R(x, y) v [{text}]").rules[0]
    constants = Constants()
    columns = {
        name: np.array([constants[row[at]] for row in rows], np.int32)
        for at, name in enumerate("xy")
    }
    known = list(constants.texts)
    truth = evaluate(rule.formula.parts[1].test, columns, constants)
    assert constants.texts == known
    assert truth.dtype == bool
    return np.broadcast_to(truth, len(rows)).tolist()


TRUE = """
9 < 10; 7 / 2 = 3.5; -7 % 3 = -1; 1 + 2 * 3 = 7; -(2) <= -2; 3 >= 3; 4 > 3; 1.5 != 1.50
1.5 + 0 = 1.50; 6 & 3 = 2; 6 | 3 = 7; 6 ^ 3 = 5; 1 << 4 = 16; 16 >> 2 = 4; ~5 = -6; A != 1 + 1
sign(-3) = -1; abs(-3) = 3; ceil(1.2) = 2; ceiling(-1.2) = -1; floor(-1.2) = -2; trunc(-1.7) = -1
round(2.5) = 2; sqrt(9) = 3; pow(2, 5) = 32; lg(100) = 2; log(1000) = 3; log(2, 8) = 3
ln(exp(1)) = 1; sin(0) = 0; cos(0) = 1; tan(0) = 0
contains(x, "w Y"); startsWith(x, New); endsWith(x, "rk"); NOT contains(y, x); len(x) = 8
length(y) = 2; strlen(1 + 10) = 2; strpos(x, Y) = 5; strpos(x, Z) = 0; upper(x) = "NEW YORK"
lower(x) = "new york"; trim(" a ") = "a"; initcap("a bC-d") = "A Bc-D"; concat(y, 1) + 1 = 422
md5("") = "d41d8cd98f00b204e9800998ecf8427e"; repeat(y, 2) = 4242; substr(x, 5) = York
substr(x, 2, 2) = "ew"; substr(x, 0, 2) = N; replace(Banana, "a", "o") = Bonono
split_part(x, " ", 2) = York; split_part(x, " ", 3) = ""; regex_replace(Banana, "a.", "") = Bana
""".replace("\n", ";").strip(";")


@pytest.mark.parametrize("text", TRUE.split(";"))
def test_functions(text):
    assert holds(text, [("New York", "42")]) == [True]
    assert holds(f"NOT ({text})", [("New York", "42")] * 2) == [False, False]
    assert holds(text, []) == []


def test_every_function_has_an_example():
    assert [name for name in FUNCTIONS if name not in TRUE] == []


@pytest.mark.parametrize(
    ("text", "twin"),
    [
        ("x = y", lambda x, y: x == y),
        ("x != 10 AND y != Unseen", lambda x, y: x != "10"),
        ("y != 0 AND x / y > 1", lambda x, y: float(y) != 0 and float(x) / float(y) > 1),
        ("y = 0 OR 1 / y < 0 OR x < y", lambda x, y: float(y) <= 0 or float(x) < float(y)),
        ("concat(x, y) = concat(y, x)", lambda x, y: x + y == y + x),
        ("substr(x, len(y), 1) = y", lambda x, y: x[len(y) - 1 : len(y)] == y),
    ],
)
def test_columns_agree_with_one_row_at_a_time(text, twin):
    rows = list(itertools.product(["0", "1", "10", "9", "-2.5", "11"], repeat=2)) * 2
    assert holds(text, rows) == [twin(*row) for row in rows]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x < y", "'<' needs a number, found 'Ada'"),
        ("1 / y > 0", "'/' is undefined for 1 and 0"),
        ("ln(y - 1) > 0", "'ln' is undefined for -1"),
        ('regex_replace(x, "(", y) = x', "'regex_replace' failed"),
        ("repeat(x, 1e9) = x", "longer than"),
    ],
)
def test_a_value_without_meaning_is_an_error(text, message):
    with pytest.raises(InputError, match=message):
        holds(text, [("1", "2"), ("Ada", "0")])


@pytest.mark.parametrize(
    "rule",
    [
        "S(a, b), S(c, d), a < c, c <= b => P(a).",
        "S(a, b), S(c, d) => b < c v d < a v a = c.",
        "P(k) => COUNT(a, b: S(a, b), [a <= k AND k <= b]) <= 2.",
        "1 P(i), j = i + 1 => P(j)",
        "1 S(a, b), P(c), c >= a / 2, 20 > c, c < b + 70 => P(a)",
    ],
)
def test_comparisons_over_long_texts_give_the_rows_of_a_join_of_all_pairs(rule, monkeypatch):
    program = parse_program(f"S(t, t) P(t) {rule}")
    random = np.random.default_rng(0)
    instances = []
    for length in (400, 0, 450):
        starts = random.permutation(length).tolist()
        spans = [(start, start + int(random.integers(6)), 1) for start in starts]
        instances.append(Instance({"S": spans, "P": [(start, 1) for start in starts]}))

    def rows():
        found = ground(program, instances).problem.constraints
        return [part.tolist() for part in (found.starts, found.literals, found.low, found.high)]

    sorted_rows = rows()
    monkeypatch.setattr(bindings, "MANY_PAIRS", math.inf)
    assert sorted_rows == rows()
    assert len(sorted_rows[0]) > 100
