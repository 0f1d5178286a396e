"""Real Tuffy as a solver: generate its files, run Java, read the answer."""

from __future__ import annotations

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from jointie.mln.files import read_lines, writing
from jointie.mln.formats.tuffy.launch import tuffy_command
from jointie.mln.formats.tuffy.tables import Files
from jointie.mln.formats.tuffy.writer import network_files, problem_files
from jointie.mln.grounding.network import Network
from jointie.solvers.adapters.children import run_child
from jointie.solvers.arrays import Bools
from jointie.solvers.problem import Options, Problem, Solution
from jointie.solvers.solver import DEFAULTS, Solver, SolverFailed, solution_of, unsettled


class TuffyFailed(SolverFailed):
    """Tuffy ended without an answer."""


class Tuffy(Solver):
    """Local search without a seed, so its answers vary and come with no proof."""

    name = "tuffy"
    grounds_rules = True

    def __init__(self, config: str | Path | None = None) -> None:
        self._config = config
        tuffy_command(config)

    def solve(self, problem: Problem, options: Options = DEFAULTS) -> Solution:
        values = self._run(problem_files(problem), problem, options)
        return _out_of_time(problem) if values is None else solution_of(problem, values)

    def solve_network(self, network: Network, options: Options = DEFAULTS) -> Solution:
        """Tuffy gets the rules themselves where it can, and grounds them as it would for a user."""
        values = self._run(network_files(network), network.problem, options)
        if values is None:
            return _out_of_time(network.problem)
        # Helpers follow from the atoms, so they are worked out rather than taken from the search.
        return solution_of(network.problem, network.completed(values))

    def _run(self, files: Files, problem: Problem, options: Options) -> Bools | None:
        """Which variables Tuffy printed as true; None if the time ran out."""
        variables = range(problem.constraints.variables)
        if not variables:
            return np.zeros(0, bool)
        with tempfile.TemporaryDirectory(prefix="jointie-tuffy-") as folder:
            for name, text in files.texts.items():
                with writing(Path(folder, name)) as file:
                    file.write(text)
            answer = Path(folder, "answer.txt")
            command = [*tuffy_command(self._config), "-threads", str(options.threads)]
            for flag, name in zip(("-i", "-e", "-queryFile"), files.texts, strict=True):
                command += [flag, str(Path(folder, name))]
            ended = run_child([*command, "-r", str(answer)], options.time_limit)
            if ended is None:
                return None
            # Tuffy also exits with 0 when it has only printed its usage.
            if ended.returncode or not answer.exists():
                said = "\n".join((ended.stderr or ended.stdout).strip().splitlines()[:10])
                raise TuffyFailed(f"Tuffy gave no answer (exit code {ended.returncode}):\n{said}")
            printed = {line.strip() for _, line in read_lines(answer)}
        return np.array([files.name(variable) in printed for variable in variables])


def _out_of_time(problem: Problem) -> Solution:
    solution = solution_of(problem, problem.scores > 0)
    note = "Tuffy was stopped at the time limit, before it gave an answer"
    return replace(solution, notes=dict.fromkeys(unsettled(solution).tolist(), note))
