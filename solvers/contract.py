"""The checks that every solver passes, ours or a plugin's. They need no test framework.

@pytest.mark.parametrize("check", CHECKS)
def test_contract(check):
    check(MySolver())
"""

from __future__ import annotations

import math
import time
from collections.abc import Callable

import numpy as np

from jointie.solvers.components import extract, split
from jointie.solvers.edits import side_by_side
from jointie.solvers.problem import Constraints, Options, Problem, Solution, Status
from jointie.solvers.solver import Solver

TOLERANCE = 1e-6


def check_solver(solver: Solver, *, exact: bool = True) -> None:
    """Run all `CHECKS`. A solver that is not exact may miss an optimum, but not claim it."""
    for check in CHECKS:
        check(solver, exact)


def check_random_problems(solver: Solver, exact: bool = True) -> None:
    """Clauses and counts, hard and weighted, against brute force."""
    problem = side_by_side([random_problem(seed) for seed in range(60)])
    verify(problem, solver.solve(problem), exact)


def check_odd_rows(solver: Solver, exact: bool = True) -> None:
    """Empty, unit, impossible and always true rows; repeated and opposite literals."""
    rows = [
        ([], 0, 0), ([], 1, 1), ([0], 1, 1), ([1], 1, 1), ([0, 1], 1, 2), ([0, 1], 2, 2),
        ([0, 0], 1, 2), ([0, 0], 1, 1), ([0, 2], 2, 1), ([0, 2], -1, 5), ([0, 2, 4], 0, 0),
        ([1, 1, 2, 4], 2, 4), ([0, 0, 0, 2, 4, 6], 0, 3), ([0, 1, 0, 3, 5], 2, 3),
    ]  # fmt: skip
    scores = np.array([0.75, -0.5, -0.25, 0.125])
    problem = side_by_side(
        [
            Problem(Constraints.from_rows(4, [row]), scores, np.array([weight]))
            for row in rows
            for weight in (math.inf, 2.0, 0.0, -2.0)
        ]
    )
    verify(problem, solver.solve(problem), exact)


def check_no_rows(solver: Solver, exact: bool = True) -> None:
    """Problems without rows, and without variables too."""
    for scores in ([], [1.5, -2.0, 0.0]):
        problem = Problem(Constraints.from_rows(len(scores), []), np.array(scores), np.zeros(0))
        verify(problem, solver.solve(problem), exact)


def check_new_weights(solver: Solver, exact: bool = True) -> None:
    """Nothing that depends on the weights is remembered with the constraints."""
    problem = side_by_side([random_problem(seed) for seed in range(100, 110)])
    solver.solve(problem)
    problem = Problem(problem.constraints, -problem.scores, problem.weights[::-1])
    verify(problem, solver.solve(problem), exact)


def check_repeatable(solver: Solver, exact: bool = True) -> None:
    """Ties fall the same way with any number of threads, and in any batch."""
    problems = [random_problem(seed, ties=True) for seed in range(200, 212)]
    alone = np.concatenate([solver.solve(problem).values for problem in problems])
    for threads in (1, 2):
        together = solver.solve(side_by_side(problems), Options(threads=threads)).values
        _require(np.array_equal(together, alone), f"a batch on {threads} thread(s) moved a tie")


def check_time_limit(solver: Solver, exact: bool = True) -> None:
    """A problem far too hard for the limit ends soon, with an answer and a valid bound."""
    problem, planted = hard_problem()
    solver.solve(random_problem(0), Options(time_limit=5))  # loading is not what is timed
    start = time.monotonic()
    solution = solver.solve(problem, Options(time_limit=0.5))
    _require(time.monotonic() - start < 15, "the time limit was ignored")
    _require(solution.status == Status.FEASIBLE, f"expected feasible, got {solution.status}")
    _require(_close(solution.objective, problem.objective(solution.values)), "wrong objective")
    _require(solution.bound >= max(planted, solution.objective), "the bound is below an answer")


CHECKS: tuple[Callable[..., None], ...] = (
    check_random_problems,
    check_odd_rows,
    check_no_rows,
    check_new_weights,
    check_repeatable,
    check_time_limit,
)


def verify(problem: Problem, solution: Solution, exact: bool = True) -> None:
    """Hold each component of a solution to brute force."""
    parts = split(problem.constraints)
    _require(np.array_equal(solution.component, parts.of_variable), "components are misnumbered")
    _require(solution.values.dtype == np.bool_, "values must be Boolean")
    for component in range(parts.number):
        part, values = extract(problem, component), solution.values[parts.variables_of(component)]
        best, reached = brute_force(part), part.objective(values)
        status, bound = Status(solution.statuses[component]), solution.bounds[component]
        about = f"component {component} is {status} at {reached}, and its optimum is {best}: {part}"
        _require(_close(solution.objectives[component], reached), f"wrong objective; {about}")
        _require(bound >= best - TOLERANCE, f"the bound {bound} is too low; {about}")
        truthful = {
            Status.OPTIMAL: best > -math.inf and _close(reached, best) and _close(bound, best),
            Status.INFEASIBLE: best == -math.inf,
            Status.FEASIBLE: not exact and reached > -math.inf,
            Status.UNKNOWN: not exact and reached == -math.inf,
        }
        _require(truthful[status], about)


def brute_force(problem: Problem) -> float:
    """The best objective of all assignments."""
    rows = problem.constraints
    worlds = (np.arange(2**rows.variables)[:, None] >> np.arange(rows.variables)) & 1
    totals = worlds @ problem.scores
    for row, weight in enumerate(problem.weights):
        literals = rows.literals[rows.starts[row] : rows.starts[row + 1]]
        true = (worlds[:, literals >> 1] ^ (literals & 1)).sum(axis=1)
        holds = (rows.low[row] <= true) & (true <= rows.high[row])
        totals[holds if weight < 0 else ~holds] -= abs(weight)
    return float(totals.max())


def random_problem(seed: int, variables: int = 9, ties: bool = False) -> Problem:
    """Up to this many variables, under every kind of row."""
    random = np.random.default_rng(seed)
    variables = int(random.integers(max(1, variables // 3), variables + 1))
    rows = []
    for _ in range(random.integers(1, 3 * variables + 1)):
        literals = random.integers(0, 2 * variables, random.integers(1, 6)).tolist()
        kind = random.choice(["exclusion", "clause", "one", "count", "guarded"])
        low, high = sorted(random.integers(0, len(literals) + 1, 2).tolist())
        if kind == "exclusion":
            rows.append(((2 * random.integers(0, variables, 2) + 1).tolist(), 1, 2))
        elif kind == "guarded":
            rows.append((literals + literals[:1] * high, high, len(literals) + high))
        else:
            limits = {"clause": (1, len(literals)), "one": (1, 1), "count": (low, high)}[kind]
            rows.append((literals, *limits))
    weights, scores = random.normal(1, 2, len(rows)), random.normal(0.3, 1.5, variables)
    weights[random.random(len(rows)) < random.choice([0, 0.2, 0.5])] = math.inf
    if ties:
        weights, scores = weights.round(), (scores / 3).round()
    return Problem(Constraints.from_rows(variables, rows), scores, weights)


def hard_problem(variables: int = 170) -> tuple[Problem, float]:
    """Random weighted 3-SAT, which no solver proves in minutes, and a value that is reachable."""
    random = np.random.default_rng(0)
    rows = [(row, 1, 3) for row in random.integers(0, 2 * variables, (10 * variables, 3)).tolist()]
    constraints = Constraints.from_rows(variables, rows)
    problem = Problem(constraints, random.normal(0, 0.1, variables), 1 + random.random(len(rows)))
    return problem, problem.objective(problem.scores > 0)


def _close(one: float, other: float) -> bool:
    return math.isclose(one, other, abs_tol=TOLERANCE)


def _require(condition: bool, complaint: str) -> None:
    if not condition:
        raise AssertionError(complaint)
