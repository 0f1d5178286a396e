"""From a program back to text that parses to the same program."""

from __future__ import annotations

import textwrap
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any

from jointie.mln.constants import text_of
from jointie.mln.language.syntax import (
    And,
    Atom,
    Call,
    Comparison,
    Condition,
    Constant,
    Count,
    Definition,
    Exists,
    Expression,
    Formula,
    Iff,
    Implies,
    Inverse,
    Not,
    Offset,
    Or,
    Predicate,
    Program,
    Rule,
    Variable,
)
from jointie.mln.language.tokens import quote, spell

_BINDING = {Exists: 0, Iff: 1, Implies: 2, Or: 3, And: 4}  # anything else binds tighter
_COMPARISONS = ("=", "!=", "<", "<=", ">", ">=")


def program_text(program: Program) -> str:
    sections = (
        map(declaration_text, program.predicates.values()),
        (_domain_text(program, name) for name in program.domains),
        (f"#scale {name} {number_text(factor)}" for name, factor in program.scales.items()),
        (f"#threshold {name} {number_text(at)}" for name, at in program.thresholds.items()),
        map(inverse_text, program.inverses),
        (structure.text for structure in program.structures),
        (f"{atom_text(name, row)}." for name, rows in program.facts.items() for row in rows),
        (definition_text(definition, ":-") for definition in program.derivations),
        (definition_text(definition, ":=") for definition in program.scopes),
        _commented(program.rules),
    )
    return "\n".join(filter(None, ("".join(f"{line}\n" for line in lines) for lines in sections)))


def _domain_text(program: Program, name: str) -> str:
    star = "*" if name in program.closed_types else ""
    return f"{star}{name} = {{{', '.join(map(spell, program.domains[name]))}}}"


def _commented(rules: Iterable[Rule]) -> Iterator[str]:
    """Each run of rules that share a comment stands under it, apart from the others."""
    for at, (comment, run) in enumerate(groupby(rules, lambda rule: rule.comment)):
        if at > 0:
            yield ""
        for line in textwrap.wrap(comment, 97, break_long_words=False, break_on_hyphens=False):
            yield f"// {line}"
        yield from map(rule_text, run)


def inverse_text(inverse: Inverse) -> str:
    return f"#inverse {formula_text(inverse.left)} = {formula_text(inverse.right)}"


def declaration_text(predicate: Predicate) -> str:
    columns = (
        kind + predicate.mark if at in predicate.labels else kind
        for at, kind in enumerate(predicate.types)
    )
    return f"{'*' if predicate.closed else ''}{predicate.name}({', '.join(columns)})"


def definition_text(definition: Definition, arrow: str) -> str:
    prior = "" if definition.prior is None else f"[priorProb={number_text(definition.prior)}] "
    return f"{prior}{formula_text(definition.head)} {arrow} {_joined(', ', definition.body)}."


def rule_text(rule: Rule) -> str:
    label = "" if rule.label is None else f"[Label] {quote(rule.label)} "
    start = f"{label}@" if rule.frozen else label
    formula = formula_text(rule.formula)
    if isinstance(rule.weight, Variable):
        return f"{start}{rule.weight.name}: {formula}"
    return f"{start}{formula}." if rule.hard else f"{start}{number_text(rule.weight)} {formula}"


def number_text(number: float) -> str:
    """The shortest text that reads back exactly."""
    return repr(float(number)).removesuffix(".0")


def atom_text(predicate: str, constants: Iterable[Any]) -> str:
    return f"{predicate}({', '.join(spell(text_of(constant)) for constant in constants)})"


def formula_text(formula: Formula) -> str:
    match formula:
        case Atom(predicate, terms):
            return f"{predicate}({', '.join(map(expression_text, terms))})"
        case Condition(Call(sign, (Variable(), Variable() | Constant())) as test) if (
            sign in _COMPARISONS
        ):
            return expression_text(test)
        case Condition(test):
            return f"[{expression_text(test)}]"
        case Not(Condition(test)):
            return f"![{expression_text(test)}]"
        case Not(Comparison() as comparison):
            return f"!({formula_text(comparison)})"
        case Not(part):
            return f"!{_inside(And, part)}"
        case And(parts):
            return _joined(" ^ ", parts)
        case Or(parts):
            return " v ".join(_inside(And, part) for part in parts)
        case Implies(And(parts), head):
            return f"{_joined(', ', parts)} => {_inside(Implies, head)}"
        case Implies(body, head):
            return f"{_inside(Implies, body)} => {_inside(Implies, head)}"
        case Iff(left, right):
            return f"{_inside(Implies, left)} <=> {_inside(Implies, right)}"
        case Exists(variables, body):
            return f"EXIST {', '.join(variables)} {formula_text(body)}"
        case Comparison(left, sign, right):
            text = f"{expression_text(left)} {sign} {expression_text(right)}"
            # A number at the start of a rule would read as its weight.
            return text if text.startswith(("COUNT(", "SUM(")) else f"({text})"


def expression_text(expression: Expression) -> str:
    match expression:
        case Variable(name, per_constant):
            return f"+{name}" if per_constant else name
        case Constant(text):
            return spell(text)
        case Offset(variable, by):
            return f"{variable.name} {'-' if by < 0 else '+'} {abs(by)}"
        case Count(variables, parts, summed):
            start = f"SUM({variables[0]}" if summed else f"COUNT({', '.join(variables)}"
            return f"{start}: {_joined(', ', parts)})"
        case Call("-" | "~" | "NOT" as operator, (operand,)):
            return f"{operator}({expression_text(operand)})"
        case Call(name, arguments) if not _is_operator(name):
            return f"{name}({', '.join(map(expression_text, arguments))})"
        case Call(operator, operands):
            return f" {operator} ".join(_operand_text(operator, operand) for operand in operands)


def _is_operator(name: str) -> bool:
    return not name[0].islower()


def _operand_text(operator: str, operand: Expression) -> str:
    """Parentheses round every inner operation, since `%` binds in an unusual way here."""
    text = expression_text(operand)
    if not isinstance(operand, Call) or not _is_operator(operand.function):
        return text
    is_plain = operator in _COMPARISONS or (operator.isalpha() and not operand.function.isalpha())
    return text if is_plain else f"({text})"


def _inside(connective: type, part: Formula) -> str:
    text = formula_text(part)
    return f"({text})" if _BINDING.get(type(part), 5) <= _BINDING[connective] else text


def _joined(separator: str, parts: Iterable[Formula]) -> str:
    return separator.join(_inside(And, part) for part in parts)
