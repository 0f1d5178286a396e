"""From the parse tree of one statement to its node in `jointie.mln.language.syntax`."""

from __future__ import annotations

import math
from typing import Any

from lark import Token, Tree

from jointie.mln.errors import unknown
from jointie.mln.language import syntax, tokens
from jointie.mln.language.checker import check_arity
from jointie.mln.language.conditions import FUNCTIONS
from jointie.mln.language.counts import with_outer_variables
from jointie.mln.language.grammar import Source
from jointie.mln.language.syntax import (
    Atom,
    Call,
    Constant,
    Expression,
    Formula,
    Predicate,
    Variable,
)

MAX_COUNT = MAX_OFFSET = 1_000_000_000

_CONNECTIVES = {"conjunction": "AND", "disjunction": "OR", "negation": "NOT"}
_NEEDS_WEIGHT = "a rule needs a weight in front, or a period at its end to be hard"


class Statement:
    """Reads one parse tree as the part of a program that it stands for."""

    def __init__(self, source: Source, tree: Tree, predicates: dict[str, Predicate]) -> None:
        self.source = source
        self.tree = tree
        self.children: list[Any] = tree.children
        self.predicates = predicates
        self.error = source.error
        self.numeric_variables: set[str] = set()
        self.has_sums = False

    def declaration(self) -> Predicate | None:
        match self.tree:
            case Tree("closed", [_, Tree(_, [name, *arguments])]):
                closed = True
            case Tree("rule", [None, None, None, Tree("application", [name, *arguments]), None]):
                closed = False
            case _:
                return None
        types, labels, marks = [], [], set()
        for index, argument in enumerate(arguments):
            words = argument.children if getattr(argument, "data", "") == "column" else [argument]
            if getattr(words[0], "type", "") != "NAME":
                raise self.error(f"expected the name of a type; {_NEEDS_WEIGHT}", argument)
            types.append(str(words[0]))
            if words[-1] in ("!", "?"):
                labels.append(index)
                marks.add(str(words[-1]))
            if len(marks) > 1:
                raise self.error("a key has exactly one label (!) or at most one (?)", words[-1])
        place = self.source.place(name)
        declared = Predicate(str(name), tuple(types), closed, tuple(labels), place, "?" in marks)
        if (earlier := self.predicates.get(declared.name, declared)) != declared:
            raise self.error(f"'{name}' is declared at {earlier.place}; {_NEEDS_WEIGHT}", name)
        return declared

    def rule(self, comment: str) -> syntax.Rule:
        label, frozen, weight, formula, period = self.children
        if not weight and not period:
            raise self.error(_NEEDS_WEIGHT, self.tree)
        if weight and period:
            raise self.error("a rule has a weight or a period, not both", period)
        value: float | Variable = math.inf
        if weight and weight.type == "NAME":
            value = Variable(str(weight), place=self.source.place(weight))
        elif weight:
            value = self.number(weight)
        formula = self.formula(formula)
        return syntax.Rule(
            with_outer_variables(formula) if self.has_sums else formula,
            value,
            frozen is not None,
            label and tokens.unquote(label, self.source.place(label)),
            self.source.place(self.tree),
            self.source.words(self.tree),
            comment,
        )

    def definition(self) -> syntax.Definition:
        prior, head, arrow, body, _ = self.children
        if prior and arrow != ":=":
            raise self.error("priorProb belongs on a ':=' rule", prior)
        if prior and not 0 <= float(prior) <= 1:
            raise self.error(f"a probability lies between 0 and 1, found {prior}", prior)
        return syntax.Definition(
            self.atom(head),
            self.literals(body),
            prior and float(prior),
            self.source.place(self.tree),
            self.source.words(self.tree),
        )

    def domain(self) -> tuple[str, list[str]]:
        _, name, *members = self.children
        types = {kind for predicate in self.predicates.values() for kind in predicate.types}
        if name not in types:
            raise unknown("type", name, types, self.source.place(name))
        return str(name), [self.constant(one, syntax.is_numeric(name)).text for one in members]

    def setting(self) -> tuple[str, float]:
        directive, name, written = self.children
        if self.predicate(name).closed:
            raise self.error(f"'{name}' is closed, so it has no scores for {directive}", name)
        number = self.number(written)
        if directive == "#threshold" and not 0 < number < 1:
            raise self.error(f"a threshold lies between 0 and 1, found {written}", written)
        return str(name), number

    def inverse(self) -> syntax.Inverse:
        left, sign, right, _ = self.children
        if sign != "=":
            raise self.error("expected '=', as in #inverse Before(a, b) = After(b, a)", sign)
        return syntax.Inverse(self.atom(left), self.atom(right), self.source.place(left))

    def structure(self) -> syntax.Structure:
        directive, name = self.children
        predicate = self.predicate(name)
        if predicate.closed:
            raise self.error(f"'{name}' is closed, and {directive} needs an open predicate", name)
        if len(predicate.types) != 2 or len(set(predicate.types)) != 1:
            found = f"{name}({', '.join(predicate.types)})"
            raise self.error(f"{directive} needs two columns of one type, found {found}", name)
        return syntax.Structure(directive[1:], str(name), self.source.place(directive))

    def formula(self, node: Any) -> Formula:
        match node:
            case Tree("application"):
                return self.atom(node)
            case Tree("comparison", children) if any(node.find_data("count")):
                return self.comparison(*children)
            case Tree("condition") if any(node.find_data("count")):
                raise self.error("a count is compared outside [ ]", node)
            case Tree("condition" | "comparison"):
                return syntax.Condition(self.expression(node))
            case Tree("negation", [_, part]):
                return syntax.Not(self.formula(part))
            case Tree("conjunction", parts):
                return syntax.And(tuple(map(self.formula, parts)))
            case Tree("disjunction", parts):
                return syntax.Or(tuple(map(self.formula, parts)))
            case Tree("implies", [body, head]):
                return syntax.Implies(self.formula(body), self.formula(head))
            case Tree("iff", [left, right]):
                return syntax.Iff(self.formula(left), self.formula(right))
            case Tree("exists", [_, names, body]):
                return syntax.Exists(self.names(names), self.formula(body))
            case Tree("count", [word, *_]):
                raise self.error(f"compare the {word} with a number, by '<=', '>=' or '='", node)
        raise self.error("expected an atom such as P(x), or a comparison", node)

    def comparison(self, left: Any, sign: Any, right: Any) -> Formula:
        match left, right:
            case Tree("count", ["COUNT", *_]), Token("NUMBER"):
                self.check_limit(sign, right)
        differs = sign in ("!=", "<>")
        amounts = self.expression(left), self.expression(right)
        comparison = syntax.Comparison(amounts[0], "=" if differs else str(sign), amounts[1])
        return syntax.Not(comparison) if differs else comparison

    def check_limit(self, sign: str, written: Token) -> None:
        limit = self.number(written) + {"<": -1, ">": 1}.get(sign, 0)
        if not limit.is_integer() or limit > MAX_COUNT:
            raise self.error(f"a count is a whole number from 0 to {MAX_COUNT:,}", written)
        if limit < 0:
            holds = "never" if sign in ("<", "<=", "=") else "always"
            raise self.error(f"a count is at least 0, so '{sign} {written}' {holds} holds", written)

    def count(self, word: Any, listed: Any, body: Any) -> syntax.Count:
        names, parts = self.names(listed), self.literals(body)
        if word == "COUNT":
            return syntax.Count(names, parts)
        if len(names) > 1:
            message = "SUM names only the variable to add up; it runs over its others unasked"
            raise self.error(message, listed)
        self.has_sums = True
        names = tuple(dict.fromkeys(names + syntax.free_variables(syntax.And(parts))))
        return syntax.Count(names, parts, summed=True)

    def literals(self, node: Any) -> tuple[Formula, ...]:
        conjuncts = node.children if getattr(node, "data", "") == "conjunction" else [node]
        parts = tuple(map(self.formula, conjuncts))
        for conjunct, part in zip(conjuncts, parts, strict=True):
            plain = part.part if isinstance(part, syntax.Not) else part
            if not isinstance(plain, Atom | syntax.Condition):
                raise self.error("expected literals and conditions, joined by commas", conjunct)
        return parts

    def names(self, tree: Any) -> tuple[str, ...]:
        names = tuple(self.variable(name).name for name in tree.children)
        if len(set(names)) < len(names):
            raise self.error("a variable is listed twice", tree)
        return names

    def predicate(self, name: Token) -> Predicate:
        if name in self.predicates:
            return self.predicates[name]
        if name in FUNCTIONS:
            raise self.error(f"unknown predicate '{name}'; a function goes in [ ]", name)
        error = unknown("predicate", name, self.predicates, self.source.place(name))
        match self.children:
            case [None, None, None, Tree("application"), "."]:
                raise self.error(f"{error.message} (a declaration has no period)", name)
        raise error

    def atom(self, tree: Any) -> Atom:
        name, *arguments = tree.children
        predicate, place = self.predicate(name), self.source.place(name)
        check_arity(predicate, len(arguments), place)
        terms = map(self.term, arguments, map(syntax.is_numeric, predicate.types))
        return Atom(predicate.name, tuple(terms), place)

    def term(self, node: Any, numeric: bool = False) -> syntax.Term:
        match node:
            case Tree("per_constant", [Token() as first, Token() as second]):
                return self.variable(second if first == "+" else first, per_constant=True)
            case Token("NAME") if tokens.is_variable(node):
                if numeric:
                    self.numeric_variables.add(str(node))
                return self.variable(node)
            case Token():
                return self.constant(node, numeric)
            case Tree("operation", [Token("NAME"), "+" | "-", Token("NUMBER")] as children):
                return self.offset(*children)
            case Tree("column", [*_, "!" | "?" as mark]):
                raise self.error(f"'{mark}' marks a key in a declaration, not in a rule", node)
        raise self.error("expected a variable, a constant or an offset such as i + 1", node)

    def offset(self, name: Any, sign: Any, number: Any) -> syntax.Offset:
        by = self.number(number)
        if not (by.is_integer() and abs(by) <= MAX_OFFSET):
            raise self.error(f"an offset is a whole number up to {MAX_OFFSET:,}", name)
        return syntax.Offset(self.variable(name), int(by if sign == "+" else -by))

    def variable(self, name: Token, per_constant: bool = False) -> Variable:
        if not tokens.is_variable(name):
            raise self.error("expected a variable, which starts with a lower-case letter", name)
        return Variable(str(name), per_constant, self.source.place(name))

    def constant(self, token: Token, numeric: bool) -> Constant:
        place = self.source.place(token)
        text = tokens.unquote(token, place) if token.type == "STRING" else str(token)
        return Constant(tokens.numeric_text(text, place) if numeric else text)

    def number(self, token: Token) -> float:
        if not math.isfinite(number := float(token)):
            raise self.error(f"{token} is too large a number", token)
        return number

    def expression(self, node: Any) -> Expression:
        match node:
            case Token():
                return self.term(node)
            case Tree("count", children):
                return self.count(*children)
            case Tree("condition", [test]):
                return self.expression(test)
            case Tree("comparison", [Token() as left, "=" | "!=" | "<>" as sign, Token() as right]):
                numeric = not self.numeric_variables.isdisjoint((left, right))
                terms = (self.term(side, numeric and side.type != "NAME") for side in (left, right))
                return Call("=" if sign == "=" else "!=", tuple(terms))
            case Tree("comparison" | "operation", [left, Token() as name, right]):
                operands = [left, right]
            case Tree("prefix" | "application", [Token() as name, *operands]):
                pass
            case Tree("conjunction" | "disjunction" | "negation" as kind, parts):
                operands = parts[1:] if kind == "negation" else parts
                return Call(_CONNECTIVES[kind], tuple(map(self.expression, operands)))
            case _:
                raise self.error("expected a test on constants, such as [a < b]", node)
        if name in self.predicates and name not in FUNCTIONS:
            raise self.error(f"'{name}' is a predicate, and a condition holds no atoms", name)
        function = "!=" if name == "<>" else str(name)
        if function not in FUNCTIONS:
            raise unknown("function", name, FUNCTIONS, self.source.place(name))
        return Call(function, tuple(map(self.expression, operands)))
