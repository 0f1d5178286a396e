"""Enumeration of all worlds: the slow twin of marginals, k-best, conflicts and gradients."""

import itertools

import numpy as np
from scipy.special import logsumexp


def worlds(problem):
    """Every assignment, which rows hold in it, and its objective."""
    rows = problem.constraints
    values = np.array(list(itertools.product([False, True], repeat=rows.variables)), bool)
    holds = np.zeros((len(values), len(rows)), bool)
    for row in range(len(rows)):
        literals = rows.literals[rows.starts[row] : rows.starts[row + 1]]
        true = (values[:, literals >> 1] ^ (literals & 1)).sum(axis=1)
        holds[:, row] = (rows.low[row] <= true) & (true <= rows.high[row])
    costs = np.where(holds == (problem.weights < 0), np.abs(problem.weights), 0)
    return values, holds, values @ problem.scores - costs.sum(axis=1)


def enumerated(problem):
    """Log Z, and the probabilities of variables and of rows; None for these if Z is 0."""
    values, holds, objectives = worlds(problem)
    if objectives.max() == -np.inf:
        return -np.inf, None, None
    log_z = logsumexp(objectives)
    shares = np.exp(objectives - log_z)
    return log_z, shares @ values, shares @ holds
