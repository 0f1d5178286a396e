"""Decoding by marginals, against a list of all the answers."""

from collections import Counter

import numpy as np
import pytest
from scipy.special import softmax

from jointie import Instance, Rules

PAIRS = [(0, 1), (1, 2), (0, 2)]
CHAIN = "Rel(a, b, A), Rel(b, c, A) => Rel(a, c, A)."
INVERSE = "#inverse Rel(a, b, A) = Rel(b, a, B)"
CASES = {
    "soft rules": ("Rel(e, e, r)", f"{CHAIN}\n0.8 Rel(a, b, A) => !Rel(a, b, B)", PAIRS),
    "scale": ("Rel(e, e, r?)", f"{CHAIN}\n#scale Rel 0.5", PAIRS),
    "prior": ("Rel(e, e, r)", "[priorProb=0.8] Rel(b, a, A) := Rel(a, b, B).\n" + CHAIN, PAIRS),
    "inverse": ("Rel(e, e, r)", f"{CHAIN}\n{INVERSE}", [(0, 1), (2, 1), (0, 2)]),
    "inverse, both spellings": ("Rel(e, e, r!)", f"{CHAIN}\n{INVERSE}", [*PAIRS, (1, 0)]),
}


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("name", CASES)
def test_the_answer_gains_most_in_marginals_over_the_threshold(name, seed):
    (declaration, text, pairs), random = CASES[name], np.random.default_rng(seed)
    scores = {"Rel": [(*pair, label, random.normal()) for pair in pairs for label in "AB"]}
    answers = Rules.parse(f"{declaration}\n{text}").k_best(scores, k=1000)

    def atoms(answer):
        if "#inverse" not in text:
            return set(answer["Rel"])
        return {(a, b, "A") if label == "A" else (b, a, "A") for a, b, label in answer["Rel"]}

    marginals = Counter()
    for answer, share in zip(answers, softmax([it.score for it in answers]), strict=True):
        marginals.update(dict.fromkeys(atoms(answer), share))
    gains = [sum(marginals[atom] - 0.35 for atom in atoms(answer)) for answer in answers]
    found = Rules.parse(f"{declaration}\n{text}\n#threshold Rel 0.35").best(scores)
    assert found.status == "optimal"
    assert atoms(found) == atoms(answers[np.argmax(gains)])
    assert found.score == pytest.approx(max(gains))


def test_probabilities_are_read_once():
    rules = Rules.parse("Has(label)\n#threshold Has 0.01")
    scores = {"Has": [(at, chance) for at, chance in enumerate(np.linspace(0.005, 0.9, 200))]}
    assert len(rules.best(Instance(scores, kind="probabilities"))["Has"]) == 198


def test_a_whole_document_keeps_its_rules_and_says_that_it_was_sampled():
    random = np.random.default_rng(0)
    rules = Rules.parse("In(e, e)\nIn(a, b), In(b, c), a != c => In(a, c).\n#threshold In 0.1")
    scores = random.normal(-2, 1.5, (20, 20))
    np.fill_diagonal(scores, -np.inf)
    with pytest.warns(UserWarning, match="sampled marginals"):
        answer = rules.best({"In": scores})
    true = set(answer["In"])
    assert true and all((a, d) in true for a, b in true for c, d in true if b == c and a != d)
    assert answer.status == "feasible"
