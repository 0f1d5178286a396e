"""Damaged rule and evidence files give a result or an `InputError`, and nothing else.

Each test tries a fixed number of seeds, and goes on for ``JOINTIE_FUZZ_SECONDS`` if that is set.
"""

import itertools
import os
import re
import time
from pathlib import Path
from random import Random

import pytest

from jointie.mln.errors import InputError
from jointie.mln.formats.relatives.databases import read_databases
from jointie.mln.formats.relatives.programs import load_any_program
from jointie.mln.grounding import ground
from jointie.mln.language.parser import parse_program
from jointie.mln.language.printer import program_text

DECLARED = "*Near(t, t)\n*Size(t, int_)\nP(t)\nR(t, t)\nL(t, label!)\nO(t, label?)\n*F(t, t?)\n"
RULES = r"""
Near(x, y), !P(x) => R(x, y) v x = y.
[Label] "a" @-1.5e0 EXIST y R(x, y) ^ L(y, +c) <=> (P(x) v O(x + 1, "b c"))
w: Size(x, w), [abs(w - 1) % 2 <= len(concat(x, A)) OR NOT w / 2 = 3] => P(x)
Size(x, k) => COUNT(y: R(x, y), x != y) <= k + 1.
2 SUM(n: P(s), Size(s, n)) - 3 * COUNT(x: O(x, A)) != 40
Near(x + 1, z) :- Near(x, y), Near(y, z).
[priorProb=0.8] R(x, y) := Near(x, y), !Near(y, x).
*label = {A, "b c", 3}
Near(1, 2). Size(3, 900000).
#scale P 0.5 /* a comment */ // and another
#tree R
#equivalence R
#acyclic R
#include "other.mln"
t = {1,...,4}
t G(t)
logx(0.3/0.7)*2 *P(?x) ^ L|O(?x, +?c) v ?x =/= glass
1 (FORALL y Near(x, y) => P(G(y))) => P(x++) v greaterThan(x, succ(x))
P(x') => Exist y R(x', y)
#fixweight
""".strip().splitlines()
EVIDENCE = r"""
Near(1, 2) Near(2, "3")
!P(1) 0.25 P(2) .5 !R(1, 2)
Size(1, 1e3) Size(2, -7.0)
L(1, A) O("é \"q\"", b-c) // a comment
/* another */ ?P(3)
2 = F(x')
t = {1,...,4, "a"}
---
""".strip().splitlines()
ODD = [*"()[]{},.!?*+-|^\"'\\\n#@:=\0é٣²", "1e999", "9" * 5000, "-0", "0", "v", "inf", "/*", "..."]
PIECE = re.compile(r"\w+|\s+|[<=>:/]+|.")
PIECES = sorted({*PIECE.findall("\n".join((DECLARED, *RULES, *EVIDENCE))), *ODD})


def damaged(random, lines):
    pieces = PIECE.findall("\n".join(random.sample(lines, random.randint(1, 3))))
    for _ in range(random.choice([0, 1, 1, 1, 2, 4])):
        at, old = random.randrange(len(pieces) + 1), random.choice([0, 1, 1, 1, 3])
        words = [piece for piece in pieces if piece.isalnum()] or PIECES
        pieces[at : at + old] = random.choice(
            [[], [random.choice(PIECES)], [random.choice(words)], pieces[at : at + 4] * 2]
        )
    return "".join(pieces)


def fuzz(tries, lines, read):
    deadline, accepted = time.monotonic() + float(os.environ.get("JOINTIE_FUZZ_SECONDS", 0)), 0
    for seed in itertools.count():
        if seed >= tries and time.monotonic() > deadline:
            break
        text = damaged(Random(seed), lines)
        try:
            read(text, seed)
            accepted += 1
        except InputError as error:
            assert error.place, f"seed {seed}, {text!r}: {error}"
        except Exception as error:
            error.add_note(f"seed {seed}, {text!r}")
            raise
    print(f"{seed:,} inputs, of which {accepted:,} were accepted")
    assert 0.1 * seed < accepted < 0.9 * seed


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("other.mln").write_text("1 P(x)")
    Path("evidence.db").write_text("\n".join(EVIDENCE[:3]))


def test_rule_files():
    evidence = read_databases(["evidence.db"], parse_program(DECLARED))

    def read(text, seed):
        Path("prog.mln").write_text(DECLARED + text, encoding="utf-8")
        program, _ = load_any_program(["prog.mln"], learning=seed % 2)
        try:
            assert parse_program(program_text(program)) == program
        except InputError as error:
            raise AssertionError(f"it does not read back: {error}") from None
        ground(program, evidence, limit=100_000, learning=seed % 2)

    fuzz(250, RULES, read)


def test_evidence_files():
    program = parse_program(DECLARED + "\n".join(RULES[:2]))

    def read(text, seed):
        Path("evidence.db").write_text(text, encoding="utf-8")
        ground(program, read_databases(["evidence.db"], program), limit=100_000)

    fuzz(400, EVIDENCE, read)
