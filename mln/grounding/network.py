"""A grounded batch of instances: the solver's problem, and what its variables and rows mean."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from jointie.mln.constants import Constants, text_of
from jointie.mln.grounding.candidates import Candidates
from jointie.mln.grounding.given import tabulate
from jointie.mln.grounding.grounder import HELPER, STRUCTURE, Deferred, Grounder
from jointie.mln.grounding.keys import KEY
from jointie.mln.grounding.parameters import Parameter, parameters_of
from jointie.mln.grounding.relation import filled, ints
from jointie.mln.grounding.rules import Block
from jointie.mln.grounding.spelling import spelt
from jointie.mln.grounding.world import constraints_of
from jointie.mln.instance import Answer, Atoms, Evidence, Instance
from jointie.mln.language.syntax import Program, Variable
from jointie.mln.language.weights import have_same_groundings
from jointie.solvers.arrays import Bools, Floats, Ints
from jointie.solvers.edits import Indices
from jointie.solvers.kernels import running_time
from jointie.solvers.problem import Problem, Solution, Status

if TYPE_CHECKING:
    from jointie.mln.grounding.structures import GroundStructure

__all__ = ["HELPER", "KEY", "STRUCTURE", "GroundAtom", "Network", "Parameter"]


class GroundAtom(NamedTuple):
    predicate: str
    constants: tuple[Any, ...]


class Entries(NamedTuple):
    """The given rows of scores. A variable's local score is the sum of its rows' shares."""

    instance: Ints
    predicate: Ints  # into `program.predicates`
    row: Ints  # in the instance's scores for that predicate
    variable: Ints  # -1 where a fact makes the atom true
    share: Floats  # of the row's score: a half where two rows score one atom or pair


@dataclass(frozen=True, eq=False)
class Network:
    """Each grounding of a soft rule is one row. A subformula that no single row can express gets a
    helper variable, which hard rows tie to the atoms: helpers add no worlds and forbid none.
    """

    program: Program
    instances: Sequence[Instance]  # if `evidence` is set, an empty one for each of its worlds
    evidence: Evidence | None
    problem: Problem
    instance: Ints  # per variable
    predicate: Ints  # per variable, into `program.predicates`, or `HELPER`; helpers come last
    local_scores: Floats  # per variable, before `#scale`
    rule: Ints  # per row, into `program.rules`, or `KEY`, `HELPER` or from `STRUCTURE` down
    parameter: Ints  # per row, into `parameters`, or -1; filled by `ground(..., learning=True)`
    parameters: Sequence[Parameter]
    warnings: Mapping[int, list[str]]  # by instance
    ground_seconds: float
    _grounder: Grounder
    _candidates: Mapping[str, Candidates]
    blocks: Sequence[Block]  # the rows, in order, with the bindings that they came from
    _revision: int  # the grounder's, when this was made
    waived: tuple[int, ...] = ()  # rows of hard rules that have been given the weight 0

    @classmethod
    def of(cls, grounder: Grounder, started: float) -> Network:
        program, variables = grounder.program, grounder.world.variables
        blocks = grounder.blocks + grounder.helper_blocks()
        constraints = constraints_of(variables, [block.rows for block in blocks])
        rule = np.concatenate([ints(), *(block.rules for block in blocks)])
        weights, end = _rule_weights(program)[rule], 0
        for block in blocks:
            end += len(block.rules)
            if block.weights is not None:
                weights[end - len(block.rules) : end] = block.weights
        predicate, local_scores = filled(variables, HELPER), np.zeros(variables)
        for number, name in enumerate(program.predicates):
            if atoms := grounder.candidates.get(name):
                predicate[atoms.variables] = number
                atoms.add_scores(local_scores)
        problem = Problem(constraints, _scaled(program, predicate, local_scores), weights)
        parameter, parameters = filled(len(rule), -1), list[Parameter]()
        if grounder.learning:
            parameter, parameters = parameters_of(program, blocks, grounder.world.constants.texts)
        return cls(
            program, grounder.instances, grounder.evidence, problem, grounder.variable_instances(),
            predicate, local_scores, rule, parameter, parameters, dict(grounder.warnings),
            running_time() - started, grounder, grounder.candidates, blocks, grounder.revision,
        )  # fmt: skip

    @property
    def atom_count(self) -> int:
        """How many variables are atoms."""
        return self._grounder.atom_count

    @property
    def limit(self) -> int:
        """The size limit that it was ground under."""
        return self._grounder.world.limit

    @property
    def deferred(self) -> Sequence[Deferred]:
        """The constraints of which it has only some rows. See `inference.lazy`."""
        return self._grounder.deferred

    @property
    def structures(self) -> Sequence[GroundStructure]:
        """One for each directive and instance."""
        return self._grounder.structures

    @property
    def defers_rules(self) -> bool:
        """Whether anything but structures is `deferred`."""
        return not set(self.deferred) <= set(self.structures)

    def grown(self, started: float) -> Network:
        """With the rows that deferred constraints have added, in work that ``started`` then."""
        if self._grounder.revision == self._revision:
            return self
        grown = Network.of(self._grounder, started - self.ground_seconds)
        warnings = {at: list(lines) for at, lines in grown.warnings.items()}
        for at, lines in self.warnings.items():
            warnings[at] = list(dict.fromkeys((*lines, *warnings.get(at, ()))))
        grown = replace(grown, warnings=warnings, waived=self.waived)
        grown.problem.weights[list(self.waived)] = 0
        return grown

    def waiving(self, rows: Indices, notes: Mapping[int, list[str]]) -> Network:
        """Without these rows, and with further warnings by instance."""
        weights = self.problem.weights.copy()
        weights[rows] = 0
        added = {at: [*self.warnings.get(at, ()), *lines] for at, lines in notes.items()}
        return replace(
            self,
            problem=replace(self.problem, weights=weights),
            warnings={**self.warnings, **added},
            waived=(*self.waived, *rows.tolist()),
        )

    @cached_property
    def row_instance(self) -> Ints:
        return self.instance[self.problem.constraints.first_variables]

    @cached_property
    def component_instance(self) -> Ints:
        components = self.problem.constraints.components
        owners = filled(components.number, 0)
        owners[components.of_variable] = self.instance
        return owners

    @cached_property
    def refuted(self) -> Bools:
        """Per row, whether the facts alone break it."""
        flags = np.array([block.refuted for block in self.blocks], bool)
        return flags.repeat([len(block.rules) for block in self.blocks])

    @property
    def unlike_tuffy(self) -> set[int]:
        """The rules of which Tuffy would make other groundings, given the same atoms."""
        return self._grounder.unlike_tuffy

    @cached_property
    def entries(self) -> Entries:
        parts = [(ints(), ints(), ints(), ints(), np.empty(0))]
        for number, name in enumerate(self.program.predicates):
            if (atoms := self._candidates.get(name)) and atoms.scored:
                at = np.flatnonzero(atoms.sources >= 0)
                instance, codes = atoms.relation.rows[at, 0], atoms.relation.codes[at]
                row = atoms.sources[at] - np.cumsum([0, *atoms.scored.counts])[instance]
                variable = np.where(codes >= 0, codes >> 1, -1)
                share = np.ones(len(at)) if atoms.shares is None else atoms.shares[at]
                parts.append((instance, filled(len(at), number), row, variable, share))
        return Entries(*map(np.concatenate, zip(*parts, strict=True)))

    @cached_property
    def fixed_scores(self) -> Floats:
        """What each instance gains from scored atoms that its facts fix true."""
        gained = np.zeros(len(self.instances))
        for name, atoms in self._candidates.items():
            if atoms.fixed and self.evidence is None:
                scores = atoms.scores[: atoms.fixed] * self.program.scales.get(name, 1)
                np.add.at(gained, atoms.relation.rows[: atoms.fixed, 0], scores)
        return gained

    # Between variables and atoms

    def atoms(self, variables: Ints) -> list[GroundAtom]:
        """The atoms that the variables stand for, spelt as their instances spell them."""
        variables, found = np.asarray(variables), dict[int, GroundAtom]()
        for name, atoms in self._candidates.items():
            first, end = atoms.variables.start, atoms.variables.stop
            own = variables[(first <= variables) & (variables < end)]
            listed = spelt(self._grounder, atoms, own - first + atoms.fixed)
            found.update(zip(own.tolist(), (GroundAtom(name, row) for row in listed), strict=True))
        return [found[variable] for variable in variables.tolist()]

    def variable(self, instance: int, predicate: str, constants: Sequence[Any]) -> int | None:
        """The atom's variable; None if it is no candidate, or evidence fixes it."""
        known = self._grounder.world.constants
        row = [instance, *(known.get(text_of(constant), -1) for constant in constants)]
        atoms = self._candidates.get(predicate)
        if atoms is None or len(row) != atoms.relation.rows.shape[1]:
            return None
        code = int(atoms.relation.codes_of(np.array([row], np.int32))[0])
        return code >> 1 if code >= 0 else None

    def true_atoms(self, values: Bools) -> list[dict[str, list[tuple[Any, ...]]]]:
        """By instance and open predicate, with the atoms that facts fix true."""
        names = self.program.open_predicates
        true: list[dict[str, list[Any]]] = [{name: [] for name in names} for _ in self.instances]
        for name in names:
            atoms = self._candidates[name]
            which = atoms.holding(values)[: atoms.listed].nonzero()[0]
            owners = atoms.relation.rows[which, 0].tolist()
            for instance, row in zip(owners, spelt(self._grounder, atoms, which), strict=True):
                true[instance][name].append(row)
        return true

    def with_values(self, by_variable: Floats) -> list[dict[str, list[tuple[Any, ...]]]]:
        """By instance and open predicate, each candidate's constants and value. A fact has 1."""
        names = self.program.open_predicates
        found: list[dict[str, list[Any]]] = [{name: [] for name in names} for _ in self.instances]
        for name in names:
            atoms = self._candidates[name]
            variables = atoms.relation.codes[atoms.fixed : atoms.listed] >> 1
            values = [1.0] * atoms.fixed + by_variable[variables].tolist()
            owners = atoms.relation.rows[: atoms.listed, 0].tolist()
            rows = spelt(self._grounder, atoms, np.arange(atoms.listed))
            for instance, row, value in zip(owners, rows, values, strict=True):
                found[instance][name].append((*row, value))
        return found

    def assignment(self, true: Sequence[Atoms]) -> Bools:
        """The values that make just these atoms true, by instance, and the pairs that they imply
        under `#equivalence`. Non-candidates are ignored."""
        constants = Constants(self._grounder.world.constants.texts)
        values = np.zeros(len(self.instance), bool)
        tables = tabulate(self.program, self.instances, true, constants, scored=False)
        for name in tables.keys() & self._candidates.keys():
            codes = self._candidates[name].relation.codes_of(tables[name].rows)
            values[codes[codes >= 0] >> 1] = True
        for structure in self.structures:
            structure.close(values, values)
        return self.completed(values)

    def completed(self, values: Bools) -> Bools:
        """The same atoms, with the helper variables set to match."""
        values = values.copy()
        for helpers in self._grounder.world.helpers:
            values[helpers.variables] = helpers.values(values)
        return values

    def scores(self, values: Bools) -> Floats:
        """Each instance's score; ``-inf`` where a hard rule is broken."""
        problem, count = self.problem, len(self.instances)
        violated = problem.violated(values)
        gained = np.bincount(self.instance[values], problem.scores[values], count)
        lost = np.bincount(self.row_instance[violated], abs(problem.weights[violated]), count)
        return self.fixed_scores + gained - lost

    def cost(self, objective: float) -> float:
        """The problem's objective, or a bound on it, on the scale of Markov logic costs."""
        return float(np.maximum(self.problem.scores, 0).sum() - objective)

    # Rows, in the words of the rules

    def describe(self, row: int) -> str:
        """The rule in the user's words, with its place and the values of its variables."""
        return self._grounder.describe(*self._located(row))

    def binding(self, row: int) -> dict[str, str]:
        """The constant of each variable, in the grounding of a rule that the row stands for."""
        block, row = self._located(row)
        numbers = block.bindings[block.rows.shapes[row, 0], 1:].tolist()
        pairs = zip(block.variables, numbers, strict=True)
        texts = self._grounder.world.constants.texts
        return {name: texts[number] for name, number in pairs if not name.startswith("#")}

    def _located(self, row: int) -> tuple[Block, int]:
        for block in self.blocks:
            if row < len(block.rules):
                return block, row
            row -= len(block.rules)
        raise IndexError(row)

    # Answers

    def answers(self, solution: Solution) -> list[Answer]:
        """One per instance, without conflicts."""
        count, owners = len(self.instances), self.component_instance
        statuses = np.zeros(count, np.int8)
        np.maximum.at(statuses, owners, solution.statuses)
        scores = self.fixed_scores + np.bincount(owners, solution.objectives, count)
        bounds = self.fixed_scores + np.bincount(owners, solution.bounds, count)
        answers = []
        columns = (
            self.true_atoms(solution.values),
            statuses.tolist(),
            scores.tolist(),
            bounds.tolist(),
        )
        for instance, true, status, score, bound in zip(self.instances, *columns, strict=True):
            answer = Answer(instance.id, _STATUS_NAMES[status], score, true)
            answer.text, answer.data = instance.text, instance.data
            answer.declarations = self.program.declarations
            if status == Status.FEASIBLE and math.isfinite(bound):
                answer.bound = bound
            elif status > Status.FEASIBLE:  # its atoms break a hard rule, or are a mere guess
                answer.score, answer.true = None, {name: [] for name in true}
            answers.append(answer)
        for structure in self.structures:
            structure.report(solution.values, answers[structure.instance])
        for number, warnings in self.warnings.items():
            answers[number].warnings += warnings
        for component, note in solution.notes.items():
            if note not in answers[owners[component]].warnings:
                answers[owners[component]].warnings.append(note)
        return answers

    # The same rows under other numbers

    def takes_weights_of(self, program: Program) -> bool:
        """Whether the program has these same groundings, so that `reweighted` serves for it."""
        ground = self._grounder.program
        if program is ground:
            return True
        return not self.deferred and have_same_groundings(ground, program, self._grounder.learning)

    def reweighted(self, program: Program | None = None, scores: Floats | None = None) -> Network:
        """The same constraints under the weights and scales of a program that differs in nothing
        else, or under new `local_scores`."""
        weights = self.problem.weights
        if program is not None:
            if not self.takes_weights_of(program):
                raise ValueError("these rules must be ground again for their new weights")
            given = _rule_weights(program)[self.rule]
            weights = np.where(np.isnan(given), weights, given)
        program = program or self.program
        local = self.local_scores if scores is None else scores
        problem = Problem(
            self.problem.constraints, _scaled(program, self.predicate, local), weights
        )
        return replace(self, program=program, problem=problem, local_scores=local)

    def rescored(self, instances: Sequence[Instance]) -> Network | None:
        """`reweighted` with these instances' scores; None if their atoms or facts differ."""
        facts = [instance.facts for instance in instances]
        if self.deferred or facts != [old.facts for old in self.instances]:
            return None
        listed = [instance.scores for instance in instances]
        tables = tabulate(self.program, instances, listed, Constants(), scored=True)
        if tables.keys() != {name for name, atoms in self._candidates.items() if atoms.scored}:
            return None
        candidates, local = dict(self._candidates), np.zeros(len(self.local_scores))
        for name, new in tables.items():
            atoms = candidates[name]
            old, repeats = atoms.scored, len(new.rows) > (atoms.sources >= 0).sum()
            if old is None or repeats or (old.counts, old.cells) != (new.counts, new.cells):
                return None
            candidates[name] = atoms.rescored(new)
        for atoms in candidates.values():
            atoms.add_scores(local)
        return replace(self, instances=instances, _candidates=candidates).reweighted(scores=local)


_STATUS_NAMES = [str(status) for status in Status]


def _rule_weights(program: Program) -> Floats:
    """NaN for a weight table. The last entries serve the structures, `HELPER` and `KEY`."""
    weights = [math.nan if isinstance(r.weight, Variable) else r.weight for r in program.rules]
    return np.array(weights + [math.inf] * (len(program.structures) + 2))


def _scaled(program: Program, predicate: Ints, scores: Floats) -> Floats:
    if not program.scales:
        return scores.copy()
    scales = [program.scales.get(name, 1.0) for name in program.predicates]
    return scores * np.array([*scales, 0, 0])[predicate]
