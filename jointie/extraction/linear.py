"""Linear models over named features: a CRF for tags and logistic regression for the rest.

Both keep only names and weights, so that a saved model is plain JSON.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from itertools import chain, pairwise, repeat
from typing import Any, Self

import numpy as np
from scipy import sparse, special

from jointie.extraction.features import Features
from jointie.extraction.lattice import Lattice
from jointie.extraction.partial import Partial, posteriors
from jointie.extraction.scorer import CrfSettings

PARTIAL_STEPS = {"maxiter": 60, "maxcor": 6}

Example = tuple[Features, Hashable, float]  # with its class and its weight


class Linear:
    """A row of weights for each feature that has any."""

    def __init__(self, features: Sequence[str], weights: Any, outputs: int) -> None:
        weights = np.asarray(weights, np.float64).reshape(len(features), outputs)
        used = np.flatnonzero(weights.any(axis=1))
        self.index = {features[number]: row for row, number in enumerate(used.tolist(), 1)}
        self.weights = np.vstack([np.zeros(outputs), weights[used]])  # row 0: unknown features

    def __call__(self, items: Sequence[Features]) -> np.ndarray:
        return _matrix(items, self.index) @ self.weights

    def json(self) -> dict[str, Any]:
        return {"features": list(self.index), "weights": self.weights[1:].tolist()}


def _matrix(items: Sequence[Features], index: dict[str, int]) -> sparse.csr_array:
    ends = np.cumsum([0, *map(len, items)], dtype=np.int32)
    columns = np.fromiter(map(index.get, chain.from_iterable(items), repeat(0)), np.int32, ends[-1])
    return sparse.csr_array((np.ones(len(columns)), columns, ends), (len(items), len(index) + 1))


def frequent(items: Iterable[Features]) -> dict[str, int]:
    """Numbers, from 1, for the features that occur more than once."""
    counts = Counter(chain.from_iterable(items))
    return {name: n for n, name in enumerate((f for f, c in counts.items() if c > 1), 1)}


class Classifier:
    """Logistic regression with an L2 penalty; one against the rest if there are many classes."""

    def __init__(self, classes: list[Any], features: Sequence[str], weights: Any) -> None:
        self.classes = classes
        self.linear = Linear(features, weights, len(classes))

    @classmethod
    def train(cls, examples: Sequence[Example], c: float) -> Self:
        """``c`` is the inverse of the penalty's strength."""
        from sklearn.linear_model import LogisticRegression

        classes: list[Any] = list(dict.fromkeys(answer for _, answer, _ in examples))
        if len(classes) < 2:
            return cls(classes, [], [])
        items, answers, importance = zip(*examples, strict=True)
        index = frequent(items)
        matrix = _matrix(items, index)
        matrix.data[matrix.indices == 0] = 0
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
        numbers = np.array([classes.index(answer) for answer in answers])
        weights = np.zeros((len(index), len(classes)))
        first = 1 if len(classes) == 2 else 0  # of two classes, the first keeps the score 0
        for number in range(first, len(classes)):
            model = LogisticRegression(C=c, solver="liblinear", fit_intercept=False, tol=1e-3)
            weights[:, number] = model.fit(matrix, numbers == number, importance).coef_[0, 1:]
        return cls(classes, list(index), weights.round(4))

    def probabilities(self, items: Sequence[Features], classes: Sequence[Any]) -> np.ndarray:
        """By item and class. A class that training never met has none."""
        chances = np.zeros((len(items), len(self.classes) + 1))
        if items and self.classes:
            scores = self.linear(items)
            against_rest = len(self.classes) > 2
            logs = special.log_expit(scores) if against_rest else scores
            chances[:, :-1] = special.softmax(logs, axis=1)
        return chances[:, [self.classes.index(it) if it in self.classes else -1 for it in classes]]

    def chances(self, items: Sequence[Features]) -> list[float]:
        """The probabilities of the class True."""
        return self.probabilities(items, [True])[:, 0].tolist()

    def best(self, items: Sequence[Features]) -> list[Any]:
        if not self.classes:
            return [None] * len(items)
        return [self.classes[number] for number in self.linear(items).argmax(axis=1)]

    def json(self) -> dict[str, Any]:
        return {"classes": self.classes} | self.linear.json()


class Tagger:
    """A CRF that CRFsuite trains and `Lattice` decodes."""

    def __init__(self, features: Sequence[str], weights: Any, transitions: Any) -> None:
        tags = len(transitions)
        self.linear = Linear(features, weights, tags)
        self.transitions = np.asarray(transitions, np.float64).reshape(tags, tags)

    @classmethod
    def from_crf(cls, crf: Any, features: Sequence[str], tags: int) -> Self:
        """From a CRF that knows tags by their numbers, and features by theirs from 1."""
        weights, transitions = np.zeros((len(features), tags)), np.zeros((tags, tags))
        for (feature, tag), weight in crf.state_features_.items():
            weights[int(feature) - 1, int(tag)] = weight
        for (before, tag), weight in crf.transition_features_.items():
            transitions[int(before), int(tag)] = weight
        unseen = [tag for tag in range(tags) if str(tag) not in crf.classes_]
        weights[features.index("bias"), unseen] = -30.0
        return cls(features, weights, transitions)

    @classmethod
    def from_partial_labels(
        cls, sentences: Sequence[list[Features]], annotations: Sequence[Partial], c2: float
    ) -> Self:
        """CRFsuite cannot take those, so this maximises their likelihood itself."""
        from scipy.optimize import minimize

        tags = annotations[0].possible.shape[1]
        index = frequent(chain(chain.from_iterable(sentences), [["bias"]]))
        # All sentences make one lattice. After each comes a token that alone has a further tag.
        matrix = _matrix([it for own in sentences for it in (*own, [])], index)[:, 1:]
        is_break = np.concatenate([np.arange(len(own) + 1) == len(own) for own in sentences])
        allowed = np.where(is_break[:, None] == (np.arange(tags + 1) == tags), 0, -np.inf)
        whole = Partial(np.zeros_like(allowed), sum(it.missed for it in annotations))
        whole.possible[~is_break, :tags] = np.vstack([it.possible for it in annotations])
        bonus = 0.0

        def loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
            nonlocal bonus
            transitions, weights = np.split(parameters.reshape(-1, tags), [tags])
            emissions = np.pad(matrix @ weights, ((0, 0), (0, 1))) + allowed
            free = Lattice(emissions, np.pad(transitions, (0, 1)))
            (given,), bonus = posteriors([free], [whole], bonus)
            on_tags, on_steps = map(np.subtract, free.expected(), given.expected())
            gradient = np.vstack([on_steps[:tags], matrix.T @ on_tags])[:, :tags].ravel()
            value = free.log_z() - given.log_z() + bonus * whole.missed
            return value + c2 * parameters @ parameters, gradient + 2 * c2 * parameters

        start = np.zeros((tags + len(index)) * tags)
        found = minimize(loss, start, jac=True, method="L-BFGS-B", options=PARTIAL_STEPS).x
        transitions, weights = np.split(found.reshape(-1, tags).round(3), [tags])
        return cls(list(index), weights, transitions)

    def lattices(self, sentences: Sequence[list[Features]]) -> list[Lattice]:
        emissions = self.linear(list(chain.from_iterable(sentences)))
        ends = np.cumsum([0, *map(len, sentences)]).tolist()
        return [Lattice(emissions[a:b], self.transitions) for a, b in pairwise(ends)]

    def json(self) -> dict[str, Any]:
        return self.linear.json() | {"transitions": self.transitions.tolist()}


class TaggerData:
    """Tagged sentences, converted once for the several CRFs of cross-prediction."""

    def __init__(self, sentences: Sequence[list[Features]], tags: Sequence[list[int]]) -> None:
        from pycrfsuite import ItemSequence

        # CRFsuite gets numbers, since its dump of the weights cannot hold every string.
        index = frequent(chain(chain.from_iterable(sentences), [["bias"]]))
        numbers = {feature: str(number) for feature, number in index.items()}
        self.features = list(index)
        self.items = [
            ItemSequence([list(filter(None, map(numbers.get, token))) for token in tokens])
            for tokens in sentences
        ]
        self.tags = [[str(tag) for tag in row] for row in tags]

    def fit(self, numbers: Sequence[int], **options: Any) -> Any:
        from sklearn_crfsuite import CRF

        crf = CRF(all_possible_transitions=True, **options)
        return crf.fit([self.items[n] for n in numbers], [self.tags[n] for n in numbers])

    def train(self, numbers: Sequence[int], tags: int, settings: CrfSettings) -> Tagger:
        """A tagger with so many tags, from some of the sentences."""
        crf = self.fit(numbers, c1=settings.c1, c2=settings.c2, max_iterations=settings.iterations)
        return Tagger.from_crf(crf, self.features, tags)
