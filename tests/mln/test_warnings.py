"""Valid programs that would give a wrong answer in silence."""

import json

import pytest

from jointie import InputError, Instance, Rules
from jointie.mln.formats.tuffy.evidence import parse_evidence
from jointie.mln.grounding import ground_evidence

TYPED = "*Allows(type)\nEntity(span, type!)\n"


def labelled(*labels):
    return {"Entity": [(span, label, 1) for span in "ab" for label in labels]}


@pytest.mark.parametrize(
    ("text", "labels", "words"),
    [
        ("!Entity(x, Person).", ["Peop", "O"], ':3: the type "Person" is neither declared nor in'),
        ("type = {Peop, O}\n1 Allows(Person) v Entity(x, O)", ["O"], '(known: "O", "Peop")'),
        ("Allows(Person).", ["Peop", "O"], '"Person" is neither declared nor in'),
        ("1 Entity(x, Person)", ["person", "O"], "case matters"),
        ("", ["Peop", "PEOP"], '"PEOP" and "Peop" are two labels of type; only case or spaces'),
        ("1 Entity(x, Peop)", ["Peop ", "Peop"], '"Peop " and "Peop" are two labels'),
        ("type = {Peop, O}", ["O", "Peopl", "Loc"], '"Peopl" (and 1 more like it), which the type'),
        ("type = {Peop, O}", ["O", "peop"], 'did you mean "Peop"?'),
        ("1 Entity(x, t) => Entity(t, x)", ["O"], "the types type and span; it ranges over both"),
        ("1 Entity(i, O) v Entity(i - 1, O)", ["O"], '"a" (and 1 more like it), which is no plain'),
    ],
)
def test_a_slip_gets_one_warning_that_names_it(text, labels, words):
    answer = Rules.parse(TYPED + text).best(labelled(*labels))
    [warning] = (it for it in answer.warnings if "left out" not in it)
    assert words in warning
    assert answer.status == "optimal"


def test_a_label_that_is_declared_or_in_another_instance_is_no_slip():
    rules, sparse = "1 Entity(x, Peop)", labelled("O")
    assert Rules.parse(TYPED + "type = {Peop, O}\n" + rules).best(sparse).warnings == []
    answers = Rules.parse(TYPED + rules).best([sparse, labelled("Peop")])
    assert [answer.warnings for answer in answers] == [[], []]


def test_labels_without_a_key_are_checked_too_and_a_named_root_needs_no_number():
    rules = Rules.parse("Is(token, role)\n1 Is(i, Head) => Is(i + 1, Head) v Is(Root, Head)")
    answer = rules.best({"Is": [(1, "Head", 1), (2, "Head ", 1), ("Root", "Head", 0)]})
    assert answer.warnings == [
        '"Head " and "Head" are two labels of role; only case or spaces differ'
    ]


def test_a_closed_type_refuses_other_constants():
    rules = Rules.parse(TYPED + "*type = {Peop, O}")
    assert rules.best(labelled("O")).warnings == []
    stream = [Instance(labelled("O"), id="good"), Instance(labelled("Peopl"), id="bad")]
    with pytest.raises(InputError, match="'bad': unknown type 'Peopl'; did you mean 'Peop'"):
        list(rules.best(stream))
    with pytest.raises(InputError, match="the type is closed"):
        rules.with_facts({"Allows": [("Loc",)]})


def test_a_key_of_two_columns_says_nothing_of_pairs_never_proposed():
    rules = Rules.parse("Relation(span, span, relation!)")
    assert rules.best({"Relation": [("a", "b", "R", 1), ("a", "b", "N", 0)]}).warnings == []


def test_a_weight_table_without_a_star_is_closed():
    rules = Rules.parse("Hint(mail, float_) Junk(mail)\nw: Hint(m, w) => Junk(m)")
    answer = rules.best({"Junk": [("a", -1), ("b", -1)]}, {"Hint": [("a", 2.5), ("b", 0.3)]})
    assert answer.true == {"Junk": [("a",)]}
    assert "declare it as *Hint" in answer.warnings[0]


def test_evidence_is_checked_against_the_rules():
    program = Rules.parse("*Is(x, kind) P(x)\nIs(A, Cat).\n1 Is(x, Dgo) => P(x)").program
    network = ground_evidence(program, parse_evidence("Is(B, Dog) !Is(A, Cat)", program))
    misspelt, denied = network.warnings[0]
    assert '"Dgo" is neither declared nor in the data' in misspelt
    assert denied == "the evidence denies the fact Is(A, Cat); left out"


def test_a_command_says_each_kind_once_with_its_count(cli, tmp_path):
    rules, instances = tmp_path / "rules.mln", tmp_path / "in.jsonl"
    rules.write_text("*Seen(span) Entity(span, type!)\nSeen(x) => Entity(x, O).")
    facts = [{"Seen": [[f"s{n} (x)"] for n in range(size, 2 * size)]} for size in range(4)]
    lines = ({"id": n, "scores": labelled("O"), "facts": it} for n, it in enumerate(facts))
    instances.write_text("\n".join(map(json.dumps, lines)))
    for arguments in (["decode"], ["explain"], ["export", "--to", "lp", "--out", tmp_path]):
        run = cli(*arguments, rules, instances)
        said = [line for line in (run.out + run.err).splitlines() if line.startswith("warning")]
        assert [line.endswith("left out (in 3 instances)") for line in said] == [True, True]
