import gzip
import json
import math
from pathlib import Path

import pytest

from jointie.mln.language.parser import load_program

PROGRAM = """*Friends(person, person)
Smokes(person)
Ill(person)
1.5 Friends(x, y), Smokes(x) => Smokes(y)
1 Smokes(x) => Ill(x)
0.25 !Ill(x)
"""


@pytest.fixture
def mln(cli, tmp_path, monkeypatch):
    """Runs the command in an empty folder, on a program and its evidence."""
    monkeypatch.chdir(tmp_path)

    def run(flags, program=PROGRAM, evidence='Friends(Zoë, "bo b")\nSmokes(Zoë)'):
        Path("prog.mln").write_text(program, encoding="utf-8")
        Path("facts.db").write_text(evidence, encoding="utf-8")
        ran = cli("mln", "-i", "prog.mln", "-e", "facts.db", "--stats", "stats", *flags.split())
        ran.stats = json.loads(Path("stats").read_text()) if ran.code != 2 else None
        return ran

    return run


def test_a_tuffy_script_works_unchanged(mln):
    run = mln(
        "-conf t.conf -keepData -q Smokes,Ill(Zoë) -r out -maxFlips 9 -rawString -dribble log"
    )
    assert run.code == 0
    assert Path("out").read_text("utf-8") == 'Ill("Zoë")\nSmokes("Zoë")\nSmokes("bo b")\n'
    assert "### atoms = 3; clauses = " in run.out
    assert "### Best answer has cost 0.50\n" in run.out
    assert (
        run.err == "note: jointie has no use for Tuffy's -keepData, -maxFlips, -rawString, -conf\n"
    )
    assert Path("log").read_text() == run.err + run.out
    seconds = [run.stats.pop(key) for key in ("ground_seconds", "solve_seconds")]
    assert min(seconds) > 0
    assert run.stats == {
        "status": "optimal",
        "cost": 0.5,
        "bound": 0.5,
        "atoms": 3,
        "components": 2,
    }


def test_without_a_result_file_only_the_result_goes_to_standard_output(mln):
    assert mln("-q Smokes -cw Ill").out == 'Smokes("Zoë")\nSmokes("bo b")\n'


def test_the_constants_of_a_query_join_the_domain(mln):
    assert mln("-q P(New)", "P(t)\n1 P(x)", "").out == 'P("New")\n'


@pytest.mark.parametrize("directive", ["#equivalence W", "#inverse W(a, b) = W(b, a)"])
def test_a_predicate_under_a_directive_cannot_be_closed(mln, directive):
    run = mln("-q Q -cw W", f"W(t, t)\nQ(t)\n{directive}", "W(A, B)")
    assert (run.code, "-cw cannot close it" in run.err) == (2, True)


def test_gz_compresses_the_result(mln):
    mln("-q Ill -r out -gz")
    assert gzip.decompress(Path("out.gz").read_bytes()).decode() == 'Ill("Zoë")\nIll("bo b")\n'


def test_dual_writes_both_and_a_hard_disjunction_gives_two_thirds(mln):
    run = mln("-q P,Q -dual -r out", "P(t)\nQ(t)\nt = {A}\nP(x) v Q(x).", "")
    assert Path("out.marginal").read_text() == '0.6667\tP("A")\n0.6667\tQ("A")\n'
    assert Path("out.map").read_text()
    assert "Marginals are exact" in run.out
    assert run.stats["log_z"] == pytest.approx(math.log(3))


def test_the_sampler_can_be_forced_and_seeded(mln):
    runs = [mln(f"-q Ill -marginal --sample -mcsatSamples 200 --seed {seed}") for seed in (1, 1, 2)]
    assert runs[0].out == runs[1].out != runs[2].out
    assert "sampled, with standard error" in runs[0].err


def test_k_best(mln):
    assert mln("-q P --k-best 3", "P(t)\n2 P(A)", "").out == (
        '// answer 1: cost 0.0000, optimal\nP("A")\n// answer 2: cost 2.0000, optimal\n'
    )


@pytest.mark.parametrize(
    ("query", "answer", "cost"),
    [("Smokes", 'Smokes("bo b")', 0.5), ("Smokes", "", 1.75), ("Smokes,Ill", "Smokes(Zoë)", 2.5)],
)
def test_evaluate_minimises_over_the_atoms_not_queried(mln, query, answer, cost):
    Path("answer").write_text(answer, encoding="utf-8")
    run = mln(f"-q {query} --evaluate answer")
    assert float(run.out) == run.stats["cost"] == cost


@pytest.mark.parametrize(
    ("answer", "code", "words"),
    [("P(A) P(B)", 3, "!P(A) v !P(B)."), ("P(C)", 3, "P(C) is false"), ("0.5 P(A)", 2, "MAP")],
)
def test_evaluate_says_why_an_answer_has_no_cost(mln, answer, code, words):
    Path("answer").write_text(answer)
    run = mln("-q P --evaluate answer", "P(t)\n!P(A) v !P(B).", "!P(C)")
    assert (run.code, run.out) == (code, "")
    assert words in run.err


CLASH = "P(t)\nQ(t)\nP(A).\nP(x) => Q(x).\n!Q(A).\nP(B) v Q(B).\n1 Q(x)"


@pytest.mark.parametrize("mode", ["", "-marginal", "--k-best 2"])
def test_a_conflict_is_minimal_and_leaves_the_result_file_alone(mln, mode):
    Path("out").write_text("earlier")
    run = mln(f"-q P -r out {mode}", CLASH, "")
    assert (run.code, run.stats["status"], run.stats["cost"]) == (3, "infeasible", None)
    assert [f"prog.mln:{line}" in run.err for line in (3, 4, 5, 6)] == [True, True, True, False]
    assert Path("out").read_text() == "earlier"


def test_least_violating(mln):
    run = mln("-q P,Q --least-violating", CLASH, "")
    assert (run.code, run.stats["broken"], run.stats["cost"]) == (0, 1, 0)
    assert 'Q("A")' in run.out
    assert "breaks 1 hard" in run.err


def test_local_search_that_breaks_a_hard_rule_gives_no_answer(mln):
    pigeons = "In(bird, hole!)\nbird = {A, B, C}\nhole = {X, Y}\nCOUNT(b: In(b, h)) <= 1."
    run = mln("-q In --solver walksat", pigeons, "")
    assert (run.code, run.out, run.stats["status"]) == (1, "", "unknown")


def test_learning_writes_a_valid_program(mln):
    evidence = "Cue(A) Cue(B) Cue(C) Cue(D) Pos(A) Pos(B) Pos(C)"
    mln("-q Pos -learnwt -r out", "*Cue(t)\nPos(t)\n0 Cue(x) => Pos(x)", evidence)
    weight = load_program("out").rules[0].weight
    assert 3 - 4 / (1 + math.exp(-weight)) == pytest.approx(weight / 2**2, abs=1e-3)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("", "give a query"),
        ("-q ill", "did you mean 'Ill'"),
        ("-q Ill -cw Smoke", "did you mean 'Smokes'"),
        ("-q Ill -reslt out", "did you mean '-result'"),
        ("-q Ill -r -marginal", "-r needs a value"),
        ("-q Ill Smokes", "'Smokes' follows no flag"),
        ("-q Ill -r .", "is a folder"),
        ("-q Ill -r facts.db", "this is an input"),
        ("-q Ill -r ./stats", "named for two outputs"),
        ("-q Ill -db schema", "reads no database"),
        ("-q Ill -dual", "needs -r"),
        ("-q Ill -marginal -learnwt", "cannot be used together"),
        ("-q Ill --time-limit nan", "more than 0"),
        ("-q Ill --solver hihgs", "highs"),
        ("-q Ill --max-size 4", "prog.mln:"),
        ("-queryFile absent.db", "absent.db: cannot read"),
    ],
)
def test_bad_usage(mln, flags, words):
    run = mln(flags)
    assert (run.code, run.out) == (2, "")
    assert words in run.err
