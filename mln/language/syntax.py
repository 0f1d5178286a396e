"""A rule file as a tree. Positions take no part in comparisons, so equal trees mean the same."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any, get_args

from jointie.mln.errors import Place, unknown
from jointie.mln.notes import Note


@dataclass(frozen=True)
class Variable:
    name: str
    per_constant: bool = False  # written `+x`: the rule has one weight for each value
    place: Place | None = field(default=None, compare=False, repr=False)


@dataclass(frozen=True)
class Constant:
    text: str  # unquoted: `Rome` and `"Rome"` are one constant, as are `1` and `"1"`


@dataclass(frozen=True)
class Offset:
    """`i - 1` in an atom, which is false where the type has no such whole number."""

    variable: Variable
    by: int


@dataclass(frozen=True)
class Call:
    """An operator or a function inside a condition or a comparison, named as in `conditions`."""

    function: str
    arguments: tuple[Expression, ...]


@dataclass(frozen=True)
class Count:
    """How many bindings of the variables make every part true."""

    variables: tuple[str, ...]
    parts: tuple[Formula, ...]  # literals and conditions
    summed: bool = False  # `SUM`: each binding counts as much as its first variable


Term = Variable | Constant | Offset
Expression = Variable | Constant | Offset | Call | Count


@dataclass(frozen=True)
class Atom:
    predicate: str
    terms: tuple[Term, ...]
    place: Place | None = field(default=None, compare=False, repr=False)


@dataclass(frozen=True)
class Condition:
    """A test on constants, such as `i != j` or `[abs(a - b) <= 3]`."""

    test: Expression


@dataclass(frozen=True)
class Not:
    part: Formula


@dataclass(frozen=True)
class And:
    parts: tuple[Formula, ...]


@dataclass(frozen=True)
class Or:
    parts: tuple[Formula, ...]


@dataclass(frozen=True)
class Implies:
    body: Formula
    head: Formula


@dataclass(frozen=True)
class Iff:
    left: Formula
    right: Formula


@dataclass(frozen=True)
class Exists:
    variables: tuple[str, ...]
    body: Formula


@dataclass(frozen=True)
class Comparison:
    """Of two amounts, with a count in at least one: `COUNT(x: P(x)) <= k + 1`."""

    left: Expression
    sign: str  # "<", "<=", "=", ">=" or ">"
    right: Expression


Formula = Atom | Condition | Not | And | Or | Implies | Iff | Exists | Comparison
_NODES = frozenset(get_args(Formula | Expression))
Facts = dict[str, tuple[tuple[str, ...], ...]]


@dataclass(frozen=True)
class Predicate:
    name: str
    types: tuple[str, ...]
    closed: bool = False
    labels: tuple[int, ...] = ()  # columns marked `!`: the others determine exactly one value
    place: Place | None = field(default=None, compare=False, repr=False)
    optional: bool = False  # they are marked `?` instead: at most one value

    @property
    def mark(self) -> str:
        return "?" if self.optional else "!"

    @cached_property
    def key_columns(self) -> tuple[int, ...]:
        """Those without a mark."""
        return tuple(column for column in range(len(self.types)) if column not in self.labels)


@dataclass(frozen=True)
class Structure:
    """`#tree Head`: the shape that the true pairs of an open predicate must have."""

    kind: str  # "equivalence", "acyclic" or "tree"
    predicate: str
    place: Place | None = field(default=None, compare=False, repr=False)

    @property
    def text(self) -> str:
        return f"#{self.kind} {self.predicate}"


@dataclass(frozen=True)
class Inverse:
    """`#inverse Rel(a, b, BEFORE) = Rel(b, a, AFTER)`: two spellings of one atom."""

    left: Atom
    right: Atom
    place: Place | None = field(default=None, compare=False, repr=False)


@dataclass(frozen=True)
class Rule:
    formula: Formula
    weight: float | Variable  # inf for a hard rule; a variable reads it from a weight table
    frozen: bool = False  # `@`: learning leaves the weight alone
    label: str | None = None
    place: Place | None = field(default=None, compare=False, repr=False)
    text: str = field(default="", compare=False, repr=False)  # as the user wrote it, on one line
    comment: str = field(default="", compare=False, repr=False)  # beside it or above it

    @property
    def hard(self) -> bool:
        return self.weight == math.inf


@dataclass(frozen=True)
class Definition:
    """`head :- body.`, which derives facts, or `head := body.`, which makes candidates."""

    head: Atom
    body: tuple[Formula, ...]  # literals and conditions
    prior: float | None = None  # `[priorProb=p]`, on `:=` only
    place: Place | None = field(default=None, compare=False, repr=False)
    text: str = field(default="", compare=False, repr=False)


@dataclass(frozen=True)
class Program:
    predicates: dict[str, Predicate]
    rules: tuple[Rule, ...] = ()
    derivations: tuple[Definition, ...] = ()  # `:-`
    scopes: tuple[Definition, ...] = ()  # `:=`
    domains: dict[str, tuple[str, ...]] = field(default_factory=dict)  # `label = {O, N}`
    scales: dict[str, float] = field(default_factory=dict)  # `#scale Span 0.7`
    structures: tuple[Structure, ...] = ()  # at most one for a predicate
    facts: Facts = field(default_factory=dict)  # of closed predicates, shared by all instances
    closed_types: frozenset[str] = frozenset()  # `*label = {O, N}`: they have no other constant
    inverses: tuple[Inverse, ...] = ()
    thresholds: dict[str, float] = field(default_factory=dict)  # `#threshold Span 0.4`
    warnings: tuple[Note, ...] = field(default=(), compare=False)  # about the text

    def predicate(self, name: str, place: Place | None = None) -> Predicate:
        """The one that a user named."""
        if name not in self.predicates:
            raise unknown("predicate", str(name), self.predicates, place)
        return self.predicates[name]

    @cached_property
    def open_predicates(self) -> tuple[str, ...]:
        return tuple(name for name, predicate in self.predicates.items() if not predicate.closed)

    @cached_property
    def clustered_predicates(self) -> tuple[str, ...]:
        """Those under `#equivalence`."""
        return tuple(it.predicate for it in self.structures if it.kind == "equivalence")

    @cached_property
    def declarations(self) -> Program:
        """Just the predicates and their inverses, which results keep."""
        return Program(self.predicates, inverses=self.inverses)

    @cached_property
    def inverted_predicates(self) -> tuple[str, ...]:
        """Those that an `#inverse` names."""
        named = {atom.predicate for pair in self.inverses for atom in (pair.left, pair.right)}
        return tuple(name for name in self.predicates if name in named)


NO_DECLARATIONS = Program({})


@cache
def is_numeric(type_name: str) -> bool:
    """Whether the type, such as `float_` or `int_`, holds numbers instead of symbols."""
    return type_name.startswith(("float", "double", "int")) and type_name.endswith("_")


def parts_of(formula: Formula) -> tuple[Formula, ...]:
    match formula:
        case Not(part) | Exists(_, part):
            return (part,)
        case And(parts) | Or(parts):
            return parts
        case Comparison(left, _, right):
            counts = (*counts_in(left), *counts_in(right))
            return tuple(part for count in counts for part in count.parts)
        case Implies(left, right) | Iff(left, right):
            return (left, right)
    return ()


def atoms_in(formula: Formula) -> Iterator[Atom]:
    if isinstance(formula, Atom):
        yield formula
        return
    for part in parts_of(formula):
        yield from atoms_in(part)


def counts_in(amount: Expression) -> Iterator[Count]:
    if isinstance(amount, Count):
        yield amount
    elif isinstance(amount, Call):
        for argument in amount.arguments:
            yield from counts_in(argument)


def compared_constants(formula: Formula) -> Iterator[tuple[Variable, Constant]]:
    """The two sides of each test such as ``t = Person`` or ``t != Person``."""

    def within(test: Expression) -> Iterator[tuple[Variable, Constant]]:
        match test:
            case Call("=" | "!=", (Variable() as variable, Constant() as constant)):
                yield variable, constant
            case Call("=" | "!=", (Constant() as constant, Variable() as variable)):
                yield variable, constant
            case Call(_, arguments):
                for argument in arguments:
                    yield from within(argument)

    if isinstance(formula, Condition):
        yield from within(formula.test)
    for part in parts_of(formula):
        yield from compared_constants(part)


def marked_variables(*formulas: Formula) -> tuple[str, ...]:
    """The names of those written with a `+`."""
    terms = (term for formula in formulas for atom in atoms_in(formula) for term in atom.terms)
    marked = (it.name for it in terms if isinstance(it, Variable) and it.per_constant)
    return tuple(dict.fromkeys(marked))


def variable_in(term: Term) -> Variable | None:
    if isinstance(term, Constant):
        return None
    return term.variable if isinstance(term, Offset) else term


def free_variables(node: Formula | Expression) -> tuple[str, ...]:
    """The names of the unquantified variables, in order of appearance."""
    children: tuple[Formula | Expression, ...]
    match node:
        case Variable(name) | Offset(Variable(name)):
            return (name,)
        case Constant():
            return ()
        case Atom(_, children) | Call(_, children) | Count(_, children):
            pass
        case Comparison(left, _, right):
            children = (left, right)
        case Condition(test):
            children = (test,)
        case _:
            children = parts_of(node)
    bound = node.variables if isinstance(node, Exists | Count) else ()
    names = (name for child in children for name in free_variables(child))
    return tuple(name for name in dict.fromkeys(names) if name not in bound)


def substitute(node: Any, terms: Mapping[str, Term]) -> Any:
    """The formula or expression with its free variables replaced, where ``terms`` names them."""
    if isinstance(node, Variable):
        return terms.get(node.name, node)
    if isinstance(node, Exists | Count):
        terms = {name: term for name, term in terms.items() if name not in node.variables}
    return map_children(node, lambda child: substitute(child, terms))


def map_children(node: Any, change: Callable[[Any], Any]) -> Any:
    """The node with each of its direct subformulas, terms or arguments changed."""

    def changed(value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple(map(changed, value))
        return change(value) if type(value) in _NODES else value

    return type(node)(**{name: changed(value) for name, value in vars(node).items()})
