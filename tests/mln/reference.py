"""The meaning of a program, written the slow and obvious way: loops over every grounding."""

import math
import operator
from itertools import product

from jointie.mln.constants import text_of
from jointie.mln.language.syntax import (
    And,
    Atom,
    Call,
    Comparison,
    Condition,
    Constant,
    Count,
    Exists,
    Iff,
    Implies,
    Not,
    Offset,
    Or,
    Variable,
    atoms_in,
    counts_in,
    free_variables,
    parts_of,
    variable_in,
)  # fmt: skip

COMPARISONS = {
    "=": lambda a, b: a == b,
    "!=": lambda a, b: a != b,
    "<": lambda a, b: float(a) < float(b),
    "<=": lambda a, b: float(a) <= float(b),
}
SIGNS = {"<": operator.lt, "<=": operator.le, ">=": operator.ge, ">": operator.gt}
ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}


def count_within(values, low, high):
    """True or False if the unknown values (None) cannot change it."""
    least, most = values.count(True), len(values) - values.count(False)
    if most < low or least > high:
        return False
    return True if low <= least and most <= high else None


def negation(value):
    return None if value is None else not value


def disjuncts(formula, positive=True):
    """As (formula, sign) pairs."""
    match formula, positive:
        case Not(part), _:
            return disjuncts(part, not positive)
        case (Or(parts), True) | (And(parts), False):
            return [one for part in parts for one in disjuncts(part, positive)]
        case Implies(body, head), True:
            return disjuncts(body, False) + disjuncts(head)
    return [(formula, positive)]


class Reference:
    """One instance. With ``everything`` it is evidence, and has Tuffy's meanings."""

    def __init__(self, program, instance, everything=False):
        self.program, self.as_tuffy, self.has_candidate = program, everything, None
        facts = (*instance.facts.items(), *program.facts.items())
        self.true = {atom_of(name, row) for name, rows in facts for row in rows}
        self.scores = {
            atom_of(name, row[:-1]): row[-1] * program.scales.get(name, 1)
            for name, rows in instance.scores.items()
            for row in rows
        }
        self.domains = self._domains()
        while new := self._heads(program.derivations, self.true) - self.true:
            self.true |= new
        scoped = {scope.head.predicate for scope in program.scopes}
        for name in set(program.open_predicates) - scoped if everything else ():
            for row in product(*(self.domains[kind] for kind in program.predicates[name].types)):
                self.scores.setdefault((name, row), 0)
        for scope in program.scopes if everything else ():
            for atom in self._heads([scope], self.true | set(self.scores)):
                self.scores.setdefault(atom, 0)
        while not everything and (
            new := self._heads(program.scopes, self.true | set(self.scores)) - set(self.scores)
        ):
            self.scores |= dict.fromkeys(new, 0)
        if not everything:
            self.has_candidate = {self._key(*atom) for atom in (*self.true, *self.scores)}
        self.candidates = sorted(set(self.scores) - self.true)
        self.unknown = dict.fromkeys(self.candidates) | dict.fromkeys(self.true, True)

        self.groundings, self.broken = [], 0  # groundings that evidence does not decide
        for number, rule in enumerate(program.rules):
            for binding in self._bindings(free_variables(rule.formula), rule.formula, {}):
                if self._lacks_key(rule.formula, binding):
                    continue
                value = self.truth(rule.formula, binding, self.unknown)
                self.broken += rule.hard and value is False
                if value is None:
                    self.groundings.append((number, binding))
        self.keys = []
        for predicate in program.predicates.values():
            for atoms in self._keys(predicate) if predicate.labels else ():
                least = 0 if predicate.optional else 1
                value = count_within([self.unknown.get(atom, False) for atom in atoms], least, 1)
                self.broken += value is False and not self.unknown.keys().isdisjoint(atoms)
                self.keys += [(atoms, least)] * (value is None)

    def worlds(self):
        """Each set of true candidates, with its score."""
        for values in product((False, True), repeat=len(self.candidates)):
            chosen = frozenset(a for a, value in zip(self.candidates, values, strict=True) if value)
            yield chosen, self.score(chosen)

    def score(self, chosen):
        world = dict.fromkeys(self.true | set(chosen), True)
        if self.broken and not self.as_tuffy:
            return -math.inf
        if any(not least <= len(world.keys() & atoms) <= 1 for atoms, least in self.keys):
            return -math.inf
        score = sum(self.scores.get(atom, 0) for atom in world)
        for number, binding in self.groundings:
            rule = self.program.rules[number]
            table = isinstance(rule.weight, Variable)
            weight = float(binding[rule.weight.name]) if table else rule.weight
            if self.truth(rule.formula, binding, world) != (weight > 0):
                score -= abs(weight)
        return score

    def truth(self, formula, binding, world):
        """True, False or, where atoms that matter are None in ``world``, None."""

        def of(part, positive=True, binding=binding):
            value = self.truth(part, binding, world)
            return value if positive else negation(value)

        match formula:
            case Atom(name, terms):
                return world.get((name, tuple(value_of(term, binding) for term in terms)), False)
            case Condition(test):
                return COMPARISONS[test.function](*(value_of(a, binding) for a in test.arguments))
            case Not(part):
                return of(part, False)
            case And(parts):
                return count_within(list(map(of, parts)), len(parts), math.inf)
            case Or(parts):
                return count_within(list(map(of, parts)), 1, math.inf)
            case Implies(body, head):
                return of(Or((Not(body), head)))
            case Iff(left, right):
                return count_within([of(left), of(right, False)], 1, 1)
            case Comparison(left, sign, right):
                least, most = self._range(Call("-", (left, right)), binding, world)
                if sign == "=":
                    return False if least > 0 or most < 0 else (least == most or None)
                ends = {SIGNS[sign](end, 0) for end in (least, most)}
                return ends.pop() if len(ends) == 1 else None
            case Exists(names, body):
                parts = disjuncts(body)
                inside = [part for part in parts if set(names) & set(free_variables(part[0]))]
                selectors = [part for part in inside if self._selects(*part)]
                each = [of(*part) for part in parts if part not in inside]
                for inner in self._bindings(names, body, binding):
                    if not any(of(*selector, inner) for selector in selectors):
                        known = [part for part in inside if not self._lacks_key(part[0], inner)]
                        each += [of(*part, inner) for part in known]
                return count_within(each, 1, math.inf)

    def _range(self, amount, binding, world):
        """The least and the most that the amount can be, as each count varies on its own."""
        match amount:
            case Count(names, parts, summed):
                least = most = 0
                for inner in self._bindings(names, And(parts), binding):
                    if self._lacks_key(And(parts), inner):
                        continue
                    value = self.truth(And(parts), inner, world)
                    term = float(inner[names[0]]) if summed and value is not False else 1
                    ends = (0, term) if value is None else (term * value,)
                    least, most = least + min(ends), most + max(ends)
                return least, most
            case Call(sign, operands):
                ranges = (self._range(operand, binding, world) for operand in operands)
                ends = [ARITHMETIC[sign](*pair) for pair in product(*ranges)]
                return min(ends), max(ends)
        return (float(value_of(amount, binding)),) * 2

    def _key(self, name, row):
        labels = self.program.predicates[name].labels
        return name, tuple(cell for at, cell in enumerate(row) if at not in labels)

    def _lacks_key(self, formula, binding):
        """Whether the binding settles a `!` key of the formula that has no candidate."""
        match formula:
            case Atom(name, terms):
                predicate = self.program.predicates[name]
                if self.has_candidate is None or predicate.optional or not predicate.labels:
                    return False
                _, key = self._key(name, zip(terms, predicate.types, strict=True))
                if any(variable not in binding for t, _ in key for variable in free_variables(t)):
                    return False
                values = tuple(value_of(term, binding) for term, _ in key)
                within = all(v in self.domains[k] for v, (_, k) in zip(values, key, strict=True))
                return within and (name, values) not in self.has_candidate
            case Exists(names, body):
                scopes = [(names, body)]
            case Comparison(left, _, right):
                counts = (*counts_in(left), *counts_in(right))
                scopes = [(count.variables, And(count.parts)) for count in counts]
            case _:
                scopes = [((), part) for part in parts_of(formula)]
        return any(
            self._lacks_key(part, {name: it for name, it in binding.items() if name not in hidden})
            for hidden, part in scopes
        )

    def _selects(self, formula, positive):
        closed = isinstance(formula, Atom) and self.program.predicates[formula.predicate].closed
        return isinstance(formula, Condition) or (closed and not positive)

    def _typed_terms(self, formula):
        for atom in atoms_in(formula):
            yield from zip(atom.terms, self.program.predicates[atom.predicate].types, strict=True)

    def _bindings(self, names, formula, outer):
        typed = [(variable_in(term), kind) for term, kind in self._typed_terms(formula)]
        domains = (
            {text for v, kind in typed if v and v.name == name for text in self.domains[kind]}
            for name in names
        )
        for values in product(*map(sorted, domains)):
            yield outer | dict(zip(names, values, strict=True))

    def _domains(self):
        program = self.program
        domains = {kind: set() for one in program.predicates.values() for kind in one.types}
        for kind, constants in program.domains.items():
            domains[kind] |= set(constants)
        formulas = [And((one.head, *one.body)) for one in program.derivations + program.scopes]
        for term, kind in self._typed_terms(And((*formulas, *(r.formula for r in program.rules)))):
            if isinstance(term, Constant):
                domains[kind].add(term.text)
        for name, row in self.true | set(self.scores):
            for constant, kind in zip(row, program.predicates[name].types, strict=True):
                domains[kind].add(constant)
        return {kind: sorted(constants) for kind, constants in domains.items()}

    def _heads(self, definitions, true):
        world = dict.fromkeys(true, True)
        heads = {
            (one.head.predicate, tuple(value_of(term, binding) for term in one.head.terms))
            for one in definitions
            for whole in [And((one.head, *one.body))]
            for binding in self._bindings(free_variables(whole), whole, {})
            if self.truth(And(one.body), binding, world)
        }
        return {  # an offset makes no new constant
            (name, row)
            for name, row in heads
            for kinds in [self.program.predicates[name].types]
            if all(text in self.domains[kind] for text, kind in zip(row, kinds, strict=True))
        }

    def _keys(self, predicate):
        columns = [self.domains[kind] for kind in predicate.types]
        for key in product(
            *([None] if n in predicate.labels else c for n, c in enumerate(columns))
        ):
            choices = (c if k is None else [k] for k, c in zip(key, columns, strict=True))
            yield [(predicate.name, row) for row in product(*choices)]


def atom_of(name, constants):
    return name, tuple(map(text_of, constants))


def value_of(term, binding):
    if isinstance(term, Offset):
        value = binding[term.variable.name]
        return str(int(value) + term.by) if value.lstrip("-").isdigit() else None
    return term.text if isinstance(term, Constant) else binding[term.name]
