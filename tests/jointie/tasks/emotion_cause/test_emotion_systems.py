import json
from dataclasses import replace
from itertools import combinations, product
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jointie.mln.grounding import ground
from jointie.mln.language.parser import load_program
from jointie.runner import manifest, scoring
from jointie.task import Counts
from jointie.tasks.emotion_cause import TASK
from jointie.tasks.emotion_cause.document import Clause, Document
from jointie.tasks.emotion_cause.systems import atoms_of
from tests.jointie.tasks.emotion_cause import stories
from tests.mln.asking import best

SCORES = {
    "emotion": [-1, 2, 1],
    "cause": [3, -2, -1],
    "keyword": [0, 0.9, 0.2],
    "pairs": [[2, 2, -3], [1, 1, 1], [2, 1, 2], [3, 1, -0.5], [3, 2, -4]],
}


def decided(name, scores=SCORES, **given):
    system = TASK.systems[name]
    defaults = {key: values[0] for key, values in system.grid.items()}
    return system.decide(scores, {**defaults, **given})["Pair"]


def document(*pairs):
    return Document("d", (Clause("a"), Clause("bb"), Clause("c")), pairs)


def test_the_baselines():
    assert decided("pipeline") == [(2, 1), (3, 1)]
    assert decided("top-1") == [(2, 1)]
    assert decided("lexicon") == [(2, 1)]
    assert decided("lexicon", least_logit=-1e9) == [(2, 1), (3, 1)]
    assert decided("threshold") == [(1, 1), (2, 1)]
    assert decided("threshold", least_logit=5) == [(2, 1)]
    assert decided("threshold", least_logit=5, keep_best=False) == []


@pytest.mark.parametrize("name", ["top-1", "lexicon", "threshold"])
def test_a_document_without_candidates_has_no_pair(name):
    assert decided(name, {**SCORES, "pairs": []}) == []


@settings(max_examples=30)
@given(st.integers(1, 3), st.randoms(use_true_random=False))
def test_ilp_finds_the_best_consistent_answer(size, rng):
    candidates = list(product(range(1, size + 1), repeat=2))
    pairs = {pair: rng.randint(-9, 4) for pair in candidates}
    emotion, cause = ([rng.randint(-9, 9) for _ in range(size)] for _ in range(2))
    scores = {"emotion": emotion, "cause": cause, "pairs": [[*p, w] for p, w in pairs.items()]}

    def value(chosen):
        clauses = sum(emotion[e - 1] for e in {e for e, _ in chosen})
        clauses += sum(cause[c - 1] for c in {c for _, c in chosen})
        return sum(pairs[pair] + 1 for pair in chosen) + clauses / 2

    system = TASK.systems["ilp"]
    instance = system.instance(scores, {"bias": 1, "clause_weight": 0.5})
    (answer,) = best(ground(load_program(system.rules), [instance]))
    answers = (part for n in range(len(pairs)) for part in combinations(candidates, n + 1))
    assert answer.score == pytest.approx(max(map(value, answers)))
    found = {name: sorted(rows) for name, rows in answer.true.items()}
    assert found == atoms_of(found["Pair"])


@pytest.mark.parametrize(
    ("label", "breaks", "keeps"),
    [
        ("distance", [(4, 1)], [(3, 1)]),
        ("adjacent_causes", [(3, 1), (3, 2)], [(3, 1), (4, 2)]),
        ("scattered_causes", [(2, 1), (2, 3)], [(2, 1), (2, 2)]),
        ("own_cause_suffices", [(2, 2), (2, 1)], [(2, 3), (2, 1)]),
        ("shared_cause", [(2, 1), (3, 1)], [(2, 1), (3, 2)]),
        ("crossing_pairs", [(2, 2), (3, 1)], [(2, 1), (3, 2)]),
        ("one_pair", [(1, 1), (3, 3)], [(1, 1)]),
    ],
)
def test_each_learned_rule_says_what_its_label_does(label, breaks, keeps):
    system = TASK.systems["mln-learned"]
    program = load_program(system.rules)
    rules = [replace(r, weight=1.0) if r.label == label else r for r in program.rules]
    scores = dict.fromkeys(("emotion", "cause", "keyword"), (0,) * 4)
    scores["pairs"] = [[e, c, 0] for e, c in product(range(1, 5), repeat=2)]
    instance = system.instance(scores, {"bias": 0, "clause_weight": 1, "candidates": 16})
    network = ground(replace(program, rules=tuple(rules)), [instance])
    costs = [network.scores(network.assignment([atoms_of(pairs)]))[0] for pairs in (breaks, keeps)]
    assert costs == [-1, 0]


def test_emotions_and_causes_are_counted_once_from_the_pairs():
    assert TASK.count(document((2, 1), (2, 3)), document((2, 1), (3, 1), (1, 1))) == {
        "pair": Counts(1, 3, 1, 2),
        "emotion": Counts(1, 3, 1, 1),
        "cause": Counts(1, 1, 1, 2),
    }


def test_the_statistics_are_those_of_table_1():
    short = Document("e", (Clause("a"),), ((1, 1),))
    found = TASK.statistics([short, document((2, 1)), document((2, 1), (2, 3)), document()])
    assert list(found.values()) == [2, 1, 0, 2.5, 3]


def test_one_epoch_is_picked_on_test_for_the_whole_fold():
    histories = [[[2, 1], [1, 1]], [[1, 1], [2, 1]], [[1, 1], [2, 1]]]
    found = TASK.diagnose(
        [document((2, 1))] * 3, [{**SCORES, "best_by_epoch": h} for h in histories]
    )
    assert [entry["test_picked.pair"].correct for entry in found] == [0, 1, 1]


def test_markup_links_an_emotion_to_its_causes():
    true = atoms_of([(2, 1), (2, 2)])
    markup = TASK.confident(document(), SCORES, true, lambda name, at: len(name) / 10 * at[0] / 2)
    shown = [(markup.text[h.start : h.end], h.label, h.confidence) for h in markup.highlights]
    assert shown == [("a", "cause", 0.25), ("bb", "cause", 0.5), ("bb", "emotion", 0.7)]
    assert markup.links == [("caused_by", 2, 0), ("caused_by", 2, 1)]


def test_the_sample_is_what_its_templates_make():
    (split,) = TASK.splits(TASK.sample, {})
    assert [split.train, split.dev, split.test] == list(stories.corpus().values())


@pytest.mark.parametrize("name", [name for name in manifest.shipped() if "rankcp" in name])
def test_the_manifests_settings_are_valid(name):
    for experiment in manifest.load(manifest.find(name)).experiments.values():
        for title in experiment.variants:
            for point in experiment.points(title).values():
                scorer = point.scorer or "rankcp"
                given = {**experiment.scorers.get(scorer, {}), **point.settings}
                scoring.scorer_settings(TASK, scorer, given, Path())
        assert scoring.scorer_settings(TASK, "rankcp", experiment.scorers["rankcp"], Path()).epochs


def small_corpus(folder, change=lambda document: document):
    (split,) = TASK.splits(TASK.sample, {})
    folder.mkdir()
    parts = {
        "train": split.train[:40],
        "valid": split.dev[:20],
        "test": map(change, split.test[:20]),
    }
    for name, documents in parts.items():
        with (folder / f"{name}.txt").open("w") as file:
            TASK.write(list(documents), file)
    return folder


def train(cli, corpus, model, system):
    pytest.importorskip("pytorch_lightning")
    small = ["--set=width=16", "--set=epochs=3", "--set=batch=4", "--set=keyword_input=true"]
    done = cli("train", "emotion-cause", corpus, "--out", model, "--system", system, *small)
    assert done.code == 0, done.err


def test_a_test_documents_labels_change_no_prediction(cli, tmp_path, monkeypatch):
    """Through the whole path, with separate caches: splitting, training, learning and tuning."""

    def falsified(document):
        clauses = [
            replace(c, category="fear", keyword=c.text.split()[-1]) for c in document.clauses
        ]
        return Document(document.id, tuple(clauses), ((1, len(clauses)),))

    corpora = small_corpus(tmp_path / "true"), small_corpus(tmp_path / "false", falsified)
    for system in ("lexicon", "mln-learned", "mln-marginal"):
        outputs = []
        for corpus in corpora:
            monkeypatch.setenv("JOINTIE_CACHE", str(tmp_path / f"cache {corpus.name}"))
            train(cli, corpus, model := tmp_path / f"{corpus.name} {system}", system)
            outputs.append(cli("predict", model, corpus / "test.txt", "--corpus").out)
        assert outputs[0] == outputs[1]
        assert outputs[0].count("(") >= 5


def test_raw_text_and_the_heat_map(cli, tmp_path):
    corpus, model = small_corpus(tmp_path / "corpus"), tmp_path / "model"
    train(cli, corpus, model, "ilp")
    text = "The old dog died, and Ana was sad.\n\n雨停了"
    lines = [json.loads(line) for line in cli("predict", model, text).out.splitlines()]
    assert [line["text"] for line in lines] == ["The old dog died, and Ana was sad", "雨停了"]
    assert lines[1]["spans"] == []  # no rule demands a pair of text without emotion

    image, first = tmp_path / "heat.png", TASK.read(corpus / "test.txt")[0]
    done = cli("attention", model, corpus / "test.txt", "--id", first.id, "--out", image)
    assert done.out.startswith(f"1\t{first.texts[0]}\n")
    assert image.read_bytes().startswith(b"\x89PNG")
    assert cli("attention", model, corpus / "test.txt", "--id", "no", "--out", image).code == 2
