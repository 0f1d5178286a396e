"""Valid programs that would give a wrong answer: errors where that is sure, else warnings."""

import json

import pytest

from jointie import InputError, Instance, Rules
from jointie.mln.formats.tuffy.evidence import evidence_in
from jointie.mln.grounding import ground
from jointie.mln.language.parser import parse_program

pytestmark = pytest.mark.filterwarnings("ignore::jointie.mln.notes.JointieWarning")

TYPED = "*Allows(type)\nEntity(span, type!)\n"


def labelled(*labels, spans="ab"):
    return {"Entity": [(span, label, 1) for span in spans for label in labels]}


@pytest.mark.parametrize(
    ("text", "labels", "words"),
    [
        ("!Entity(x, Persn).", ["Person", "O"], 'did you mean "Person"?'),
        ("1 Entity(x, Frim)", ["Firm", "O"], 'did you mean "Firm"?'),
        ("1 Entity(x, Person)", ["person", "O"], 'did you mean "person"?'),
        ("Entity(x, t) => t != Persn.", ["Person", "O"], 'did you mean "Person"?'),
        ("Allows(Persn).", ["Person", "O"], 'did you mean "Person"?'),
        ("type = {Peop, O}\n1 Entity(x, Human)", ["O"], '(known: "O", "Peop")'),
        ("*type = {Peop, O}\n1 Entity(x, t) => t = Pep", ["O"], "the type is closed"),
        ("type = {Peop, O}", ["O", "peop"], 'did you mean "Peop"?'),
        ("Allows(O). 1 Entity(x, Peop)", ["Peop ", "Peop"], '"Peop " and "Peop" are two labels'),
        ("Allows(O). !Entity(x, person).", ["person", "O"], 'for the constant, write "person"'),
        ("type = {Person, O}\n!Entity(x, person).", ["O"], 'for the constant, write "Person"'),
        ("Entity(x, O) :- Entity(x, Peop).", ["Peop", "O"], "':-' reads only facts"),
        ("Allows(t) := Entity(x, t).", ["O"], "Allows is closed, so ':=' has no effect"),
        ("Entity(x, O) := Allows(O), !Entity(x, N).", ["O"], "derived from its own negation"),
        ("*Is(span, sort) sort = {Name, Date} Is(x, name) => Entity(x, O).", ["O"], 'write "Name"'),
        ("Entity(i, O) => [i + 1 % 2 = 0].", ["O"], "whether '%' or '+' comes first"),
        ("Entity(i, O) => [i % 2 * 3 = 0].", ["O"], "whether '%' or '*' comes first"),
        ("Entity(i, O) => [(i) & 1 + (2) = 0].", ["O"], "whether '+' or '&' comes first"),
        ("1 Entity(i, O) v Entity(i-1, O)", ["O"], "write i - 1"),
        ("1 EXIST i-1 Entity(i, O) v Entity(i-1, O)", ["O"], "write i - 1"),
    ],
)
def test_a_slip_is_an_error_that_names_it(text, labels, words):
    with pytest.raises(InputError) as caught:
        Rules.parse(TYPED + text).best(labelled(*labels))
    assert words in str(caught.value)


def test_a_full_table_shows_that_a_label_is_not_the_models():
    rules = Rules.parse(TYPED + "!Entity(x, Person).")
    with pytest.raises(InputError, match='"Person" is neither declared nor in the data'):
        rules.best(labelled("Peop", "Org", "O", spans=range(20)))


def test_offsets_need_numbers_and_a_lone_atom_needs_its_constant_quoted():
    with pytest.raises(InputError, match="no plain whole number"):
        Rules.parse("P(t) P(i) => P(i - 1).").best({"P": {"t1": 1, "t2": 2}})
    with pytest.raises(InputError, match='write "tennis"'):
        Rules.parse("P(t) P(tennis) => P(sport).").best({"P": {"tennis": 2, "sport": -1}})


@pytest.mark.parametrize(
    ("text", "labels", "words"),
    [
        ("!Entity(x, Person).", ["Peop", "O"], ':3: the type "Person" is neither declared nor in'),
        ("!Entity(x, I-PER).", ["B-PER", "O"], '"I-PER" is neither declared nor in'),
        ("!Entity(x, Cause-I).", ["Cause-B", "O"], '"Cause-I" is neither declared nor in'),
        ("!Entity(x, ARGM10).", ["ARGM11", "O"], '"ARGM10" is neither declared nor in'),
        ("!Entity(x, NNPS).", ["NNP", "O"], '"NNPS" is neither declared nor in'),
        ("1 Entity(x, Cause) 2 Entity(x, Caused)", ["Cause", "O"], '"Caused" is neither'),
        ("Allows(Peop).", ["Peop", "Or g", "Org"], "only in case or spaces"),
        ("type = {Peop, O}", ["O", "Loc", "Misc"], '"Loc" (and 1 more like it), which the type'),
        ("1 Entity(x, t) => Entity(t, x)", ["O"], "the types type and span; it ranges over both"),
        ("1 Entity(i, O) v Entity(i - 1, O)", ["O"], '"a" (and 1 more like it), which is no plain'),
    ],
)
def test_what_sparse_data_could_explain_gets_one_warning(text, labels, words):
    answer = Rules.parse(TYPED + text).best(labelled(*labels))
    [warning] = answer.warnings
    assert words in warning
    assert answer.status == "optimal"


def test_a_label_that_is_declared_or_in_another_instance_is_no_slip():
    rules, sparse = "1 Entity(x, Place)", labelled("O", "Places")
    declared = Rules.parse(TYPED + "type = {Place, Places, O}\n" + rules)
    assert declared.best(sparse).warnings == []
    rules = Rules.parse(TYPED + rules)
    assert [answer.warnings for answer in rules.best([sparse, labelled("Place")])] == [[], []]
    assert rules.best(sparse).warnings == []


def test_labels_that_are_alike_are_not_refused_where_the_data_is_sparse():
    roles = Rules.parse(TYPED + "Entity(x, Employer) => EXIST y Entity(y, Employee).")
    assert roles.best(labelled("Employer", "O")).status == "optimal"
    parents = [(it, "Europe") for it in ("Iceland", "Ireland", "Italy", "Malta", "Spain")]
    topics = Rules.parse("""
        Topic(text, topic)  *Parent(topic, topic)
        Topic(d, c), Parent(c, p) => Topic(d, p).
    """).with_facts({"Parent": parents})
    answer = topics.best({"Topic": {1: {"Ireland": 2, "Europe": -1}}})
    assert (answer.score, answer.warnings) == (1, [])


@pytest.mark.parametrize(
    "test",
    ["(i + 1) % 2 = 0", "i % 2 + 1 = 2", "i * 3 % 2 = 1", "((i) & 1) + 2 = 3", "i / 1 + 0 = i"],
)
def test_arithmetic_that_reads_as_in_python_needs_no_more_parentheses(test):
    assert Rules.parse(f"P(n) P(i) => [{test}].").best({"P": {1: 2}})["P"] == [(1,)]


def test_words_and_one_letter_variables_are_not_labels():
    rules = Rules.parse("""
        *Word(token, word)  Tag(token, tag!)  Lemma(token, word!)
        1 Word(i, Horse) => Tag(i, N)    1 Lemma(i, Horse) => Tag(i, N)
        1 Tag(i, n) v Tag(i, b)          COUNT(tail: Lemma(head, tail)) <= 1.
    """)
    scores = {"Tag": {0: {"N": 1, "b": 0}}, "Lemma": {0: {"Horses": 2, "horse": 1}}}
    assert rules.best(scores, {"Word": [(0, "Horses"), (0, "tail")]}).status == "optimal"


def test_a_closed_type_refuses_other_constants():
    rules = Rules.parse(TYPED + "*type = {Peop, O}")
    assert rules.best(labelled("O")).warnings == []
    stream = [Instance(labelled("O"), id="good"), Instance(labelled("Peopl"), id="bad")]
    with pytest.raises(InputError, match="'bad': unknown type 'Peopl'; did you mean 'Peop'"):
        list(rules.best(stream))
    with pytest.raises(InputError, match="the type is closed"):
        rules.with_facts({"Allows": [("Loc",)]})


def test_a_weight_table_without_a_star_is_closed():
    rules = Rules.parse("Hint(mail, float_) Junk(mail)\nw: Hint(m, w) => Junk(m)")
    answer = rules.best({"Junk": [("a", -1), ("b", -1)]}, {"Hint": [("a", 2.5), ("b", 0.3)]})
    assert answer.true == {"Junk": [("a",)]}
    assert "declare it as *Hint" in answer.warnings[0]


def test_tuffys_command_only_warns():
    text = "*Is(x, kind) P(x) Is(A, Cat). 1 Is(x, Dgo) => P(x) v P(x-1)  Is(x, Cat) :- P(x)."
    program = parse_program(text, as_tuffy=True)
    network = ground(program, evidence_in([("Is(B, Dog) !Is(A, Cat)", "my.db")], program))
    offset, derived, misspelt, denied = network.warnings[0]
    assert "write x - 1" in offset
    assert "':-' reads only facts" in derived
    assert '"Dgo" is neither declared nor in the data' in misspelt
    assert denied == "the evidence denies the fact Is(A, Cat); left out"


def test_a_command_says_each_kind_once_with_its_count(cli, tmp_path):
    rules, instances = tmp_path / "rules.mln", tmp_path / "in.jsonl"
    rules.write_text("Entity(span, type!) type = {O, N}")
    lines = ({"id": n, "scores": labelled("O", f"Other{n}")} for n in range(3))
    instances.write_text("\n".join(map(json.dumps, lines)))
    for arguments in (["decode"], ["explain"], ["export", "--to", "lp", "--out", tmp_path / "lp"]):
        run = cli(*arguments, rules, instances)
        said = [line for line in (run.out + run.err).splitlines() if line.startswith("warning")]
        assert [line.endswith("(and 2 more like it)") for line in said] == [True]
