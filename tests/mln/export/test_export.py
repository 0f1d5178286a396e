"""Each export is solved, and must give the answer and the score of the original."""

import json
import math
import re
from collections import defaultdict

import highspy
import numpy as np
import pytest

from jointie.mln.formats.jsonl import instance_json, read_instances
from jointie.mln.grounding import ground
from jointie.mln.language.parser import load_program
from jointie.mln.language.printer import program_text
from jointie.solvers.problem import Constraints, Problem
from jointie.solvers.registry import get_solver
from tests.mln.asking import best, solve
from tests.mln.export.programs import TASK_RULES, awkward_files, instances_file
from tests.mln.strategies import case, numeric_case
from tests.mln.test_structures import KINDS
from tests.mln.test_structures import case as structured_case


def solve_lp(cli, folder, network):
    highs = highspy.Highs()
    highs.setOptionValue("output_flag", False)
    highs.setOptionValue("mip_rel_gap", 0)
    assert highs.readModel(str(folder / "problem.lp")) != highspy.HighsStatus.kError
    highs.run()
    columns = zip(highs.getLp().col_names_, highs.getSolution().col_value, strict=True)
    return highs.getObjectiveValue(), {name for name, value in columns if value > 0.5}


def solve_wcnf(cli, folder, network):
    _, *lines = (folder / "problem.wcnf").read_text().splitlines()
    weights = [math.inf if line[0] == "h" else int(line.split()[0]) for line in lines]
    rows = [list(map(int, line.split()[1:])) for line in lines]
    assert all(weight > 0 for weight in weights)
    assert all(row[-1] == 0 for row in rows)
    index = json.loads((folder / "atoms.json").read_text(encoding="utf-8"))
    variables = max([len(index["atoms"]), *(abs(n) for row in rows for n in row)])
    literals = [[2 * abs(n) - 1 - (n > 0) for n in row[:-1]] for row in rows]
    problem = Problem(
        Constraints.from_rows(variables, [(some, 1, len(some)) for some in literals]),
        np.zeros(variables),
        np.array(weights) / index["scale"],
    )
    solution = get_solver("auto").solve(problem)
    return index["offset"] + solution.objective, set((np.flatnonzero(solution.values) + 1).tolist())


def solve_tuffy(cli, folder, network):
    files = {"-i": "prog.mln", "-e": "evidence.db", "-queryFile": "query.db", "--stats": "stats"}
    run = cli("mln", *(word for flag, name in files.items() for word in (flag, folder / name)))
    assert run.code == 0, run.err
    cost = json.loads((folder / "stats").read_text())["cost"]
    return network.fixed_scores.sum() + network.cost(0) - cost, set(run.out.splitlines())


SOLVE = {"lp": solve_lp, "wcnf": solve_wcnf, "tuffy": solve_tuffy}


def save_solvable(program, instances, path):
    answers = zip(instances, best(ground(program, instances)), strict=True)
    solvable = {one.id: one for one, answer in answers if not answer.conflict}
    path.write_text("".join(instance_json(one) + "\n" for one in solvable.values()))


def check(cli, rules, instances, target, folder):
    assert cli("export", rules, instances, "--to", target, "--out", folder).code == 0
    network = ground(load_program(rules), list(read_instances(instances)))
    optimum = pytest.approx(network.scores(solve(network).values).sum(), abs=1e-5)
    score, names = SOLVE[target](cli, folder, network)
    assert score == optimum
    true = {instance.id: defaultdict(list) for instance in network.instances}
    for atom in json.loads((folder / "atoms.json").read_text(encoding="utf-8"))["atoms"]:
        if atom["name"] in names:
            true[atom["id"]][atom["predicate"]].append(atom["constants"])
    assert network.scores(network.assignment(list(true.values()))).sum() == optimum


@pytest.mark.parametrize("target", SOLVE)
def test_every_form_of_rule(cli, tmp_path, target):
    check(cli, *awkward_files(tmp_path), target, tmp_path / "new folder")


@pytest.mark.parametrize("rules", TASK_RULES, ids=lambda path: f"{path.parts[-3]}-{path.stem}")
@pytest.mark.parametrize("target", SOLVE)
def test_the_rules_of_the_tasks(cli, tmp_path, rules, target):
    listed = instances_file(rules, tmp_path / "in.jsonl")
    save_solvable(load_program(rules), list(read_instances(listed)), listed)
    assert listed.read_text()
    check(cli, rules, listed, target, tmp_path)


@pytest.mark.parametrize("make", [case, numeric_case])
@pytest.mark.parametrize("target", SOLVE)
def test_random_programs(cli, tmp_path, target, make):
    rules, listed = tmp_path / "rules.mln", tmp_path / "in.jsonl"
    for seed in range(15):
        program, instances = make(seed, instances=3)
        rules.write_text(program_text(program))
        save_solvable(program, instances, listed)
        check(cli, rules, listed, target, tmp_path)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("target", SOLVE)
def test_structures_against_enumeration(cli, tmp_path, target, kind):
    rules, listed = tmp_path / "rules.mln", tmp_path / "in.jsonl"
    for seed in range(6):
        parsed, instance, worlds = structured_case(kind, seed)
        if worlds:
            rules.write_text(program_text(parsed.program))
            listed.write_text(instance_json(instance) + "\n")
            assert cli("export", rules, listed, "--to", target, "--out", tmp_path).code == 0
            score, _ = SOLVE[target](cli, tmp_path, ground(parsed.program, [instance]))
            assert score == pytest.approx(max(worlds.values()), abs=1e-5)


@pytest.mark.parametrize("target", SOLVE)
def test_inverses_and_pairs_that_nobody_scored(cli, tmp_path, target):
    rules, listed = tmp_path / "rules.mln", tmp_path / "in.jsonl"
    rules.write_text("""
        Rel(event, event, label!)  Same(event, event)
        #inverse Rel(a, b, BEFORE) = Rel(b, a, AFTER)
        #inverse Same(a, b) = Same(b, a)
        Rel(a, b, BEFORE), Rel(b, c, BEFORE) => Rel(a, c, BEFORE).
        1.5 Rel(a, b, AFTER) => !Same(a, b)
        COUNT(b: Rel(a, b, AFTER)) <= 2.
    """)
    random = np.random.default_rng(0)
    pairs = [(1, 2), (2, 1), (3, 2), (1, 3), (3, 4), (4, 1)]
    with listed.open("w") as file:
        for number in range(8):
            labelled = [(*pair, it) for pair in pairs for it in ("BEFORE", "AFTER", "VAGUE")]
            scores = {
                name: [(*row, round(random.normal(0, 2), 2)) for row in rows]
                for name, rows in (("Rel", labelled), ("Same", pairs))
            }
            print(json.dumps({"id": number, "scores": scores}), file=file)
    check(cli, rules, listed, target, tmp_path)


def test_an_export_replaces_only_its_own_files(cli, tmp_path):
    rules, instances = awkward_files(tmp_path)
    arguments = ("export", rules, instances, "--to", "tuffy", "--out", tmp_path / "out")
    assert cli(*arguments).code == cli(*arguments).code == 0
    (tmp_path / "out/prog.mln").write_text("mine")
    assert cli(*arguments).code == 2
    assert (tmp_path / "out/prog.mln").read_text() == "mine"


@pytest.mark.parametrize("line", ["#threshold P 0.3", "COUNT(x: P(x)) >= 99."])
def test_an_export_that_could_not_give_the_answers_is_refused(cli, tmp_path, line):
    (tmp_path / "rules.mln").write_text(f"P(t)\n{line}")
    instances = instances_file(tmp_path / "rules.mln", tmp_path / "in.jsonl")
    run = cli("export", tmp_path / "rules.mln", instances, "--to", "lp", "--out", tmp_path)
    assert (run.code, line[:10] in run.err) == (2, True)


def test_the_tuffy_files_keep_to_its_dialect_and_quote_every_rule(cli, tmp_path):
    rules, instances = awkward_files(tmp_path)
    cli("export", rules, instances, "--to", "tuffy", "--out", tmp_path)
    text = (tmp_path / "prog.mln").read_text(encoding="ascii")
    assert not re.search(r"COUNT|<=>|[#^+{]|\de-", re.sub("//.*", "", text))
    assert text.count("\n\n//") >= len(load_program(rules).rules)
    assert "// 0 Near(x, +y) => On(x)\n0 Near(d, x, y) => On(d, x)\n" in text
    facts = (tmp_path / "evidence.db").read_text(encoding="ascii").splitlines()
    assert len(set(facts)) == len(facts)


def test_a_count_too_large_for_tuffy_is_refused_by_name_and_nothing_is_written(cli, tmp_path):
    rules = tmp_path / "rules.mln"
    rules.write_text("P(t)\nCOUNT(x: P(x)) <= 40.")
    instances = instances_file(rules, tmp_path / "in.jsonl", 1, range(120))
    run = cli("export", rules, instances, "--to", "tuffy", "--out", tmp_path / "out")
    assert run.code == 2
    assert "rules.mln:2" in run.err
    assert "COUNT(x: P(x)) <= 40" in run.err
    assert not (tmp_path / "out").exists()
    check(cli, rules, instances, "lp", tmp_path / "out")


@pytest.mark.parametrize("target", SOLVE)
def test_no_instance_at_all(cli, tmp_path, target):
    (tmp_path / "rules.mln").write_text("P(t)\n1 P(x)")
    (tmp_path / "in.jsonl").write_text("")
    check(cli, tmp_path / "rules.mln", tmp_path / "in.jsonl", target, tmp_path)
