"""Instances from files, tables and Python, and what their numbers are."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jointie import Batch, InputError, Instance, Rules, read_instances

LINKS = "Link(node, node)"
TYPED = """
    Entity(span, type?)  Relation(span, span, relation)  *Overlap(span, span)
    Overlap(a, b) => !Entity(a, s) v !Entity(b, t).
"""
libraries = pytest.mark.parametrize("table", [pd.DataFrame, pl.DataFrame])


def sigmoids(count):
    """Small instances, in each of which one link is likely."""
    random = np.random.default_rng(0)
    return [
        {"id": n, "scores": {"Link": [[0, 1, random.uniform(0.01, 0.3)], [1, 2, 0.9]]}}
        for n in range(count)
    ]


@pytest.fixture
def saved(tmp_path):
    def save(records, rules=LINKS):
        (tmp_path / "rules.mln").write_text(rules)
        (tmp_path / "in.jsonl").write_text("".join(json.dumps(it) + "\n" for it in records))
        return tmp_path / "rules.mln", tmp_path / "in.jsonl"

    return save


def true_links(run):
    return [json.loads(line)["true"]["Link"] for line in run.out.splitlines()]


@pytest.mark.parametrize("command", ["decode", "explain", "learn", "export"])
def test_commands_refuse_probabilities_until_they_are_told(command, saved, cli, tmp_path):
    files = saved([it | {"gold": {"Link": [[1, 2]]}} for it in sigmoids(30)])
    more = ["--to", "lp", "--out", tmp_path / "lp"] if command == "export" else []
    run = cli(command, *files, *more)
    assert (run.code, run.out) == (2, "")
    assert "in.jsonl:1: all 60 scores of Link lie between 0 and 1; say with --kind" in run.err
    assert cli(command, *files, *more, "--kind", "probabilities").code == 0


def test_a_flag_or_a_line_says_what_the_scores_are(saved, cli):
    likely, both = [[1, 2]], [[0, 1], [1, 2]]
    files = saved(sigmoids(30))
    assert true_links(cli("decode", *files, "--kind", "probabilities")) == [likely] * 30
    assert true_links(cli("decode", *files, "--kind", "weights")) == [both] * 30
    files = saved([it | {"kind": "probabilities"} for it in sigmoids(30)])
    assert true_links(cli("decode", *files)) == [likely] * 30
    assert true_links(cli("decode", *files, "--kind", "weights")) == [likely] * 30
    files = saved([{"id": 1, "kind": "probs"}])
    assert "in.jsonl:1: unknown kind of score 'probs'" in cli("decode", *files).err


def test_small_instances_of_logits_are_never_taken_for_probabilities(saved, cli):
    weak = {"id": "weak", "scores": {"Link": [[0, n, n / 50] for n in range(40)]}}
    assert cli("decode", *saved([weak, {"id": 1, "scores": {"Link": [[0, 1, -2]]}}])).code == 0
    assert cli("decode", *saved(sigmoids(3))).code == 0
    marks = {"id": 1, "scores": {"Link": [[0, n, 0.5] for n in range(40)]}}
    assert cli("decode", *saved([marks])).code == 0


def test_a_softmax_is_known_by_its_sums(saved, cli):
    def run(other):
        rows = [[n, *it] for n in range(4) for it in (("A", 0.7), ("B", other))]
        return cli("decode", *saved([{"id": 1, "scores": {"Tag": rows}}], "Tag(token, tag!)"))

    assert (run(0.3).code, run(0.2).code) == (2, 0)


@pytest.mark.parametrize("indent", [None, 2])
def test_one_json_list_reads_like_lines(indent, saved):
    _, path = saved(records := sigmoids(3))
    lines = list(read_instances(path))
    path.write_text("\n" + json.dumps(records, indent=indent))
    assert list(read_instances(path)) == lines
    path.write_text(json.dumps(records[0], indent=indent))
    assert list(read_instances(path)) == lines[:1]
    path.write_text(json.dumps(records, indent=indent)[:-1])
    with pytest.raises(InputError, match="not valid JSON"):
        list(read_instances(path))


def test_an_error_in_a_list_has_its_place(tmp_path):
    path = tmp_path / "in.json"
    path.write_text('\n[{"id": 1},\n\n  {"id": 2}, {"id": 1}\n]')
    with pytest.raises(InputError, match=r"in.json:4:14: the id '1' was already used on line 2"):
        list(read_instances(path))


def test_text_and_data_reach_the_answer(saved, cli):
    carried = {"text": "Ada joined Dell.", "data": {"page": [1, None]}}
    run = cli("decode", *saved([sigmoids(1)[0] | carried]), "--marginals", "--k-best", 2)
    assert json.loads(run.out).items() >= carried.items()
    run = cli("decode", *saved([{"id": 1, "data": [float("nan")]}]))
    assert (run.code, "in.jsonl:1: 'data' holds NaN" in run.err) == (2, True)
    half = {"id": 1, "text": "\ud83d", "scores": {"Link": [["\ud83d", 1, 2]]}}
    assert true_links(cli("decode", *saved([half]))) == [[["\ud83d", 1]]]
    answer = Rules.parse(LINKS).best(Instance({"Link": []}, **carried))
    assert (answer.text, answer.data) == tuple(carried.values())


@libraries
def test_tables_go_by_their_columns_names_or_order(table):
    rules = Rules.parse(TYPED)
    columns = {"span": ["Ada", "Dell", "Dell Hall"], "type": ["Person", "Firm", "Place"]}
    scores = [2.0, 1.5, 0.5]
    overlap = table({"left": ["Dell"], "right": ["Dell Hall"]})
    for entities in (
        {"score": scores, "note": ["", "", ""], **dict(reversed(columns.items()))},
        {"score": scores, "text": columns["span"], "label": columns["type"]},
        {**columns, "logit": scores},
    ):
        answer = rules.best({"Entity": table(entities)}, {"Overlap": overlap})
        assert answer["Entity"] == [("Ada", "Person"), ("Dell", "Firm")]


@libraries
@pytest.mark.parametrize(
    ("columns", "words"),
    [
        ({"span": ["Ada"], "score": [1.0]}, "expected the columns span, type, score"),
        ({"type": ["Firm"], "text": ["Dell"], "score": [1.0]}, "by name or in this order"),
        ({"span": ["Ada"], "Person": [0.5], "Firm": [1.5]}, "'Person' holds fractions"),
        ({"span": [None], "type": ["Firm"], "score": [1.0]}, "in Entity row"),
    ],
)
def test_a_table_that_could_be_misread_is_refused(table, columns, words):
    with pytest.raises(InputError, match=words):
        Rules.parse(TYPED).best({"Entity": table(columns)})


def test_a_pandas_index_names_the_atoms():
    rules = Rules.parse(TYPED)
    rows = pd.DataFrame({"span": [7, 3], "type": ["Firm", "Firm"], "score": [-1.0, 2.0]})
    indexed = rows.set_index(["span", "type"])
    for scores in (indexed, indexed["score"]):
        assert rules.best({"Entity": scores})["Entity"] == [(3, "Firm")]
    for series in (pd.Series, pl.Series):
        assert Rules.parse("P(x)").best({"P": series([-1.0, 2.0])})["P"] == [(1,)]


@libraries
def test_tables_of_many_documents_are_split(table):
    entities = {"doc": [1, 2, 2], "span": ["a", "a", "b"], "type": ["T"] * 3, "score": [1, 2, 3]}
    facts = {"Overlap": table({"doc": [2], "span": ["a"], "span_2": ["b"]})}
    gold = {"Entity": table({"doc": [1], "span": ["a"], "type": ["T"]})}
    instances = Instance({"Entity": table(entities)}, facts, gold).split("doc")
    rules = Rules.parse(TYPED)
    answers = {it.id: it["Entity"] for it in rules.best(instances)}
    assert answers == {1: [("a", "T")], 2: [("b", "T")]}
    assert rules.audit(instances).labelled == 2
    with pytest.raises(InputError, match="a table with the column 'id' for Entity"):
        Instance({"Entity": table(entities)}).split("id")
    with pytest.raises(InputError, match="expected text or a whole number in 'doc'"):
        Instance({"Entity": table(entities | {"doc": [1, None, 2]})}).split("doc")


@pytest.mark.parametrize("convert", ["to_pandas", "to_polars"])
def test_an_answer_is_a_table_that_reads_back_and_a_graph(convert):
    rules = Rules.parse(TYPED)
    scores = {"Entity": {1: {"Person": 2}, 2: {"Firm": 2}}, "Relation": {(1, 2, "Works_for"): 2}}
    answer = rules.best(scores)
    table = getattr(answer, convert)()
    assert list(table.columns) == ["id", "predicate", "span", "type", "span_2", "relation"]
    assert rules.best({}, {"Entity": table, "Relation": table}).true == answer.true
    assert list(getattr(rules.best({}), convert)().columns) == list(table.columns)
    graph = answer.to_networkx()
    assert dict(graph.nodes(data="Entity")) == {1: "Person", 2: "Firm"}
    assert list(graph.edges(data="relation")) == [(1, 2, "Works_for")]


@settings(max_examples=30)
@given(st.integers(0, 2**32), st.sampled_from(["logits", "probabilities"]), st.sampled_from("!?"))
def test_arrays_give_the_answers_of_their_rows(seed, kind, mark):
    random, tags = np.random.default_rng(seed), ("O", "B", "I")
    rules = Rules.parse(f"""
        tag = {{O, B, I}}  Tag(token, tag{mark})  Next(token, token)
        Tag(i, I) => Tag(i - 1, B).  Next(i, i + 1) := Tag(i, B).  1 Tag(i, B) => Next(i, i + 1)
    """)
    arrays = [random.uniform(0, 0.3, (random.integers(4), 3)) for _ in range(3)]
    for array in arrays:
        array[:, 1:][random.random((len(array), 2)) < 0.3] = -np.inf
    rows = [
        [(at, tags[tag], score) for (at, tag), score in np.ndenumerate(array) if score > -np.inf]
        for array in arrays
    ]

    def answers(tables):
        found = rules.best(({"Tag": table} for table in tables), kind=kind)
        return [(answer.true, round(answer.score, 9)) for answer in found]

    assert answers(arrays) == answers(rows) == answers([arrays[0], *rows[1:]])


def test_the_probabilities_of_an_optional_key_cannot_add_up_to_more_than_one():
    rules, shares = Rules.parse("Type(span, type?)"), np.array([[0.7, 0.6]])
    rows = [(0, "A", 0.7), (0, "B", 0.6)]
    for scores in ({"Type": rows}, {"Type": shares}, Batch({"Type": shares[None]})):
        with pytest.raises(InputError, match=r"add up to 1\.3"):
            rules.best(scores, kind="probabilities")
    rounded = {"Type": np.array([[0.34, 0.34, 0.33]])}
    assert rules.best(rounded, kind="probabilities").status == "optimal"


def test_the_probabilities_of_a_childs_parents_come_back_where_no_cycle_is_possible():
    rules, masked = Rules.parse("Head(word, word) #tree Head"), -np.inf
    rows = [(1, 0, 1.0), (2, 0, 0.3), (2, 1, 0.7)]
    shares = np.array([[masked] * 3, [1.0, masked, masked], [0.3, 0.7, masked]])
    for scores in (rows, shares):
        found = rules.marginals({"Head": scores}, kind="probabilities")
        assert found["Head", 2, 1] == pytest.approx(0.7)
    found = rules.marginals(Batch({"Head": shares[None]}), kind="probabilities")
    assert found["Head"][0, 2, 1] == pytest.approx(0.7)


def test_tiny_weights_pass_but_not_the_low_probabilities_of_a_document_without_finds():
    rules = Rules.parse("Pick(item)")
    assert len(rules.best({"Pick": np.linspace(0.5e-7, 1.5e-7, 30)})["Pick"]) == 30
    with pytest.raises(InputError, match="between 0 and 1"):
        rules.best({"Pick": np.logspace(-9, -5, 30)})
