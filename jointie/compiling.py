"""Compiling every kernel ahead of time, by rehearsing each kind of work on a small input."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from jointie.batches import training
from jointie.batches.batch import Batch
from jointie.extraction.lattice import Lattice
from jointie.mln.inference.greedy import greedy
from jointie.mln.inference.prepared import Summing
from jointie.mln.instance import Instance
from jointie.rules import Rules
from jointie.solvers import contract
from jointie.solvers.circuits import Effort, compile_circuit
from jointie.solvers.edits import side_by_side
from jointie.solvers.events import potentials
from jointie.solvers.k_best import k_best
from jointie.solvers.kernels import stop_waiting
from jointie.solvers.marginals.particles import filter_particles
from jointie.solvers.presolve import merge_duplicate_helpers
from jointie.solvers.registry import get_solver


def compile(progress: Callable[[str], None] | None = None) -> None:
    """Compile all of jointie's machine code now, or load it, so that no later call waits for it.

    The code is kept on disk for later processes. ``progress`` is told the name of each stage.
    """
    stop_waiting()
    for name, rehearse in STAGES.items():
        if progress:
            progress(name)
        rehearse()


def _scores(*shape: int) -> np.ndarray:
    return np.random.default_rng(0).normal(size=shape)


def _rules() -> None:
    rules = Rules.parse("""
        Tag(token, tag!)    Link(token, token)
        Link(a, b) => Tag(a, 0) ^ Tag(b, 1).
        1 Link(a, b) => (Link(b, a) <=> COUNT(c: Link(a, c)) <= 1)
    """)
    scores: Any = {"Tag": _scores(3, 3), "Link": _scores(3, 3)}
    instance = Instance(scores)
    rules.explain(instance, {"Link": [(0, 1)]}, atom="Tag(0, 1)")  # finds a conflict
    rules.k_best(instance, k=2)
    rules.marginals(instance, method="sample", samples=16)
    greedy(rules.ground([instance])._networks[0])


def _solvers() -> None:
    """With no time limit, under which a slow machine would skip methods."""
    small = contract.random_problem(1)
    for name in ("auto", "walksat", "highs"):
        get_solver(name).solve(small)
    large = side_by_side([contract.random_problem(seed, 20) for seed in range(40)])
    get_solver("auto").solve(large)
    merge_duplicate_helpers(large, large.constraints.components.all)
    k_best(small, 2, get_solver("auto"))


def _circuits() -> None:
    problem = contract.random_problem(1)
    lanes = potentials(problem).clip(-1, 1)[None]
    for effort in (Effort(10_000, 0), Effort(0, 10_000)):  # one for each compiler
        circuit = compile_circuit(problem, effort=effort)
    items = [(item, 1.0) for item in range(20)]
    for soft in ("", "1 P(0) v P(1)"):  # intervals, and then a descent
        rules = Rules.parse(f"P(item)\nP(a), a != b => !P(b).\n{soft}")
        exclusive = rules.ground([Instance({"P": items})])._networks[0].problem
        compile_circuit(exclusive, effort=Effort(0, 10_000))
    circuit.sums(lanes)
    filter_particles(exclusive, tolerance=1, seed=0)
    circuit.covariances(lanes, lanes)
    circuit.best(lanes)
    list(circuit.ranked(lanes[0]).worlds(0, 2))


def _structures() -> None:
    for kind in ("equivalence", "acyclic", "tree"):
        scores = _scores(8, 8)
        scores[0] = -np.inf  # the root
        Rules.parse(f"Link(node, node)\n#{kind} Link").best({"Link": scores})


def _batches() -> None:
    batch = Batch({"Tag": _scores(2, 3, 2)}, gold={"Tag": np.zeros((2, 3), int)})
    for reach in (1, 2):  # a chain, and a template
        rules = Rules.parse(f"Tag(token, tag!)\n1 Tag(i, a) => Tag(i + {reach}, a)")
        rules.best(batch)
        objectives = training.Training(rules._engine({}), batch, {})
        objectives.loss(training.likelihood(Summing())).pull_back(np.ones(len(batch)))
        objectives.marginals(Summing()).pull_back(np.ones((2, 3, 2)))


def _taggers() -> None:
    lattice = Lattice(_scores(4, 3), _scores(3, 3))
    lattice.probabilities(lattice.spans(2))


STAGES = {
    "grounding and questions": _rules,
    "solvers": _solvers,
    "circuits": _circuits,
    "clusters and trees": _structures,
    "batches": _batches,
    "taggers": _taggers,
}
