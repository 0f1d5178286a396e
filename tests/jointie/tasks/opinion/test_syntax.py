"""Dependency trees, and the senses and roles of constraints 6 and 7."""

import contextlib
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jointie.mln.errors import InputError
from jointie.mln.language.parser import load_program
from jointie.mln.language.printer import formula_text
from jointie.mln.learning import learn
from jointie.tasks.opinion import TASK
from jointie.tasks.opinion.scorers import Crf, conll, roles, syntax
from jointie.tasks.opinion.scorers.conll import Frame
from jointie.tasks.opinion.scorers.syntax import Tree
from tests.jointie.tasks.opinion.helpers import sentence

WORDS = ["Ann", "hated", "the", "pool", "."]
ARCS = [("PROPN", "nsubj", 1), ("VERB", "ROOT", 1), ("DET", "det", 3), ("NOUN", "dobj", 1)]


def tree_of(words):
    """For sentences that are built like WORDS."""
    arcs = zip(words, [*ARCS, ("PUNCT", "punct", 1)], strict=True)
    return Tree([(word.lower(), kind, kind, label, "", head) for word, (kind, label, head) in arcs])


def conllu(words=WORDS):
    labels = ["_\tARG0", f"{words[1]}.02\tV", "_\t_", "_\tARG1", "_\tARGM-TMP"]
    rows = [f"{n + 1}\t{word}" + "\t_" * 8 + f"\t{labels[n]}" for n, word in enumerate(words)]
    return "\n".join(["# text", *rows[:2], "2.1\tempty" + "\t_" * 8, *rows[2:], "", ""])


def conll_2009():
    labels = ["_ _ A0", "Y hated.02 _", "_ _ _", "_ _ A1", "_ _ AM-TMP"]
    return "\n".join(
        f"{n + 1} {word}" + " _" * 10 + f" {labels[n]}" for n, word in enumerate(WORDS)
    )


def test_paths_heads_and_subtrees():
    tree = tree_of(WORDS)
    assert (tree.path(0, 2), tree.head_of(2, 5)) == ("<nsubj>dobj>det", 3)
    assert (tree.subtrees[1], tree.subtrees[3]) == ((0, 4), (2, 4))
    assert dict(tree.nearby(0)) == {word: tree.path(0, word) for word in range(1, 5)}


@pytest.mark.parametrize(
    "text", [conllu(), conll_2009(), "\ufeff" + conllu().replace("\n", " \r\n")]
)
def test_both_formats_give_the_same_frames(tmp_path, text):
    (tmp_path / "roles").write_bytes(text.encode())
    assert conll.read(tmp_path / "roles") == [
        (WORDS, [Frame(1, "hated.02", [(0, "A0"), (3, "A1")])])
    ]


def test_a_missing_column_names_its_line(tmp_path):
    (tmp_path / "roles").write_text(conllu().replace("_\tARG1", "_"))
    with pytest.raises(InputError, match="roles:6: expected a role column"):
        conll.read(tmp_path / "roles")


@pytest.mark.parametrize("text", ["", "1\tHello" + "\t_" * 8])
def test_a_file_without_predicates_is_refused(tmp_path, text):
    (tmp_path / "roles").write_text(text)
    with pytest.raises(InputError, match="expected predicates"):
        conll.read(tmp_path / "roles")


@given(st.integers(0, 200), st.integers(0, 9), st.text("\t\n #1_Y", max_size=4))
def test_any_damage_gives_a_result_or_our_error(tmp_path, at, cut, text):
    (tmp_path / "roles").write_text(conllu()[:at] + text + conllu()[at + cut :])
    with contextlib.suppress(InputError):
        for words, frames in conll.read(tmp_path / "roles"):
            assert all(frame.word < len(words) for frame in frames)


def test_given_roles_fit_other_tokens(tmp_path):
    (tmp_path / "roles").write_text(conllu(["Mary-Ann", "hated", "the", "pool", "."]))
    given = roles.GivenRoles.read(tmp_path / "roles")
    assert given.frames(["Mary", "-", "Ann", "hated", "the", "pool."], None) == [
        Frame(3, "hated.02", [(0, "A0"), (5, "A1")])
    ]
    with pytest.raises(InputError, match="lacks the sentence: Bob left"):
        given.frames(["Bob", "left"], None)


def test_senses_and_roles_reach_the_rules_and_get_their_own_weights(tmp_path, monkeypatch):
    monkeypatch.setattr(syntax, "parse", lambda _, found: [tree_of(s.words) for s in found])
    monkeypatch.setattr(syntax, "require_parser", str)
    documents = []
    for n in range(24):
        verb = ("hated", "saw")[n % 2]
        labels = [(verb, f"Ann{n}", f"the pool{n}", "Negative")] * (verb == "hated")
        documents.append(sentence(f"Ann{n} {verb} the pool{n} .", *labels, name=f"s{n}"))
    (tmp_path / "up").write_text("".join(conllu(document.words) for document in documents))
    settings = Crf.Settings(syntax="a parser", role_training=tmp_path / "up", folds=2, c2=3)
    Crf.train(settings, documents, [], 0).save(tmp_path)

    (tmp_path / "up").unlink()  # the saved model needs none of its training files
    scores = Crf.load(tmp_path).score(documents)
    assert ["W1_2", "hated.02"] in scores[0]["senses"] and ["W2_4", "A1"] in scores[0]["roles"]
    system = TASK.systems["mln-srl"]
    defaults = {name: tried[0] for name, tried in system.grid.items()}
    instances = [
        replace(system.instance(its, defaults), gold=TASK.gold(document, its))
        for document, its in zip(documents, scores, strict=True)
    ]
    learned = learn(load_program(system.rules), instances, iterations=20, scales=False).program
    weights = {formula_text(rule.formula): rule.weight for rule in learned.rules}
    assert weights['Sense(i, "hated.02") => Span(i, O)'] > 0
    assert weights['Sense(i, "saw.02") => Span(i, O)'] < 0
    assert weights['Sense(i, "hated.02"), Role(j, A1) => Is_about(i, j)'] > 0


def test_a_missing_model_names_the_command_that_installs_it():
    pytest.importorskip("spacy")
    with pytest.raises(InputError, match="python -m spacy download xx_absent_sm"):
        syntax.parse("xx_absent_sm", [])


def test_spacy_parses_our_tokens_as_one_sentence():
    pytest.importorskip("en_core_web_sm")
    [tree] = syntax.parse("en_core_web_sm", [sentence("Ann hated the pool . Bob left .")])
    assert sum(head == word for word, head in enumerate(tree.heads)) == 1
    assert tree.path(1, 3) == ">dobj"


def test_a_model_without_a_parser_is_refused(tmp_path):
    spacy = pytest.importorskip("spacy")
    pipeline = spacy.blank("en")
    pipeline.add_pipe("sentencizer")
    pipeline.to_disk(tmp_path / "plain")
    train = [sentence("very good", ("good", "", "", None), name=name) for name in "ab"]
    with pytest.raises(InputError, match="has no parser"):
        Crf.train(Crf.Settings(syntax=str(tmp_path / "plain")), train, [], 0)

    pipeline.add_pipe("parser", name="arcs").add_label("nsubj")
    pipeline.initialize()
    pipeline.to_disk(tmp_path / "parsing")
    syntax.require_parser(str(tmp_path / "parsing"))
    [tree] = syntax.parse(str(tmp_path / "parsing"), [sentence("Ann left .")])
    assert tree.labels.count("ROOT") == 1
