"""The mistakes in a program that its grammar lets through."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from jointie.mln.errors import InputError, Place, unknown
from jointie.mln.language.conditions import kind_of
from jointie.mln.language.counts import linear_form
from jointie.mln.language.syntax import (
    And,
    Atom,
    Call,
    Comparison,
    Condition,
    Constant,
    Definition,
    Exists,
    Expression,
    Formula,
    Inverse,
    Not,
    Offset,
    Predicate,
    Program,
    Rule,
    Variable,
    atoms_in,
    compared_constants,
    is_numeric,
    parts_of,
    variable_in,
)
from jointie.mln.notes import Notes


def check(program: Program, as_tuffy: bool = False) -> Program:
    """The program, if it makes sense. ``as_tuffy`` only warns of the slips that Tuffy accepts."""
    notes = _Notes(as_tuffy)
    program = _with_closed_weight_tables(program, notes)
    for rule in program.rules:
        _check_rule(rule, _check_variables(program, (rule.formula,), rule.place, notes))
    for definition in (*program.derivations, *program.scopes):
        formulas = (definition.head, *definition.body)
        scope = _check_variables(program, formulas, definition.place, notes)
        if scope.per_constant:
            raise InputError("'+' belongs in a weighted rule", scope.per_constant[0].place)
    program = _without_idle_scopes(program, notes)
    for structure in program.structures:
        if program.predicates[structure.predicate].closed:
            raise InputError("a table of weights can have no structure", structure.place)
    for inverse in program.inverses:
        _check_inverse(program, inverse)
    _check_strata(program.derivations)
    if not as_tuffy:  # which runs each `:=` rule once, in the order of the file
        _check_strata(program.scopes)
    _check_derivations(program, notes)
    return replace(program, warnings=tuple(notes.summary()))


def reads_only_facts(predicate: str) -> str:
    """The complaint about a `:-` rule whose body has a predicate that inference decides."""
    return (
        f"':-' reads only facts, and would miss what inference decides about {predicate}; to"
        " constrain the answer, write a rule with '=>', or #acyclic; to make candidates, write ':='"
    )


def check_member(program: Program, kind: str, text: str, place: Place | None = None) -> None:
    if kind in program.closed_types and text not in program.domains[kind]:
        error = unknown(kind, text, program.domains[kind])
        raise InputError(f"{error.message} (the type is closed)", place)


def check_arity(predicate: Predicate, found: int, place: Place | None) -> None:
    if found != (expected := len(predicate.types)):
        declared = f"{predicate.name}({', '.join(predicate.types)})"
        takes = f"{expected} argument{'s' if expected > 1 else ''}"
        raise InputError(f"{declared} takes {takes}, found {found}", place)


class _Notes(Notes):
    def __init__(self, as_tuffy: bool) -> None:
        super().__init__()
        self.as_tuffy = as_tuffy

    def slip(self, kind: str, place: Place | None, message: str) -> None:
        """Valid for Tuffy, but almost surely not what was meant."""
        if not self.as_tuffy:
            raise InputError(message, place)
        self.add(kind, place, message)


@dataclass
class _Scope:
    """What is known about the variables of a rule, or of one quantifier in it."""

    notes: _Notes
    types: dict[str, str] = field(default_factory=dict)
    tested: list[Variable] = field(default_factory=list)
    per_constant: list[Variable] = field(default_factory=list)
    shifted: set[str] = field(default_factory=set)  # they have an offset somewhere
    in_tables: set[str] = field(default_factory=set)  # in a numeric column of a closed predicate

    def use(self, variable: Variable, kind: str, closed: bool) -> None:
        earlier = self.types.setdefault(variable.name, kind)
        if earlier != kind and not (is_numeric(earlier) and is_numeric(kind)):
            message = f"'{variable.name}' has the types {earlier} and {kind}; it ranges over both"
            self.notes.add("variable of two types", variable.place, message)
        if variable.per_constant:
            self.per_constant.append(variable)
        if closed and is_numeric(kind):
            self.in_tables.add(variable.name)


def _with_closed_weight_tables(program: Program, notes: _Notes) -> Program:
    """Tuffy takes weights from a table without a star, whose atoms are then just the evidence."""
    predicates = dict(program.predicates)
    for rule in program.rules:
        if isinstance(rule.weight, Variable):
            tables = [
                predicates[atom.predicate]
                for atom in atoms_in(rule.formula)
                for term, kind in zip(atom.terms, predicates[atom.predicate].types, strict=True)
                if term == rule.weight and is_numeric(kind)
            ]
            if tables and not any(table.closed for table in tables):
                name = tables[0].name
                predicates[name] = replace(tables[0], closed=True)
                message = f"{name} gives weights, so it is read as closed; declare it as *{name}"
                notes.add(f"weights {name}", rule.place, message)
    return replace(program, predicates=predicates)


def _without_idle_scopes(program: Program, notes: _Notes) -> Program:
    """Tuffy takes `:=` on a closed predicate, to no effect."""
    scopes = []
    for scope in program.scopes:
        name = scope.head.predicate
        if program.predicates[name].closed and scope.prior is None:
            message = f"{name} is closed, so ':=' has no effect; derive its facts with ':-'"
            notes.slip("idle scope", scope.place, message)
        else:
            scopes.append(scope)
    return replace(program, scopes=tuple(scopes))


def _check_derivations(program: Program, notes: _Notes) -> None:
    """Whether an open predicate also has scores is known only with the data."""
    decided = {scope.head.predicate for scope in program.scopes} | {*program.inverted_predicates}
    for definition in program.derivations:
        for atom in atoms_in(And(definition.body)):
            name = atom.predicate
            if name in decided or (notes.as_tuffy and not program.predicates[name].closed):
                notes.slip(f"':-' over {name}", atom.place, reads_only_facts(name))


def _check_inverse(program: Program, inverse: Inverse) -> None:
    structured = {structure.predicate: structure for structure in program.structures}
    sides = []
    for atom in (inverse.left, inverse.right):
        predicate = program.predicates[atom.predicate]
        if predicate.closed:
            message = f"'{predicate.name}' is closed; derive the other spelling of a fact with ':-'"
            raise InputError(message, atom.place)
        if predicate.name in structured:
            message = f"`{structured[predicate.name].text}` needs each pair in one spelling"
            raise InputError(f"{message}, so {predicate.name} can have no #inverse", atom.place)
        types: dict[str, str] = {}
        for term, kind in zip(atom.terms, predicate.types, strict=True):
            if isinstance(term, Constant):
                check_member(program, kind, term.text, atom.place)
            elif isinstance(term, Offset) or term.per_constant or term.name in types:
                raise InputError("#inverse takes constants and different variables", atom.place)
            else:
                types[term.name] = kind
        sides.append(types)
    if sides[0] != sides[1]:
        message = "both sides of #inverse need the same variables, in columns of the same types"
        raise InputError(message, inverse.place)
    if inverse.left == inverse.right:
        message = "both sides of #inverse are the same; swap the variables on one side"
        raise InputError(message, inverse.place)


def _check_rule(rule: Rule, scope: _Scope) -> None:
    weight = rule.weight
    if not any(atoms_in(rule.formula)):
        raise InputError("a rule needs at least one atom", rule.place)
    for variable in scope.per_constant:
        if rule.hard or isinstance(weight, Variable):
            raise InputError("'+' needs a rule with a number as weight", variable.place)
        if variable.name in scope.shifted:
            raise InputError("'+' cannot mark a variable that has an offset", variable.place)
    if isinstance(weight, Variable) and weight.name not in scope.in_tables:
        if weight.name not in scope.types:
            raise unknown("weight variable", weight.name, scope.types, weight.place)
        message = f"the weight '{weight.name}' must come from a float_ column of a closed predicate"
        raise InputError(message, weight.place)


def _check_variables(
    program: Program, formulas: Sequence[Formula], place: Place | None, notes: _Notes
) -> _Scope:
    free = _Scope(notes)

    def visit(formula: Formula, bound: dict[str, _Scope]) -> None:
        match formula:
            case Atom(name, terms):
                predicate = program.predicates[name]
                for term, kind in zip(terms, predicate.types, strict=True):
                    if variable := variable_in(term):
                        scope = bound.get(variable.name, free)
                        scope.use(variable, kind, predicate.closed)
                        if isinstance(term, Offset):
                            scope.shifted.add(variable.name)
                    elif isinstance(term, Constant):
                        check_member(program, kind, term.text, formula.place)
            case Condition(test):
                visit_test(test, bound)
            case Comparison():
                try:
                    counts, limit = linear_form(formula)
                except InputError as error:
                    raise InputError(error.message, place) from None
                visit_test(Call("<=", (Constant("0"), limit)), bound)  # it must be a number
                for _, count in counts:
                    visit_quantified(count.variables, count.parts, bound)
            case Exists(names, body):
                visit_quantified(names, (body,), bound)
            case _:
                for part in parts_of(formula):
                    visit(part, bound)

    def visit_test(test: Expression, bound: dict[str, _Scope]) -> None:
        _check_test(test, place)
        for variable in _variables(test):
            bound.get(variable.name, free).tested.append(variable)

    def visit_quantified(
        names: tuple[str, ...], parts: Iterable[Formula], bound: dict[str, _Scope]
    ) -> None:
        inner = _Scope(notes)
        for part in parts:
            visit(part, bound | dict.fromkeys(names, inner))
        for name in names:
            if name not in inner.types:
                raise InputError(f"the quantified '{name}' occurs in no atom", place)
        for variable in inner.per_constant:
            raise InputError("'+' cannot mark a quantified variable", variable.place)

    for formula in formulas:
        visit(formula, {})
    for variable in free.tested:
        if variable.name not in free.types:
            hint = "; a minus needs spaces around it" if "-" in variable.name else ""
            message = f"the variable '{variable.name}' of a condition occurs in no atom{hint}"
            raise InputError(message, variable.place)
    whole = And(tuple(formulas))
    _check_spacing(whole, notes)
    for variable, constant in compared_constants(whole):
        if variable.name in free.types:
            check_member(program, free.types[variable.name], constant.text, variable.place)
    return free


def _check_spacing(formula: Formula, notes: _Notes) -> None:
    """A name may hold a minus, so ``i-1`` is one variable, which has nothing to do with ``i``."""
    terms = (term for atom in atoms_in(formula) for term in atom.terms)
    variables = {variable.name: variable for variable in map(variable_in, terms) if variable}
    for name, variable in variables.items():
        before, _, after = name.rpartition("-")
        if before in variables and (after.isdecimal() or after in variables):
            message = f"{name} is one variable; rename it, or write {before} - {after} to subtract"
            notes.slip("unspaced offset", variable.place, message)


def _check_test(test: Expression, place: Place | None) -> None:
    try:
        if kind_of(test) != "b":
            raise InputError("a condition must be a test such as a < b, not a plain value")
    except InputError as error:
        raise InputError(error.message, place) from None


def _variables(expression: Expression) -> Iterator[Variable]:
    if isinstance(expression, Variable):
        yield expression
    elif isinstance(expression, Call):
        for argument in expression.arguments:
            yield from _variables(argument)


def _check_strata(derivations: tuple[Definition, ...]) -> None:
    """A predicate that depends on its own negation has no one fixpoint."""
    uses: dict[str, set[str]] = {}
    for definition in derivations:
        names = (atom.predicate for part in definition.body for atom in atoms_in(part))
        uses.setdefault(definition.head.predicate, set()).update(names)
    for definition in derivations:
        head = definition.head.predicate
        for atom in (
            a for part in definition.body if isinstance(part, Not) for a in atoms_in(part)
        ):
            reached, frontier = set(), {atom.predicate}
            while frontier:
                reached |= frontier
                frontier = {used for name in frontier for used in uses.get(name, ())} - reached
            if head in reached:
                message = f"'{head}' is derived from its own negation, through '!{atom.predicate}'"
                raise InputError(message, atom.place)
