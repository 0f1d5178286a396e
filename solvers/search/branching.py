"""Depth-first branch and bound over the linear relaxation."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from jointie.solvers.arrays import Bools, Floats, Ints
from jointie.solvers.components import Arrays, objective
from jointie.solvers.kernels import inlined, kernel, step, unsigned
from jointie.solvers.lowering import COLUMNS, ROWS, Relaxed, relax, room
from jointie.solvers.partition import Components
from jointie.solvers.precision import NEGLIGIBLE
from jointie.solvers.problem import Status
from jointie.solvers.search.cliques import HARD, SOFT, Graph, add_cliques, new_graph
from jointie.solvers.search.simplex import (
    FULL,
    INFEASIBLE,
    PAUSED,
    SOLVED,
    apply_bounds,
    certified_bound,
    optimise,
    restart,
    start,
    write_multipliers,
)
from jointie.solvers.search.tableau import SLACK, Records, Tableau, add_rates, gather, new_tableau

OPTIMAL, FEASIBLE, UNKNOWN, IMPOSSIBLE = map(int, Status)
NONE = -1  # in place of a variable

# Effort is work per unit of a component's size; a unit of work takes a few nanoseconds.
BRIEF_EFFORT = 1_000.0
LARGE = 20_000  # size past this earns little more work, as local search is the better use of it
STRIDE = 2_000_000  # the work between two looks at the stop flag: milliseconds
FIRST_CAPACITY = 512  # variables in violated rows; the memory needed is quadratic
CLIQUE_ROUNDS = 20

STATE = np.dtype(
    [
        ("incumbent", "f8"),  # the objective of the best answer so far
        ("bound", "f8"),  # of the present node
        ("relaxed", "f8"),  # the value of its last relaxation, which may be above the bound
        ("offset", "f8"),  # the objective's constant term
        ("unit", "f8"),  # this and the next: see `_scale`
        ("magnitude", "f8"),
        ("tolerance", "f8"),  # a bound that is no further above the incumbent closes a node
        ("budget", "i8"),  # of work
        ("patience", "i8"),  # the pivots after which a node is split, solved or not
        ("first_pivot", "i8"),  # of the present node
        ("depth", "i8"),
        ("clique_rounds", "i8"),  # that are left; there are none after the root
        ("is_fresh", "?"),  # the tableau has no rounding errors from other nodes
    ],
    align=True,
)
# A variable that the path to the node fixes, and the bound for its other value: -inf once tried.
BRANCH = np.dtype([("variable", "i8"), ("other_bound", "f8")])


class Incumbents(NamedTuple):
    """The arrays of a `Solution`, which the search improves in place."""

    values: Bools
    statuses: NDArray[np.int8]
    objectives: Floats
    bounds: Floats
    full: Bools  # per component: it needs a larger capacity
    doubts: Floats  # per component: the resolution of a proof that `precision` must check, else 0


class Tree(NamedTuple):
    """Where the search of one component stands."""

    state: Records  # one STATE
    path: Records  # of BRANCH, from the root
    multipliers: Floats  # per row
    reduced: Floats  # per column: its gain under those multipliers


@kernel
def search(
    problem: Arrays,
    parts: Components,
    components: Ints,
    capacity: int,
    effort: float,
    stop: Bools,
    found: Incumbents,
) -> None:
    """Search each component until `effort` is spent, `capacity` is too small, or `stop` is set."""
    size = 1
    for component in components:
        size = max(size, parts.sizes[component])
    model, capacity = room(size), min(capacity, size)
    columns, rows = len(model.gains), len(model.low)
    table, graph = new_tableau(columns, rows, capacity), new_graph(rows, capacity)
    tree = Tree(np.empty(1, STATE), np.empty(capacity, BRANCH), np.empty(rows), np.empty(columns))
    state = tree.state[0]

    for component in components:
        if stop[0]:
            break
        state.offset = relax(problem, parts, component, model)
        state.incumbent, state.bound = found.objectives[component], found.bounds[component]
        found.full[component], found.doubts[component] = False, 0.0
        if state.offset == -np.inf:  # some hard row can never hold
            _conclude(found, component, state.offset)
            continue
        size = parts.sizes[component]
        state.budget = int(min(effort * min(size, LARGE + size / 50), 1e18))
        _start_at_root(model, table, tree)
        _explore(problem, parts, component, model, table, graph, tree, stop, found)


@inlined
def _start_at_root(model: Relaxed, table: Tableau, tree: Tree) -> None:
    state = tree.state[0]
    state.unit, state.magnitude = _scale(model)
    state.patience = 1000 + 20 * (model.size[ROWS] + model.size[COLUMNS])
    state.depth = state.first_pivot = 0
    state.clique_rounds, state.is_fresh = CLIQUE_ROUNDS, True
    start(model, table, state.offset, 1e-11 * state.unit)


@inlined
def _explore(
    problem: Arrays,
    parts: Components,
    component: int,
    model: Relaxed,
    table: Tableau,
    graph: Graph,
    tree: Tree,
    stop: Bools,
    found: Incumbents,
) -> None:
    """Visit the nodes of one component, and write what is then known of it into `found`."""
    state = tree.state[0]
    while True:
        end, must_halt = _solve_relaxation(model, table, tree, stop)
        variable, value = _branching_variable(table) if end == SOLVED else (NONE, 0)
        if end == SOLVED and variable == NONE:  # the relaxation's optimum is an assignment
            state.incumbent = _keep_if_better(problem, parts, component, table, tree, found)
        _update_bound(model, table, tree, end)

        if state.bound > state.incumbent + state.tolerance:
            if must_halt:
                break
            if _tighten_or_branch(model, table, graph, tree, variable, value):
                continue
        if not _backtrack(table, tree):
            break

    bound = state.bound
    for level in range(state.depth):
        bound = max(bound, tree.path[level].other_bound)
    _conclude(found, component, bound)
    found.full[component] = end == FULL and bound > state.incumbent
    if found.statuses[component] == OPTIMAL and state.magnitude > 0 and table.state[0].variables:
        loss = _positive_scores(problem, parts, component) - state.incumbent
        if state.tolerance > NEGLIGIBLE * (min(1.0, loss) if loss > 0 else 1.0):
            found.doubts[component] = state.tolerance


@inlined
def _solve_relaxation(model: Relaxed, table: Tableau, tree: Tree, stop: Bools) -> tuple[int, bool]:
    """How the simplex method ended at this node, and whether the whole search must end too."""
    state, simplex = tree.state[0], table.state[0]
    while True:
        state.tolerance = (1e-9 + 4e-11 * simplex.variables) * state.unit + 1e-15 * state.magnitude
        cutoff = state.incumbent + state.tolerance / 2
        until = min(state.budget, simplex.work + STRIDE)
        end = optimise(model, table, cutoff, until, tree.multipliers)
        must_halt = end == FULL or simplex.work >= state.budget or stop[0]
        if end != PAUSED or must_halt or simplex.pivots - state.first_pivot >= state.patience:
            return end, must_halt


@inlined
def _update_bound(model: Relaxed, table: Tableau, tree: Tree, end: int) -> None:
    """Bring the node's bound down to what the simplex method's multipliers prove."""
    state = tree.state[0]
    if end == INFEASIBLE:
        if certified_bound(model, table, tree.multipliers, 0.0, tree.reduced) < -SLACK / 2:
            state.bound = -np.inf
        return
    write_multipliers(model, table, tree.multipliers)
    proven = certified_bound(model, table, tree.multipliers, 1.0, tree.reduced)
    state.relaxed = state.offset + proven
    state.bound = min(state.bound, state.relaxed)


@inlined
def _tighten_or_branch(
    model: Relaxed, table: Tableau, graph: Graph, tree: Tree, fractional: int, value: int
) -> bool:
    """Go on with a node that may hold a better answer. False if it has nothing left to decide."""
    state, variable = tree.state[0], fractional
    state.first_pivot = table.state[0].pivots
    if fractional != NONE:
        if _cut_by_cliques(model, table, graph, tree):
            return True
        _fix_by_reduced_cost(table, tree)
    elif not state.is_fresh:  # only rounding errors can have kept it open, so solve it anew
        restart(model, table, state.offset)
        state.is_fresh = True
        return True
    else:
        variable = _first_free(table)
        if variable == NONE:
            return False
    if _is_free(table, variable):
        _fix(table, tree, variable, value, state.bound)
        state.clique_rounds = 0
    state.is_fresh = False
    apply_bounds(table)
    return True


@inlined
def _cut_by_cliques(model: Relaxed, table: Tableau, graph: Graph, tree: Tree) -> bool:
    """Whether rows were added that the relaxation's optimum violates."""
    state = tree.state[0]
    if state.clique_rounds == 0:
        return False
    state.clique_rounds -= 1
    if add_cliques(model, table, graph, HARD):
        return True
    if add_cliques(model, table, graph, SOFT):
        restart(model, table, state.offset)
        return True
    return False


@inlined
def _fix_by_reduced_cost(table: Tableau, tree: Tree) -> None:
    """Fix the variables whose other value would cost more than the gap to the incumbent."""
    state = tree.state[0]
    gap = state.relaxed - state.incumbent - state.tolerance
    for variable in range(table.state[0].variables):
        gain = tree.reduced[table.variables[variable].column]
        if abs(gain) >= gap and _is_free(table, variable):
            _fix(table, tree, variable, 1 if gain > 0 else 0, -np.inf)


@inlined
def _fix(table: Tableau, tree: Tree, variable: int, value: int, other_bound: float) -> None:
    state = tree.state[0]
    table.variables[variable].low = table.variables[variable].high = value
    tree.path[state.depth].variable, tree.path[state.depth].other_bound = variable, other_bound
    state.depth += 1


@inlined
def _backtrack(table: Tableau, tree: Tree) -> bool:
    """Move to the deepest untried branch that may beat the incumbent. False if there is none."""
    state = tree.state[0]
    while state.depth > 0:
        branch = tree.path[state.depth - 1]
        record = table.variables[branch.variable]
        if branch.other_bound > state.incumbent + state.tolerance:
            record.low = record.high = 1 - record.low
            state.bound, branch.other_bound = branch.other_bound, -np.inf
            state.first_pivot, state.is_fresh = table.state[0].pivots, False
            apply_bounds(table)
            return True
        record.low, record.high = 0, 1
        state.depth -= 1
    state.bound = -np.inf
    return False


@inlined
def _conclude(found: Incumbents, component: int, bound: float) -> None:
    """From a bound on the part of the tree that is left, which is ``-inf`` if none is."""
    best = found.objectives[component]
    found.bounds[component] = max(bound, best)
    if best > -np.inf:
        found.statuses[component] = OPTIMAL if bound <= best else FEASIBLE
    else:
        found.statuses[component] = IMPOSSIBLE if bound == -np.inf else UNKNOWN


@inlined
def _positive_scores(problem: Arrays, parts: Components, component: int) -> float:
    total = 0.0
    for at in range(parts.variable_starts[component], parts.variable_starts[component + 1]):
        total += max(0.0, problem.scores[unsigned(parts.variables[unsigned(at)])])
    return total


@inlined
def _scale(model: Relaxed) -> tuple[float, float]:
    """The unit of the tolerances, and the sum of all weights.

    The unit is a typical weight, up to 1, or down to a thousandth of that if some are far smaller.
    """
    total, count, least = 0.0, 0, np.inf
    for column in range(model.size[COLUMNS]):
        size = abs(model.gains[column])
        if size > 0:
            total, count, least = total + size, count + 1, min(least, size)
    for row in range(model.size[ROWS]):
        if model.price[row] < np.inf:
            total, count, least = total + model.price[row], count + 1, min(least, model.price[row])
    typical = min(1.0, total / count) if count else 1.0
    return max(1e-3 * typical, min(typical, 1e3 * least)), total


@step
def _branching_variable(table: Tableau) -> tuple[int, int]:
    """The fractional variable whose values both lose most in one pivot, and its better value."""
    state = table.state[0]
    chosen, value, most = NONE, 0, -1.0
    for variable in range(state.variables):
        x = table.x[table.variables[variable].column]
        if not 10 * SLACK < x < 1 - 10 * SLACK:
            continue
        down = up = 1e30
        add_rates(table, variable, 1.0)
        involved = gather(table)
        for at in range(involved):
            slot, rate = table.slots[table.involved[at]], table.rates[at]
            up = min(up, ((slot.most if rate > 0 else slot.least) - slot.slope) / rate)
            down = min(down, (slot.slope - (slot.least if rate > 0 else slot.most)) / rate)
        state.work += 2 * involved
        floor = 1e8 * state.jitter
        up, down = (up + floor) * (1 - x), (down + floor) * x
        if up * down > most:
            chosen, value, most = variable, 1 if up < down else 0, up * down
    return chosen, value


@inlined
def _is_free(table: Tableau, variable: int) -> bool:
    return table.variables[variable].low != table.variables[variable].high


@inlined
def _first_free(table: Tableau) -> int:
    for variable in range(table.state[0].variables):
        if _is_free(table, variable):
            return variable
    return NONE


@inlined
def _keep_if_better(
    problem: Arrays,
    parts: Components,
    component: int,
    table: Tableau,
    tree: Tree,
    found: Incumbents,
) -> float:
    """Score the present point on the problem itself, and return the incumbent's objective."""
    first, values = parts.variable_starts[component], found.values
    count = parts.variable_starts[component + 1] - first
    before = tree.reduced  # as scratch: it is written again before it is read
    for column in range(count):
        variable = parts.variables[first + column]
        before[column], values[variable] = values[variable], table.x[column] > 0.5
    reached = objective(problem, parts, component, values)
    if reached > found.objectives[component]:
        found.objectives[component] = reached
    else:
        for column in range(count):
            values[parts.variables[first + column]] = before[column] > 0.5
    return found.objectives[component]
