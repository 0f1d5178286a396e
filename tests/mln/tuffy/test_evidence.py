import gzip
import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jointie.mln.errors import InputError
from jointie.mln.formats.tuffy.evidence import evidence_in, read_evidence
from jointie.mln.formats.tuffy.output import map_lines, marginal_lines
from jointie.mln.formats.tuffy.query import Query
from jointie.mln.instance import Evidence
from jointie.mln.language.parser import parse_program

PROGRAM = parse_program("Ill(person)\n*Knows(person, person)\n*Age(person, float_)")
BY_TOKEN = "Age(Z /* only the slow reader takes a comment here */, 1)\n"


def parsed(text):
    return evidence_in([(text, "my.db")], PROGRAM)


def test_every_form_of_evidence():
    text = """Knows(ada, "Bo, (b) // \\"c\\"") Knows( v , 007 ) // two on a line
        /* Ill(Nobody) */ !Knows(Émile,
            東京)
        0.8 Ill(A)  0.25 !Ill(B)  1. Ill(C)  0 Ill(D)  0 !Ill(E)  Ill("C")  .8 Ill(A)
        Age(A, 1.50) Age(A, "15e-1")"""
    assert parsed(text) == Evidence(
        true={
            "Knows": [("ada", 'Bo, (b) // "c"'), ("v", "007")],
            "Ill": [("C",), ("E",)],
            "Age": [("A", "1.5")],
        },
        false={"Knows": [("Émile", "東京")], "Ill": [("D",)]},
        scores={"Ill": [("A", pytest.approx(math.log(4))), ("B", pytest.approx(math.log(3)))]},
    )


def test_files_are_read_as_one_however_they_were_saved(tmp_path):
    (tmp_path / "a b.db").write_bytes(b"\xef\xbb\xbfIll(A) \r\n\r\nIll(B)")
    (tmp_path / "c.db.gz").write_bytes(gzip.compress(b"Ill(B)\nIll(C)\n"))
    (tmp_path / "empty.db").write_text("// nothing")
    evidence = read_evidence(sorted(tmp_path.iterdir()), PROGRAM)
    assert evidence == Evidence({"Ill": [("A",), ("B",), ("C",)]})


@pytest.mark.parametrize(
    ("text", "column", "words"),
    [
        ("ill(B)", 1, "did you mean 'Ill'"),
        ("Knows(B)", 1, "takes 2 arguments, found 1"),
        ("Knows(B, C, D) Knows(E)", 1, "found 3"),
        ("Knows(B C, )", 9, "expected ',' or ')', found 'C'"),
        ("Ill()", 5, "expected a constant"),
        ("Ill(B", 6, "found nothing more"),
        ("Ill(a/b)", 6, "double quotes"),
        ("1.7 Ill(B)", 1, "between 0 and 1, found 1.7"),
        ("Age(B, NaN)", 8, "finite number"),
        ("Age(B, 1e999)", 8, "finite number"),
        ("!Ill(A)", 2, "Ill(A) is given both as true and as false"),
        ("0.5 Ill(A)", 1, "both as true and as 0.5"),
        ("/* Ill(B)", 1, "never closed"),
    ],
)
def test_a_mistake_is_named_where_it_stands(text, column, words):
    with pytest.raises(InputError) as raised:
        parsed(f"Ill(A)\n{text}\n")
    assert str(raised.value).startswith(f"my.db:2:{column}: ")
    assert words in raised.value.message


def outcome(text):
    try:
        return parsed(text)
    except InputError as error:
        return error.message


PIECES = [
    "Ill(A)",
    "Knows(a, B)",
    "Age(A, 2.0)",
    "Ill(",
    "Knows(",
    "Age(",
    "A",
    "1",
    "0.5",
    '"a,)"',
]
PIECES += [*'(),! \n"\\/é', "//", "/*", "*/", "\u00a0", "\x1c"]


@settings(max_examples=600)
@given(st.lists(st.sampled_from(PIECES), max_size=8).map("".join))
def test_bulk_reading_agrees_with_reading_by_token(text):
    assert outcome("Age(Z, 1)\n" + text) == outcome(BY_TOKEN + text)


def test_queries_match_names_patterns_and_atoms(tmp_path):
    (tmp_path / "query.db").write_text('Ill // all\nKnows(x, x)\nKnows(x, "bo")')
    query = Query(PROGRAM, [tmp_path / "query.db"], "Knows(A,B),Knows(C, D)")
    assert query.predicates == ["Ill", "Knows"]
    assert query.constants == {"person": ["bo", "A", "B", "C", "D"]}
    pairs = [("A", "A"), ("A", "bo"), ("A", "B"), ("C", "D"), ("A", "D"), ("bo", "A")]
    assert [query.asks("Knows", pair) for pair in pairs] == [True] * 4 + [False] * 2
    assert query.asks("Ill", ("A",))
    assert not query.asks("Age", ("A", "1"))


@given(st.lists(st.sampled_from([*PIECES, "Ill", "x"]), max_size=6).map("".join))
def test_any_query_gives_a_result_or_our_error(text):
    try:
        assert set(Query(PROGRAM, text=text).predicates) <= set(PROGRAM.predicates)
    except InputError as error:
        assert error.place.file == "-q"


def test_answers_are_quoted_as_tuffy_quotes_them():
    true = {"Ill": [("42",), ("-3",), ("3x",), ("3,4",), ("é",)], "Knows": [("A", "B")]}
    assert "".join(map_lines(true, Query(PROGRAM, text="Ill"))).split() == [
        'Ill("-3")', 'Ill("3,4")', "Ill(3x)", "Ill(42)", 'Ill("é")',
    ]  # fmt: skip


@given(st.sets(st.text(max_size=4), min_size=1))
def test_an_answer_reads_back_as_evidence(constants):
    true = {"Ill": sorted((text,) for text in constants)}
    text = "".join(map_lines(true, Query(PROGRAM, text="Ill")))
    assert parsed(text).true == true


def test_marginals_fall_and_show_their_priors():
    found, priors = {"Ill": [("A", 0.2), ("B", 0.75), ("C", 0.5)]}, {"Ill": [("B", math.log(4))]}
    query = Query(PROGRAM, text="Ill")
    assert list(marginal_lines(found, priors, query, least=0.3)) == [
        '0.7500\tIll("B") // prior = 0.8000 ; delta = -0.0500\n',
        '0.5000\tIll("C")\n',
    ]
    assert list(marginal_lines(found, {}, query, least=0.6, prolog=True)) == [
        'tuffyPrediction(0.7500, Ill("B")).\n'
    ]
