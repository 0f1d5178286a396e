"""Claims as rule text: one rule for a few of them, and a table with one rule for many."""

from __future__ import annotations

import itertools
import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from jointie.discovery.claims import NONE, SOME, AnyOf, Bound, Claim, Conclusion, Lacks, Pattern
from jointie.discovery.worlds import Row
from jointie.mln.language.syntax import (
    And,
    Atom,
    Comparison,
    Constant,
    Count,
    Formula,
    Implies,
    Not,
    Or,
    Predicate,
    Program,
    Rule,
    Variable,
    atoms_in,
    map_children,
    substitute,
)

MOST_LINES = 3  # more claims of one form become a table
WEIGHT = Variable("w")


def formula_of(pattern: Pattern, labels: Row | None, conclusion: Conclusion) -> Formula:
    """The rule that a claim states."""
    head = _head(pattern, conclusion)
    return _filled(_implies(pattern.body, head), pattern.labels if labels else (), labels or ())


def _head(pattern: Pattern, conclusion: Conclusion) -> Formula:
    atom = pattern.head[0]
    match conclusion:
        case AnyOf(labels):
            options = tuple(_filled(atom, pattern.asked, label) for label in labels)
            return Or(options) if len(options) > 1 else options[0]
        case Lacks(label):
            return Not(_filled(atom, pattern.asked, label))
        case Bound() if not pattern.fresh and len(pattern.head) == 1:
            return atom if conclusion.low else Not(atom)
    return _compared(Count(pattern.fresh, pattern.head), conclusion)


def _compared(count: Count, bound: Bound) -> Formula:
    if bound.high == math.inf:
        return Comparison(count, ">=", Constant(str(bound.low)))
    upper = Comparison(count, "=" if bound.low == bound.high else "<=", Constant(str(bound.high)))
    return And((_compared(count, SOME), upper)) if 0 < bound.low < bound.high else upper


def _implies(body: Sequence[Formula], head: Formula) -> Formula:
    if not body:
        return head
    return Implies(And(tuple(body)) if len(body) > 1 else body[0], head)


def _filled(formula: Formula, names: Sequence[str], constants: Row) -> Formula:
    return substitute(formula, dict(zip(names, map(Constant, constants), strict=True)))


@dataclass(frozen=True)
class Proposal:
    """What the gold bears out of one pattern."""

    label: str
    pattern: Pattern
    claims: Sequence[Claim]
    may_be_hard: bool = True

    def added_to(self, program: Program, unit: float = 1.0, remark: str = "") -> Program:
        """With rules for the claims. Soft ones weigh their log-odds times ``unit``."""
        forms: dict[tuple[object, bool], list[Claim]] = defaultdict(list)
        for claim in self.claims:
            conclusion = claim.conclusion
            form = conclusion if isinstance(conclusion, Bound) else type(conclusion)
            forms[form, self.may_be_hard and claim.support.certain].append(claim)
        for (_, hard), claims in sorted(forms.items(), key=lambda item: not item[0][1]):
            weights = [math.inf if hard else _rounded(unit * it.support.weight) for it in claims]
            if len(claims) > MOST_LINES:
                program = self._with_table(program, claims, weights, remark)
                continue
            for (labels, conclusion, support), weight in zip(claims, weights, strict=True):
                rule = Rule(formula_of(self.pattern, labels, conclusion), weight)
                program = self._with_rule(program, rule, f"{support}. {remark}")
        return program

    def _with_table(
        self, program: Program, claims: Sequence[Claim], weights: Sequence[float], remark: str
    ) -> Program:
        pattern, first, soft = self.pattern, claims[0].conclusion, weights[0] < math.inf
        types = _types(program, pattern)
        name = self.label.capitalize().replace("-", "_") + ("_weight" if soft else "")
        names, rows = pattern.labels, [claim.labels or () for claim in claims]
        if any(isinstance(it, AnyOf) and len(it.labels) > 1 for _, it, _ in claims):
            allowed = [(*(at or ()), *it) for at, each, _ in claims for it in _options(each)]
            columns = (*names, *pattern.asked)
            program, table = _with_facts(program, f"{name}_allows", columns, types, allowed)
            head = _compared(Count(pattern.asked, (table, *pattern.head)), SOME)
        elif isinstance(first, Bound):
            head = _head(pattern, first)
        else:
            names = (*names, *pattern.asked)
            rows = [(*(at or ()), *_options(each)[0]) for at, each, _ in claims]
            head = _head(pattern, NONE if isinstance(first, Lacks) else SOME)
        if soft:
            names = (*names, WEIGHT.name)
            rows = [(*row, f"{weight:g}") for row, weight in zip(rows, weights, strict=True)]
        program, table = _with_facts(program, name, names, types, rows)
        rule = Rule(_implies((table, *pattern.body), head), WEIGHT if soft else math.inf)
        broken, cases = (sum(column) for column in zip(*(it.support for it in claims), strict=True))
        support = f"Broken in {broken:,} of {cases:,}, over {len(claims):,} rows"
        return self._with_rule(program, rule, f"{support}. {remark}")

    def _with_rule(self, program: Program, rule: Rule, comment: str) -> Program:
        formula = _unmarked(rule.formula)
        rule = replace(rule, formula=formula, label=self.label, comment=comment.strip())
        return replace(program, rules=(*program.rules, rule))


def _unmarked(node: Any) -> Any:
    """The formula without its ``+`` marks, which in a rule would ask for learning."""
    return Variable(node.name) if isinstance(node, Variable) else map_children(node, _unmarked)


def _options(conclusion: Conclusion) -> Sequence[Row]:
    """The labels that a conclusion names."""
    if isinstance(conclusion, Bound):
        return ()
    return conclusion.labels if isinstance(conclusion, AnyOf) else (conclusion.label,)


def _types(program: Program, pattern: Pattern) -> dict[str, str]:
    """By variable."""

    def typed(atom: Atom) -> Iterator[tuple[str, str]]:
        for term, name in zip(atom.terms, program.predicates[atom.predicate].types, strict=True):
            if isinstance(term, Variable):
                yield term.name, name

    atoms = (atom for part in (*pattern.body, *pattern.head) for atom in atoms_in(part))
    return dict(pair for atom in atoms for pair in typed(atom)) | {WEIGHT.name: "float_"}


def _with_facts(
    program: Program, name: str, variables: Sequence[str], types: Mapping[str, str], rows: list[Row]
) -> tuple[Program, Atom]:
    """The program with a new table, and the table's atom over these variables."""
    name = unused(name, program.predicates, "_")
    predicate = Predicate(name, tuple(types[variable] for variable in variables), closed=True)
    grown = replace(
        program,
        predicates=program.predicates | {name: predicate},
        facts=program.facts | {name: tuple(rows)},
    )
    return grown, Atom(name, tuple(map(Variable, variables)))


def unused(name: str, taken: Collection[str | None], separator: str) -> str:
    numbered = (f"{name}{separator}{number}" for number in itertools.count(2))
    return next(it for it in itertools.chain([name], numbered) if it not in taken)


def _rounded(weight: float) -> float:
    return float(f"{weight:.2g}")
