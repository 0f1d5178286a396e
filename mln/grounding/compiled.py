"""All that grounding can work out from the program alone, kept with the program."""

from __future__ import annotations

from collections import defaultdict
from functools import cached_property

from jointie.mln.constants import Constants
from jointie.mln.grounding.definitions import CompiledDefinition, Stratum, strata
from jointie.mln.grounding.families import families
from jointie.mln.grounding.labels import LabelChecks
from jointie.mln.grounding.rules import CompiledRule
from jointie.mln.grounding.shared import SharedFacts
from jointie.mln.grounding.world import Domain, domain_of
from jointie.mln.language.inverses import as_scopes
from jointie.mln.language.syntax import And, Atom, Constant, Definition, Program, Variable, atoms_in


class Compiled:
    def __init__(self, program: Program) -> None:
        self.program = program
        self.constants = Constants()  # every batch's table of constants starts as this one
        listed: dict[Domain, list[str]] = defaultdict(list)
        for kind, texts in program.domains.items():
            listed[domain_of(kind)] += texts
        definitions = (*program.derivations, *program.scopes, *as_scopes(program))
        formulas = [rule.formula for rule in program.rules]
        formulas += [And((definition.head, *definition.body)) for definition in definitions]
        for atom in (atom for formula in formulas for atom in atoms_in(formula)):
            for term, kind in zip(
                atom.terms, program.predicates[atom.predicate].types, strict=True
            ):
                if isinstance(term, Constant):
                    listed[domain_of(kind)].append(term.text)
        self.domains = {
            domain: [self.constants[text] for text in dict.fromkeys(texts)]
            for domain, texts in listed.items()
        }
        self.shared = SharedFacts(program, self.constants)
        self.labels = LabelChecks(program)
        self.strata = strata(program, program.derivations, self.constants)
        self.scopes = [CompiledDefinition(program, rule, self.constants) for rule in program.scopes]
        self._rules: dict[tuple[frozenset[str], bool], list[CompiledRule]] = {}

    @cached_property
    def scope_strata(self) -> list[Stratum]:
        """They make the candidates of `:=` rules, and every spelling of a candidate."""
        scopes = [scope for scope in self.program.scopes if scope.prior != 0]
        return strata(self.program, [*scopes, *as_scopes(self.program)], self.constants)

    @cached_property
    def inverse_strata(self) -> list[Stratum]:
        return strata(self.program, as_scopes(self.program), self.constants)

    @cached_property
    def everything(self) -> list[CompiledDefinition]:
        """Scopes that hold every atom, for the open predicates that have none of their own."""
        scoped = {scope.predicate for scope in self.scopes}
        listed = []
        for name in self.program.open_predicates:
            if name not in scoped:
                predicate = self.program.predicates[name]
                head = Atom(name, tuple(Variable(f"x{n}") for n in range(len(predicate.types))))
                text = f"{name}({', '.join(predicate.types)})"
                scope = Definition(head, (), None, predicate.place, text)
                listed.append(CompiledDefinition(self.program, scope, self.constants))
        return listed

    def rules(self, uncertain: frozenset[str], learning: bool) -> list[CompiledRule]:
        if (uncertain, learning) not in self._rules:
            wanted = [
                number
                for number, rule in enumerate(self.program.rules)
                if rule.weight != 0 or (learning and not rule.frozen)
            ]
            self._rules[uncertain, learning] = [
                CompiledRule(self.program, family, self.constants, uncertain)
                for family in families(self.program, wanted)
            ]
        return self._rules[uncertain, learning]


def compiled(program: Program) -> Compiled:
    attributes = vars(program)  # as `cached_property` would; a program cannot be a cache's key
    if "_compiled" not in attributes:
        attributes["_compiled"] = Compiled(program)
    return attributes["_compiled"]
