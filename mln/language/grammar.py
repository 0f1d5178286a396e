"""From the text of a rule file to a parse tree, or to a syntax error."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache, cached_property
from itertools import chain, islice, tee
from typing import Any

from lark import Lark, Token, Tree, UnexpectedCharacters, UnexpectedToken
from lark.lark import PostLex

from jointie.mln.errors import InputError, Place
from jointie.mln.language import tokens
from jointie.mln.language.conditions import FUNCTIONS

MAX_NESTING = 100
_TOO_DEEP = f"the formula is nested more than {MAX_NESTING} deep"

Node = Tree | Token

# Formulas and conditions share one ladder of operators, and a declaration reads as an atom with no
# weight or period. `parser` tells them apart, which lets it explain what is wrong.
GRAMMAR = r"""
start: statement*

?statement: [_LABEL STRING] [FROZEN] [weight] formula [PERIOD]           -> rule
    | CLOSED application                                                 -> closed
    | [_PRIOR NUMBER _RSQB] application (DERIVE | SCOPE) formula PERIOD  -> definition
    | [CLOSED] NAME _DOMAIN (term ("," term)*)? "}"                      -> domain
    | "#include" STRING                                                  -> include
    | SETTING NAME NUMBER                                                -> setting
    | _INVERSE application COMPARE application [PERIOD]                  -> inverse
    | STRUCTURE NAME                                                     -> structure
?weight: WEIGHT "."? | NAME ":"

?formula: implies | implies "<=>" implies                  -> iff
?implies: side | side "=>" implies
?side: disjunction | conjunction ("," conjunction)+        -> conjunction
?disjunction: conjunction (_OR conjunction)*
?conjunction: literal (_AND literal)*
?literal: sum
    | (BANG | NOT) literal                                 -> negation
    | EXIST names formula                                  -> exists
    | sum COMPARE sum                                      -> comparison
?sum: product | sum (PLUS | MINUS | PERCENT) product       -> operation
?product: operand | product (STAR | BITWISE) operand       -> operation
?operand: term | application | ("(" | _GROUP) formula ")"
    | _LSQB formula _RSQB                                  -> condition
    | COUNT "(" names ":" formula ")"                      -> count
    | (MINUS | TILDE) operand                              -> prefix

application: NAME "(" argument ("," argument)* ")"
?argument: sum
    | PLUS NAME                                            -> per_constant
    | sum PLUS                                             -> per_constant
    | NAME NAME [BANG | OPTIONAL]                          -> column
    | NAME (BANG | OPTIONAL)                               -> column
names: NAME ("," NAME)*
?term: NAME | NUMBER | STRING

EXIST.2: /(EXIST|Exist|exist)(?![\w-])/
NOT.2: /NOT(?![\w-])/
_AND.2: /AND(?![\w-])|&&|\^/
_OR.2: /(v|OR)(?![\w-])|\|\|/
COUNT.2: /(COUNT|SUM)(?=\s*\([\w\s,-]*+:)/
_LABEL.2: /\[\s*Label\s*\]/
_PRIOR.2: /\[\s*priorProb\s*=/
_DOMAIN.2: /=\s*\{/
DEPENDENCY.2: /FD\s*:[\w \t,;>-]*+/
COMPARE: /<=(?!>)|>=|!=|<>|=(?!>)|<(?![<=])|>(?!>)/
BITWISE: /<<|>>|[&|]|\/(?![*\/])/
STAR: /\*\*?/
STRUCTURE: /#(equivalence|acyclic|tree)(?![\w-])/
BANG: "!"
OPTIONAL: "?"
DERIVE: ":-"
SCOPE: ":="
SETTING: /#(scale|threshold)/
_INVERSE: "#inverse"
FROZEN: "@"
PERIOD: "."
PLUS: "+"
MINUS: "-"
PERCENT: "%"
TILDE: "~"
_LSQB: "["
_RSQB: "]"

%declare WEIGHT CLOSED _GROUP
%ignore DEPENDENCY
%ignore COMMENT
%ignore /\s+/
"""
_SPELLINGS = {
    name: getattr(tokens, name).replace("/", r"\/")
    for name in ("NAME", "NUMBER", "STRING", "COMMENT")
}

_GAPS = re.compile(rf"({tokens.STRING})|(?:\s|{tokens.COMMENT})+")

_DEPTH = {"LPAR": 1, "_LSQB": 1, "_PRIOR": 1, "_DOMAIN": 1, "RPAR": -1, "_RSQB": -1, "RBRACE": -1}
_OPERATORS = {"COMPARE", "PLUS", "MINUS", "PERCENT", "STAR", "BITWISE", "TILDE"}
_ENDS_OPERAND = {"NAME", "NUMBER", "STRING", "RPAR", "_RSQB"}
_BETWEEN_STATEMENTS = {"START", "PERIOD", "RBRACE", "FROZEN"}
_STARTS_FORMULA = {"NAME", "BANG", "NOT", "EXIST", "COUNT", "LPAR", "_LSQB"}


class _Context(PostLex):
    """Settles the tokens that have two meanings, since nothing marks the end of a soft rule."""

    def process(self, stream: Iterator[Token]) -> Iterator[Token]:
        edge = [Token("START", "", line=0)] * 2
        shifted = (
            islice(copy, by, None) for by, copy in enumerate(tee(chain(edge, stream, edge), 5))
        )
        depth, bracketed = 0, False
        for earlier, before, token, after, later in zip(*shifted, strict=False):
            kind = token.type
            after_operand = before.type in _ENDS_OPERAND
            may_start = depth == 0 and (after_operand or before.type in _BETWEEN_STATEMENTS)
            may_continue = after_operand and token.line == before.line
            if kind == "NUMBER" and earlier.type != "SETTING":
                signed = token[0] in "+-"
                leads = after.type in _STARTS_FORMULA and after.line == token.line
                if may_start and (leads or not (signed and may_continue)):
                    kind = "WEIGHT"
                elif signed and after_operand:
                    yield token.update("PLUS" if token[0] == "+" else "MINUS", token[0])
                    token = token.update(value=token[1:])
            elif kind == "STAR" and may_start:
                declared = after.type == "NAME" and after not in FUNCTIONS
                leads = declared and later.type in ("LPAR", "_DOMAIN") and later.line == token.line
                if leads or not may_continue:
                    kind = "CLOSED"
            elif kind == "LPAR" and may_start and not may_continue and earlier.type in _OPERATORS:
                kind = "_GROUP"  # the line before ends in `x = y`, and `y(` is no function
            elif token == "^" and bracketed:
                kind = "BITWISE"
            depth += _DEPTH.get(token.type, 0)
            bracketed = kind == "_LSQB" or (bracketed and kind != "_RSQB")
            yield token.update(kind)


@cache
def _parser() -> Lark:
    spellings = "".join(f"{name}: /{pattern}/\n" for name, pattern in _SPELLINGS.items())
    return Lark(
        GRAMMAR + spellings,
        parser="lalr",
        lexer="basic",
        postlex=_Context(),
        propagate_positions=True,
    )


class Source:
    """The text of one rule file."""

    def __init__(self, text: str, name: str) -> None:
        self.text = text
        self.name = name

    @cached_property
    def _lines(self) -> list[str]:
        return self.text.split("\n")

    def place(self, node: Node) -> Place:
        start = node if isinstance(node, Token) else node.meta
        return self._place(start.line or 1, start.column or 1)

    def _place(self, line: int, column: int) -> Place:
        return Place(self.name, line, column, self._lines[line - 1])

    def error(self, message: str, node: Node) -> InputError:
        return InputError(message, self.place(node))

    def words(self, statement: Tree) -> str:
        """The statement on one line, without comments."""
        written = self.text[statement.meta.start_pos : statement.meta.end_pos]
        return _GAPS.sub(lambda found: found[1] or " ", written)

    def comment_beside(self, statement: Tree) -> str:
        """The ``//`` comment that follows the statement on its last line."""
        rest = self._lines[statement.meta.end_line - 1][statement.meta.end_column - 1 :].strip()
        return rest.lstrip("/").strip() if rest.startswith("//") else ""

    def comment_above(self, statement: Tree) -> str:
        """The lines of ``//`` comments directly above the statement, as one."""
        first = last = statement.meta.line - 1
        while first > 0 and self._lines[first - 1].lstrip().startswith("//"):
            first -= 1
        return " ".join(line.strip().lstrip("/").strip() for line in self._lines[first:last])

    def check_precedence(self, statement: Tree) -> None:
        """`%` and the bitwise operators bind as in Tuffy, which is not as in Python or C."""
        for outer in statement.find_data("operation"):
            children: list[Any] = outer.children
            left, sign, right = children
            for inner in (left, right):
                if getattr(inner, "data", "") != "operation" or self._is_apart(inner, sign):
                    continue
                other = inner.children[1]
                is_bitwise = sign != other and not {sign, other} <= {"+", "-", "*", "/", "%"}
                is_late_modulo = sign == "%" and (other in ("+", "-") or inner is right)
                if is_bitwise or is_late_modulo:
                    message = f"use parentheses to say whether '{sign}' or '{other}' comes first"
                    raise self.error(message, sign)

    def _is_apart(self, operand: Tree, sign: Token) -> bool:
        """Whether a parenthesis stands between them, which the tree leaves out."""
        before = self.text[operand.meta.end_pos : sign.start_pos]
        after = self.text[sign.end_pos : operand.meta.start_pos]
        return ")" in before or "(" in after

    def statements(self) -> list[Tree]:
        try:
            parser, token = _parser().parse_interactive(self.text), None
            for token in parser.iter_parse():
                # Refuses a huge nest at once. No level takes more than a few places on the stack.
                if len(parser.parser_state.state_stack) > 5 * MAX_NESTING:
                    raise self.error(_TOO_DEEP, token)
            statements = parser.feed_eof(token).children
        except UnexpectedCharacters as error:
            message = tokens.stray(self.text, error.pos_in_stream or 0)
            raise InputError(message, self._place(error.line, error.column)) from None
        except UnexpectedToken as error:
            raise self.error(_complaint(error), error.token) from None
        for statement in statements:
            level = [statement]
            for _ in range(MAX_NESTING):
                level = [part for tree in level for part in tree.children if isinstance(part, Tree)]
                if not level:
                    break
            else:
                raise self.error(_TOO_DEEP, statement)
        return statements


def _complaint(error: UnexpectedToken) -> str:
    token, accepted = error.token, error.accepts or error.expected
    found = "the end of the file" if token.type == "$END" else f"'{token}'"
    if token.type in ("_OR", "COMMA") and "$END" in accepted:
        return f"{found} is ambiguous here; use parentheses to group ',' and 'v'"
    if token in tokens.KEYWORDS and "NAME" in accepted:
        return f"{found} is a reserved word; rename the variable or quote the constant"
    for kind, expected in _EXPECTED:
        if kind in accepted:
            return f"expected {expected}, found {found}"
    return f"did not expect {found}"


_EXPECTED = (  # the first that the parser would accept is the one worth naming
    ("$END", "a declaration or a rule"),
    ("RPAR", "',' or ')'"),
    ("_RSQB", "']'"),
    ("RBRACE", "',' or '}'"),
    ("EXIST", "a formula"),
    ("NAME", "a name"),
    ("NUMBER", "a number"),
    ("STRING", "a string in double quotes"),
    ("PERIOD", "a period"),
    ("LPAR", "'('"),
)
