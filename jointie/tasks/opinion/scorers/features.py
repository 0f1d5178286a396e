"""Features of tokens, opinions and pairs, in the manner of Yang and Cardie (2013).

None of them knows a language. Those that need a parser or a lexicon are left out without one.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

from jointie.extraction.features import EDGE, Features, of_edges, of_gap, of_token, size
from jointie.tasks.opinion.scorers.candidates import Candidate
from jointie.tasks.opinion.scorers.syntax import Tree
from jointie.tasks.opinion.sentences import Sentence


def level(probability: float) -> int:
    """The log-odds, rounded."""
    return round(math.log((probability + 1e-3) / (1 - probability + 1e-2)))


class View:
    """A sentence with what the parser and the lexicon say about it."""

    def __init__(self, sentence: Sentence, tree: Tree | None, lexicon: Mapping[str, str]) -> None:
        self.spelt = sentence.words
        self.tree = tree
        words = [word.lower() for word in self.spelt]
        lemmas = tree.lemmas if tree else words
        clues = [lexicon.get(w) or lexicon.get(m, "") for w, m in zip(words, lemmas, strict=True)]
        # Padded, so that both -1 and the length are valid places.
        self.words = words + [EDGE] * 3
        self.clues = clues + [""] * 3
        self.tags = (tree.tags if tree else []) + [EDGE] * 3

    def tokens(self) -> list[Features]:
        return [self._token(place) for place in range(len(self.spelt))]

    def _token(self, i: int) -> Features:
        words, tags, clues, tree = self.words, self.tags, self.clues, self.tree
        features = of_token(self.spelt[i], words, i)
        features += [f"clue{step} {clues[i + step]}" for step in (-1, 0, 1) if clues[i + step]]
        if tree is None:
            return [*features, f"end-1 {words[i - 1][-3:]}", f"end+1 {words[i + 1][-3:]}"]
        label = tree.labels[i]
        features += [
            f"lemma {tree.lemmas[i]} {tree.classes[i]}",
            f"tag {tags[i]} {clues[i]}",
            f"tags-1 {tags[i - 1]} {tags[i]}",
            f"tags+1 {tags[i]} {tags[i + 1]}",
            f"label {label} {tree.classes[i]} {tree.names[i]}",
        ]
        for child in tree.children[i]:
            role, kind = tree.labels[child], tree.names[child] or tree.classes[child]
            features.append(f"child {role} {kind} {clues[i][:1]}")
            if tree.classes[i] == "VERB":
                features.append(f"frame {tree.lemmas[i]} {role}")
            if "subj" in role or role.endswith("poss"):
                features.append(f"owner {tree.lemmas[child]}")
            if role == "ccomp":
                features += self._reported(tree)
        # An argument is a whole phrase, so each word also sees what governs the phrases it is in.
        for height, phrase in enumerate(tree.ancestors[i][:-1]):
            head, role = tree.heads[phrase], tree.labels[phrase]
            if height == 0 or (height < 6 and tree.classes[head] in ("VERB", "AUX")):
                first = tree.subtrees[phrase][0] == i
                features += [
                    f"under {role} {tree.lemmas[head]}",
                    f"under {first} {role} {tree.classes[head]} {clues[head]}",
                ]
        if i and tree.subtrees[tree.heads[i - 1]][1] == i:
            features.append(f"after {tree.labels[tree.heads[i - 1]]}")
        return list(dict.fromkeys(features))

    def _reported(self, tree: Tree) -> Features:
        """A word such as "said" is an opinion only if what it reports is subjective."""
        strong = sum(clue.startswith("strong") for clue in self.clues)
        features = [f"reports {lemma}" for lemma in tree.lemmas]
        features += [f"reports clue {clue}" for clue in self.clues if clue]
        features += [f"reports tag {tag}" for tag in tree.tags]
        return features + [f"reports strong {count}" for count in range(min(strong, 4))]

    def opinion(self, span: Candidate) -> Features:
        """For deciding whether an opinion has a source, or a target."""
        words, tree = self.words, self.tree
        features = ["bias", *self.outline(span, "o")]
        features += [f"in {word}" for word in words[span.first : span.last]]
        features += [
            f"before2 {words[span.first - 2]} {words[span.first - 1]}",
            f"after2 {words[span.last]} {words[span.last + 1]}",
            f"length {size(len(self.spelt))}",
        ]
        if tree:
            head = tree.head_of(span.first, span.last)
            kind, parent = tree.classes[head], tree.heads[head]
            features += [f"lemma {tree.lemmas[head]}", f"parent {tree.lemmas[parent]}"]
            features.append(f"clue {self.clues[head]} {kind}")
            for child in tree.children[head]:
                role = tree.labels[child]
                features += [f"child {role} {kind}", f"child {role} {tree.lemmas[child]}"]
                features.append(f"child {role} {tree.names[child] or tree.tags[child]}")
            features += [
                f"sibling {tree.labels[w]} {tree.labels[head]}" for w in tree.children[parent]
            ]
        return list(dict.fromkeys(features))

    def polarity(self, span: Candidate) -> Features:
        first, last, words = span.first, span.last, self.words
        inside = words[first:last]
        text = f" {' '.join(inside)} "
        features = ["bias", *(f"in {word}" for word in inside)]
        features += [
            f"pair {a} {b}" for a, b in zip([words[first - 1], *inside], inside, strict=False)
        ]
        features += [f"chars {text[i : i + 4]}" for i in range(len(text) - 3)]
        features += [f"before {word}" for word in words[max(0, first - 3) : first]]
        features += [f"sentence {word}" for word in words[max(0, first - 12) : last + 12]]
        features += [f"clue {clue}" for clue in self.clues[first:last] if clue]
        return list(dict.fromkeys(features))

    def outline(self, span: Candidate, side: str) -> Features:
        """The edges and the head of a span."""
        first, last, words, tree = span.first, span.last, self.words, self.tree
        features = [
            *of_edges(words, first, last, side),
            f"{side} level {level(span.probability)}",
            f"{side} inside {level(1 - span.outside)}",
        ]
        if tree:
            head = tree.head_of(first, last)
            start, end = tree.subtrees[head]
            roots = sum(not first <= tree.heads[w] < last for w in range(first, last))
            fit = f"{start == first} {end == last} {min(roots, 2)}"
            features += [
                f"{side} head {tree.lemmas[head]}",
                f"{side} kind {tree.tags[head]} {tree.names[head]}",
                f"{side} phrase {fit}",
                f"{side} phrase {fit} {tree.labels[head]}",
                f"{side} opens {self.tags[first - 1]} {self.tags[first]}",
                f"{side} closes {self.tags[last - 1]} {self.tags[last]}",
            ]
        return features


class Context:
    """A sentence with its candidates, which are one another's rivals."""

    def __init__(self, view: View, candidates: Sequence[Candidate]) -> None:
        self.view = view
        self.candidates = candidates
        self.opinions = [c for c in candidates if c.kind == "opinion"]
        self._best = [c for c in candidates if c.rank == 1]
        self._outlines = {c: view.outline(c, c.kind[0]) for c in candidates}
        tree = view.tree
        self._heads = {c: tree.head_of(c.first, c.last) if tree else c.last - 1 for c in candidates}

    def absence(self, opinion: Candidate, kind: str) -> Features:
        """For deciding whether the opinion lacks an argument of this kind."""
        rivals = [c for c in self.candidates if c.kind == kind and not c.tokens & opinion.tokens]
        near = [c for c in rivals if max(c.first - opinion.last, opinion.first - c.last) < 4]
        return self.view.opinion(opinion) + [
            f"{name} {level(max((c.probability for c in spans), default=0.0))}"
            for name, spans in (("likeliest", rivals), ("likeliest near", near))
        ]

    def pair(self, opinion: Candidate, other: Candidate) -> Features:
        words, tree = self.view.words, self.view.tree
        after = other.first >= opinion.last
        start, end = (opinion.last, other.first) if after else (other.last, opinion.first)
        side, gap, between = "R" if after else "L", size(end - start), words[start:end]
        passed = "".join(c.kind[0] for c in self._best if start <= c.first and c.last <= end)
        marks = min(2, sum(not word[0].isalnum() for word in between))
        own, its = self._heads[opinion], self._heads[other]
        features = [
            "bias",
            *self._outlines[opinion],
            *self._outlines[other],
            f"gap {side} {gap}",
            f"gap {side} {gap} {marks} {other.kind[0] in passed}",
            f"passed {side} {passed[:4]} {marks}",
            f"side {side} {words[own]}",
            f"side {side} {end == start} other {words[its]}",
            f"heads {words[own]} {words[its]}",
            f"flanks {side} {words[start]} {words[end - 1]}",
            f"outside {side} {words[other.last] if after else words[other.first - 1]}",
            f"beyond {side} {words[opinion.first - 1] if after else words[opinion.last]}",
            *of_gap(between, side),
        ]
        if tree:
            up, down = tree.route(own, its)
            features.append(f"steps {min(len(up), 4)} {min(len(down), 4)} {side}")
            if len(up) + len(down) <= 4:
                path = tree.path(own, its)
                whole = tree.subtrees[its] == (other.first, other.last)
                features += [
                    f"path {path}",
                    f"path {path} {side} {whole}",
                    f"path {path} tag {tree.tags[own]}",
                    f"path {path} lemma {tree.lemmas[own]}",
                    f"path {path} clue {self.view.clues[own]}",
                    f"path {path} to {tree.names[its] or tree.classes[its]}",
                    f"path {path} via {' '.join(tree.lemmas[w] for w in up[1:] + down[:-1])}",
                ]
            last_arc = tree.labels[down[-1]] if down else ""
            features.append(f"ends {tree.labels[up[0]] if up else ''} {last_arc} {side}")
        return features
