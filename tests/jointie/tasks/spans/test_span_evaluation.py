"""Scoring and comparing anyone's predictions."""

import json
import random

import pytest

import jointie
from jointie.tasks.spans import TASK

TEXT = "Ada Dell Oslo Bo"


def record(types, *links, id="d"):
    """``types`` has a label for each word, or a dash."""
    labelled = [(it, word) for it, word in zip(types.split(), TEXT.split(), strict=True)]
    kept = [number for number, (label, _) in enumerate(labelled) if label != "-"]
    return {
        "id": id,
        "text": TEXT,
        "spans": [{"text": labelled[n][1], "label": labelled[n][0]} for n in kept],
        "links": [{"label": it, "from": kept.index(a), "to": kept.index(b)} for a, b, it in links],
    }


GOLD = [record("P F L P", (0, 1, "Works"), (3, 1, "Works"), (1, 2, "In"))]
GUESS = [record("P F F -", (0, 1, "Works"), (1, 2, "In"))]


def test_scores_worked_by_hand():
    scores = jointie.score("spans", GOLD, GUESS)
    expected = {
        "entity.precision": 2 / 3,
        "entity.recall": 2 / 4,
        "entity[P].f1": 2 / 3,
        "entity.macro_f1": (2 / 3 + 2 / 3 + 0) / 3,
        "relation.boundaries.f1": 4 / 5,
        "relation.strict.f1": 2 / 5,
        "relation.strict.macro_f1": (2 / 3 + 0) / 2,
    }
    assert {name: scores[name] for name in expected} == pytest.approx(expected)
    assert jointie.score("spans", GOLD, GUESS, ignore=["In"])["relation.strict.precision"] == 1


def test_a_symmetric_relation_counts_once_in_either_direction():
    gold = [record("P - - P", (0, 3, "Met"), (3, 0, "Met"))]
    guess = [record("P - - P", (3, 0, "Met"))]
    assert jointie.score("spans", gold, guess)["relation.strict.recall"] == 0.5
    assert jointie.score("spans", gold, guess, symmetric=["Met"])["relation.strict.recall"] == 1


def lines(path, records):
    path.write_text("".join(f"{json.dumps(it)}\n" for it in records))
    return path


def test_python_and_the_commands_agree(cli, tmp_path):
    gold, guess = lines(tmp_path / "gold.jsonl", GOLD), tmp_path / "guess"
    TASK.save(TASK.read(lines(tmp_path / "guess.jsonl", GUESS)), guess, "brat")
    scores = jointie.score("spans", GOLD, GUESS)
    assert json.loads(cli("score", "spans", gold, guess, "--json").out) == scores
    assert jointie.score(TASK, TASK.read(gold), str(guess)) == scores
    compared = jointie.compare("spans", GOLD, GOLD, GUESS)
    assert json.loads(cli("compare", "spans", gold, gold, guess, "--json").out) == compared
    assert compared["relation.strict.f1"]["difference"] == pytest.approx(3 / 5)
    assert "relation.strict, macro" in cli("score", "spans", gold, guess).out
    assert "entity[F].f1" in cli("compare", "spans", gold, gold, guess).out


def test_documents_must_match():
    assert jointie.score("spans", GOLD, [GOLD[0] | {"id": "other"}])["entity.f1"] == 1
    with pytest.raises(jointie.InputError, match="predicted: document 'd' has another text"):
        jointie.score("spans", GOLD, [GOLD[0] | {"text": f"So {TEXT}"}])
    with pytest.raises(jointie.InputError, match=r"predicted: record 1: spans\.0\.label"):
        jointie.score("spans", GOLD, [{"text": TEXT, "spans": [{"text": "Ada"}]}])


def test_a_label_for_none_can_be_ignored(cli, tmp_path):
    gold = [{"id": "1", "gold": {"Type": [["a", "P"], ["b", "F"]]}}]
    scores = {"Type": [("a", "P", 1), ("b", "None", 1), ("c", "None", 1)]}
    answers = [jointie.Rules.parse("Type(span, type!)").best(scores)]
    assert jointie.score("instances", gold, answers)["all.precision"] == 1
    every = jointie.score("instances", gold, answers, ignore=[""])
    assert every["all.precision"] == pytest.approx(1 / 3)
    assert jointie.score("instances", gold, answers, ignore=["None"])["all.precision"] == 1
    files = lines(tmp_path / "g", gold), lines(tmp_path / "p", [answers[0].json() | {"id": "1"}])
    done = cli("score", "instances", *files, "--ignore", "None", "--json")
    assert json.loads(done.out)["all.precision"] == 1
    assert "did you mean 'None'?" in cli("score", "instances", *files, "--ignore", "none").err


def f1(*sides, **options):
    return jointie.score("spans", *sides, **options)["entity.f1"]


BOTH_SIDES = {
    "eval.txt": "Ada NNP B-P B-P\nmet VBD O B-P\nBo NNP B-P O\n",
    "named.tsv": "word\tpredicted\tgold\nAda\tB-P\tB-P\nmet\tB-P\tO\nBo\tO\tB-P\n",
    "tags.jsonl": '{"tokens": ["Ada", "met", "Bo"], "ner_tags": ["B-P", "O", "B-P"],'
    ' "predictions": ["B-P", "B-P", "O"]}',
    "own.jsonl": '{"text": "Ada met Bo", "entities": [[0, 3, "P"], [8, 10, "P"]],'
    ' "pred_entities": [[0, 3, "P"], [4, 7, "P"]]}',
    "dygie.jsonl": '{"sentences": [["Ada", "met", "Bo"]], "ner": [[[0, 0, "P"], [2, 2, "P"]]],'
    ' "predicted_ner": [[[0, 0, "P", 2.0, 0.9], [1, 1, "P", 2.0, 0.9]]]}',
    "studio.json": json.dumps(
        {"data": {"text": "Ada met Bo"}}
        | {
            key: [{"result": [{"type": "labels", "value": it | {"labels": ["P"]}} for it in spans]}]
            for key, spans in (
                ("annotations", [{"start": 0, "end": 3}, {"start": 8, "end": 10}]),
                ("predictions", [{"start": 0, "end": 3}, {"start": 4, "end": 7}]),
            )
        }
    ),
}


@pytest.mark.parametrize("name", BOTH_SIDES)
def test_a_file_with_both_sides_gives_each_to_its_role(name, tmp_path, cli):
    (path := tmp_path / name).write_text(BOTH_SIDES[name])
    assert f1(path) == f1(path, path) == 0.5
    assert json.loads(cli("score", "spans", path, "--json").out)["entity.f1"] == 0.5
    assert [it.start for it in TASK.read(path)[0].entities] == [0, 8]


def test_columns_that_may_be_layers_are_never_scored_against_themselves(tmp_path):
    (path := tmp_path / "wrong.txt").write_text("Ada B-P O\nmet O B-P\n")
    assert f1(path) == 0
    with pytest.raises(jointie.InputError, match="token gold predicted"):
        f1(path, path)
    with pytest.raises(jointie.InputError, match="both gold and predictions"):
        f1(lines(tmp_path / "gold.jsonl", GOLD))


def test_predictions_are_no_gold_and_gold_is_no_prediction():
    task = json.loads(BOTH_SIDES["studio.json"])
    with pytest.raises(jointie.InputError, match="no annotated documents"):
        f1([task | {"annotations": []}], [task])
    unpredicted = task | {"id": 2, "predictions": []}
    assert jointie.score("spans", *[[task, unpredicted]] * 2)["entity.recall"] == 1 / 4
    gold = {"sentences": [list("abc")], "ner": [[[0, 0, "P"]]], "relations": [[[0, 0, 1, 1, "R"]]]}
    output = gold | {"predicted_relations": [[[0, 0, 1, 1, "R"], [0, 0, 2, 2, "R"]]]}
    scores = jointie.score("spans", [gold], [output])
    assert (scores["relation.boundaries.precision"], scores["entity.f1"]) == (0.5, 0)


def test_what_is_not_in_the_text_counts_as_an_error_on_either_side():
    real, invented = ["Ada", "Works", "Dell"], ["Ada", "Works", "Sony"]
    one, two = ([{"text": TEXT, "triples": it}] for it in ([real], [real, invented]))
    assert jointie.score("spans", one, two)["relation.strict.precision"] == 0.5
    assert jointie.score("spans", two, one)["relation.strict.recall"] == 0.5
    assert jointie.score("spans", two, two)["relation.strict.f1"] == 0.5


def test_a_discontinuous_entity_is_not_matched_by_its_extent():
    gold = [{"text": TEXT, "spans": [{"pieces": [[0, 3], [9, 13]], "label": "P"}]}]
    assert f1(gold, [{"text": TEXT, "spans": [[0, 13, "P"]]}]) == 0 and f1(gold, gold) == 1


def test_a_relation_that_means_none_is_not_counted():
    gold = [record("P F L -", (0, 1, "Works"), (1, 2, "no_relation"))]
    guess = [record("P F L -", (1, 2, "no_relation"))]
    assert jointie.score("spans", gold, guess)["relation.strict.f1"] == 0
    assert jointie.score("spans", gold, guess, ignore=[""])["relation.strict.recall"] == 0.5


def test_empty_gold_must_be_said_to_be_annotated_or_not():
    texts = [{"text": f"Ada {n}", "label": [] if n else [[0, 3, "P"]]} for n in range(4)]
    guess = [it | {"label": [[0, 3, "P"]]} for it in texts]
    with pytest.raises(jointie.InputError, match="empty=skip"):
        f1(texts, guess)
    assert f1(texts, guess, empty="skip") == f1(texts, guess[:1], empty="skip") == 1
    assert f1(texts, guess, empty="keep") == pytest.approx(0.4)


def test_raw_text_is_scored_against_tokens():
    tokens = ["Ada", "'s", "in", "Idaho.", "Lisboners"]
    gold = [{"tokens": tokens, "ner_tags": ["B-P", "O", "O", "B-L", "B-L"]}]
    spans = [
        {"text": text, "label": it} for text, it in (("Ada", "P"), ("Idaho", "L"), ("Lisbon", "L"))
    ]
    assert f1(gold, [{"text": "Ada's in Idaho.\nLisboners", "spans": spans}]) == pytest.approx(
        2 / 3
    )


def tagged(sentences):
    return [{"id": n, "tokens": ["w"] * len(it), "ner_tags": it} for n, it in enumerate(sentences)]


def random_tags(chance, prefixes):
    tags = ["O", *(f"{prefix}-{label}" for prefix in prefixes for label in "XY")]
    return [chance.choices(tags, k=6) for _ in range(60)]


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize(("name", "prefixes"), [("IOB2", "BI"), ("IOE2", "IE"), ("IOBES", "BIES")])
def test_tags_are_scored_as_by_seqeval(name, prefixes, strict):
    metrics = pytest.importorskip("seqeval.metrics")
    scheme = getattr(pytest.importorskip("seqeval.scheme"), name)
    options = {"mode": "strict", "scheme": scheme} if strict else {}
    chance = random.Random(0)
    gold, guess = random_tags(chance, prefixes), random_tags(chance, prefixes)
    scores = jointie.score("spans", tagged(gold), tagged(guess), strict_tags=strict)
    assert 0 < scores["entity.f1"] < 1
    assert [scores[f"entity.{it}"] for it in ("precision", "recall", "macro_f1")] == pytest.approx(
        [
            metrics.precision_score(gold, guess, **options),
            metrics.recall_score(gold, guess, **options),
            metrics.f1_score(gold, guess, average="macro", **options),
        ]
    )


def test_overlaps_are_scored_as_by_nervaluate():
    """They agree where a span overlaps at most one other. Elsewhere its greedy matching may find
    fewer pairs."""
    nervaluate = pytest.importorskip("nervaluate")
    chance = random.Random(0)

    def one_entity():
        start, label = chance.randrange(5), chance.choice("XY")
        return [*["O"] * start, f"B-{label}", *[f"I-{label}"] * chance.randrange(3), *"OOOOOO"][:7]

    def both(gold, guess):
        evaluator = nervaluate.Evaluator(gold, guess, tags=["X", "Y"], loader="list")
        theirs = evaluator.evaluate()["overall"]
        ours = jointie.score("spans", tagged(gold), tagged(guess), overlap=True)
        assert ours["entity.f1"] == pytest.approx(theirs["strict"].f1)
        return ours["entity.overlap.f1"], theirs["ent_type"].f1

    ours, theirs = both(*([one_entity() for _ in range(100)] for _ in range(2)))
    assert 0 < ours == pytest.approx(theirs)
    ours, theirs = both(random_tags(chance, "BI"), random_tags(chance, "BI"))
    assert theirs <= ours < 1


def test_overlapping_spans_match_one_to_one():
    gold = [{"text": TEXT, "triples": [["Ada Dell", "In", "Oslo"]]}]
    guess = [{"text": TEXT, "triples": [["Ada", "In", "Oslo Bo"], ["Dell", "In", "Oslo"]]}]
    scores = jointie.score("spans", gold, guess, overlap=True)
    assert (scores["relation.overlap.precision"], scores["relation.overlap.recall"]) == (0.5, 1)


def test_an_option_that_a_task_lacks_is_refused(cli, tmp_path):
    done = cli("score", "opinion", tmp_path / "a", tmp_path / "b", "--strict-tags")
    assert done.code == 2 and "does not take --strict-tags" in done.err
