import itertools

import pytest

from jointie.evaluation.tally import Tally
from jointie.mln.engine import Engine
from jointie.mln.errors import InputError
from jointie.runner import tuning
from jointie.runner.untuned import UntunedSystem
from jointie.tuned import adjusted
from jointie.tuning.trials import search
from tests.jointie.runner import toy
from tests.jointie.runner.lab import find
from tests.mln.asking import best


def test_a_small_grid_is_searched_in_full_and_ties_go_to_the_default():
    grid = {"a": [0, 1], "b": [0, 1]}
    assert search(grid, lambda it: it["a"] * it["b"]) == {"a": 1, "b": 1}
    assert search(grid, lambda it: 0) == {"a": 0, "b": 0}


def test_a_large_grid_is_climbed_until_no_single_change_helps():
    grid = dict.fromkeys("abc", range(10))
    trials = set()

    def value(it):  # the best `a` depends on `b`, so one pass is not enough
        trials.add(tuple(it.values()))
        return -abs(it["a"] - it["b"]) - 2 * abs(it["b"] - 7) - abs(it["c"] - 3)

    found = search(grid, value)
    assert found == {"a": 7, "b": 7, "c": 3} and len(trials) < 100


def test_tuning_grounds_once_and_agrees_with_grounding_every_time(monkeypatch):
    gold = list(toy.questions())
    blank = [it.unlabelled() for it in gold]
    scores = toy.Noisy(seed=0, noise=1.0, shift=0.7).score(blank)
    grid = {"weight.one": [0, 0.5, 3], "scale.Pick": [1, 4]}
    untuned = UntunedSystem.of(toy.TASK, "mln").trying(grid)

    def slow(settings):
        fitted = tuning.TunedSystem(
            toy.TASK.systems["mln"], adjusted(untuned.program, settings), settings
        )
        answers = [it for network in fitted.networks(scores) for it in best(network)]
        labelled = map(toy.TASK.label, blank, scores, (it.true for it in answers))
        return Tally.of(list(map(toy.TASK.count, gold, labelled))).mean(["pick.f1"])

    points = [
        dict(zip(untuned.grid, it, strict=True)) for it in itertools.product(*untuned.grid.values())
    ]
    expected = max(points, key=slow)
    assert expected != untuned.defaults
    groundings, ground = [], Engine.ground
    with monkeypatch.context() as spying:
        spying.setattr(Engine, "ground", lambda *a, **k: groundings.append(1) or ground(*a, **k))
        fitted, record = tuning.fit(toy.TASK, untuned, gold, scores, ["pick.f1"], {})
    assert (fitted.settings, len(groundings)) == (expected, 1)
    assert record["dev"] == pytest.approx(slow(expected))


def test_a_threshold_is_tuned_and_then_decides_the_test_answers(lab):
    results = lab.run("""
        systems = ["eager", "tuned"]
        define.eager = { base = "ilp", remove = ["one"], settings = { "threshold.Pick" = 1e-9 } }
        define.tuned = { base = "eager", grid = { "threshold.Pick" = [1e-9, 0.6] } }
    """).results
    tuned = [it["settings"] for it in results["tuning"] if it["system"] == "tuned"]
    assert [it["threshold.Pick"] for it in tuned] == [0.6, 0.6]
    candidates = sum(len(it.values) for it in toy.questions())
    assert find(results, "eager")["value"] == pytest.approx(2 * 80 / (80 + candidates))


@pytest.mark.parametrize(("value", "expected"), [(35, "between 0 and 1"), ("0.3", "finite number")])
def test_a_threshold_must_be_a_probability(value, expected):
    with pytest.raises(InputError, match=expected):
        UntunedSystem.of(toy.TASK, "ilp").trying({"threshold.Pick": [value]})
