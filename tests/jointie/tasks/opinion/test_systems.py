import itertools
import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jointie.mln.errors import InputError
from jointie.mln.grounding import ground
from jointie.mln.language.parser import load_program
from jointie.tasks.opinion import TASK
from jointie.tasks.opinion.atoms import LINKS, range_of
from jointie.tasks.opinion.scorers.candidates import PAIRS, Candidate, as_scores, pairs
from jointie.tasks.opinion.sentences import KINDS
from jointie.tasks.opinion.systems import RULES
from tests.jointie.tasks.opinion.helpers import sentence, spelt
from tests.mln.asking import best


def scored(spans, link=lambda name, opinion, other: 0.9 * (name != "joins"), absent=0.1):
    """From (first, last, kind, rank, probability) for each candidate."""
    candidates = [Candidate(*span, 1 - span[-1]) for span in spans]
    opinions = [c for c in candidates if c.kind == "opinion"]
    links = {name: [(p, link(name, *p)) for p in pairs(candidates, name)] for name in PAIRS}
    lacking = {relation.name: [absent] * len(opinions) for relation in LINKS}
    return as_scores(candidates, links, lacking, ["Positive"] * len(opinions))


def instance(name, scores, **changes):
    system = TASK.systems[name]
    return system.instance(scores, {key: tried[0] for key, tried in system.grid.items()} | changes)


def solved(name, scores, rules=None, **changes):
    program = load_program(rules or TASK.systems[name].rules)
    return best(ground(program, [instance(name, scores, **changes)]))[0]


BLANK = sentence("Ann loved the pool")
SECOND_BEST = scored(
    [(1, 2, "opinion", 1, 0.9), (0, 1, "source", 1, 0.9), (2, 4, "target", 2, 0.4)]
)


@pytest.mark.parametrize("name", ["ilp", "ilp-gains", "ilp-nested", "mln", "mln-learned"])
def test_joint_inference_finds_a_target_that_the_best_tagging_lacks(name):
    piped = TASK.systems["pipeline"].decide(SECOND_BEST, {"xi": 0.5, "max_implicit": 0.5})
    assert spelt(TASK.label(BLANK, SECOND_BEST, piped)) == [("loved", "Ann", "", "Positive")]
    for n_best, target in ((0, "the pool"), (1, "")):
        joint = TASK.label(BLANK, SECOND_BEST, solved(name, SECOND_BEST, n_best=n_best).true)
        assert spelt(joint) == [("loved", "Ann", target, "Positive")]


def greedily(scores, **changes):
    system = TASK.systems["greedy"]
    settings = {key: tried[0] for key, tried in system.grid.items()} | changes
    return spelt(TASK.label(BLANK, scores, system.decide(scores, settings)))


def test_greedy_finds_that_target_too_and_passes_over_what_overlaps():
    assert greedily(SECOND_BEST) == [("loved", "Ann", "the pool", "Positive")]
    assert greedily(SECOND_BEST, cut=0.9) == [("loved", "", "", "Positive")]
    rivals = [(1, 2, "opinion", 1, 0.6), (0, 2, "opinion", 2, 0.3)]
    rivals += [(2, 4, "target", 1, 0.3), (3, 4, "target", 2, 0.6)]
    assert greedily(scored(rivals)) == [("loved", "", "pool", "Positive")]
    assert greedily(scored(rivals, lambda *_: 0.01, absent=0.9)) == [("loved", "", "", "Positive")]


def best_by_enumeration(problem):
    """Constraints 1 to 5 as the paper's inequalities state them."""
    gain = {(p, *row[:-1]): row[-1] for p, rows in problem.scores.items() for row in rows}
    choices = {}
    for name, label, _ in problem.scores["Span"]:
        choices.setdefault(name, []).append(label)
    top = -math.inf
    for choice in itertools.product(*choices.values()):
        labels = dict(zip(choices, choice, strict=True))
        taken = [t for name in labels if labels[name] != "N" for t in range(*range_of(name))]
        if len(taken) != len(set(taken)):
            continue
        total = sum(gain["Span", *item] for item in labels.items())
        for relation, label in zip(LINKS, "ST", strict=True):
            rows = problem.scores[relation.predicate]
            allowed = [(o, a) for o, a, _ in rows if (labels[o], labels[a]) == ("O", label)]
            options = [-math.inf]
            for size in range(len(allowed) + 1):
                for links in itertools.combinations(allowed, size):
                    starts, ends = [o for o, _ in links], [a for _, a in links]
                    if all(starts.count(o) <= 3 for o in starts) and all(
                        1 <= ends.count(a) <= 3 for a in labels if labels[a] == label
                    ):
                        implicit = problem.scores[relation.implicit]
                        options.append(
                            sum(gain[relation.predicate, *link] for link in links)
                            + sum(score for o, score in implicit if o not in starts)
                        )
            total += max(options)
        top = max(top, total)
    return top


@settings(max_examples=60)
@given(
    st.sets(st.tuples(st.integers(0, 5), st.integers(1, 2), st.sampled_from(KINDS)), max_size=6),
    st.sampled_from(["log-odds", "gains", "probabilities", "thresholds"]),
    st.randoms(use_true_random=False),
)
def test_the_rule_file_is_the_papers_ilp(spans, priors, random):
    rows = [(first, first + n, kind, 1, random.random()) for first, n, kind in sorted(spans)]
    scores = scored(rows, lambda *_: random.random(), random.random())
    expected = best_by_enumeration(instance("ilp", scores, priors=priors))
    assert solved("ilp", scores, priors=priors).score == pytest.approx(expected, abs=1e-6)


def test_only_the_ilp_stops_at_three_links():
    scores = scored(
        [(0, 1, "opinion", 1, 0.9), *((n, n + 1, "target", 1, 0.9) for n in range(1, 6))]
    )
    assert len(solved("ilp", scores).true["Is_about"]) == 3
    assert len(solved("mln", scores).true["Is_about"]) == 5


def test_nested_rules_let_a_target_contain_an_opinion():
    spans = [(0, 1, "opinion"), (1, 4, "target"), (2, 3, "opinion"), (1, 3, "target")]
    scores = scored([(*span, 1, p) for span, p in zip(spans, (0.9, 0.9, 0.8, 0.6), strict=True)])

    def chosen(name):
        return {span for span, label in solved(name, scores).true["Span"] if label != "N"}

    assert chosen("ilp-nested") == {"W0_1", "W1_4", "W2_3"}
    assert not {"W1_4", "W2_3"} <= chosen("ilp-gains")


def test_without_constraint_one_a_span_is_both_source_and_target():
    scores = scored([(0, 1, "opinion", 1, 0.9), (1, 2, "target", 1, 0.5), (1, 2, "source", 2, 0.5)])
    true = solved("ilp-gains", scores, RULES / "several-labels.mln").true
    assert spelt(TASK.label(BLANK, scores, true)) == [("Ann", "loved", "loved", "Positive")]


def test_pieces_join_and_share_their_arguments():
    spans = [(0, 1, "opinion", 1, 0.9), (1, 2, "target", 1, 0.9), (2, 3, "opinion", 1, 0.9)]
    scores = scored(spans, lambda name, opinion, _: 0.9 * (opinion.first == 0), absent=0.5)
    labelled = TASK.label(sentence("not rooms good"), scores, solved("ilp", scores).true)
    assert spelt(labelled) == [("not … good", "", "rooms", "Positive")]
    assert TASK.markup(labelled).links == [("is_about", 0, 2)]


def test_gold_atoms_are_the_nearest_candidates():
    gold = sentence("Ann really loved the pool", ("really loved", "Ann", "the pool", "Positive"))
    spans = [(2, 3, "opinion"), (2, 5, "opinion"), (4, 5, "target"), (3, 5, "target")]
    assert TASK.gold(gold, scored([(*span, 1, 0.5) for span in spans])) == {
        "Span": [("W2_3", "O"), ("W2_5", "N"), ("W4_5", "N"), ("W3_5", "T")],
        "Is_from": [],
        "Is_about": [("W2_3", "W3_5")],
        "Implicit_src": [("W2_3",), ("W2_5",)],
        "Implicit_trg": [("W2_5",)],
    }


def test_candidate_recall_grows_with_the_list():
    gold = sentence(BLANK.text, ("loved", "Ann", "the pool", "Positive"))
    [counts] = TASK.diagnose([gold], [SECOND_BEST])
    assert [counts[f"{n}.is_about"].found for n in ("best_1", "best_5", "candidates")] == [0, 1, 1]


def test_confidences_are_the_rules_marginals_if_there_are_any():
    def marginal(predicate, constants):
        return 0.75 if constants == ("W2_4", "T") else None

    markup = TASK.confident(BLANK, SECOND_BEST, solved("ilp", SECOND_BEST).true, marginal)
    assert [(markup.text[h.start : h.end], h.label, h.confidence) for h in markup.highlights] == [
        ("loved", "opinion", 0.9),
        ("the pool", "target", 0.75),
        ("Ann", "source", 0.9),
    ]


def test_mistaken_settings_are_named():
    with pytest.raises(InputError, match="role_training"):
        instance("mln-srl", SECOND_BEST)
    with pytest.raises(InputError, match="did you mean 'log-odds'"):
        instance("ilp", SECOND_BEST, priors="logodds")
