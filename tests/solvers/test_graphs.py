"""Clusterings, trees and orders against enumeration."""

import itertools
import math

import networkx as nx
import numpy as np
import pytest
from scipy.special import logsumexp

from jointie.solvers.graphs.clustering import best_clustering
from jointie.solvers.graphs.moves import value_of
from jointie.solvers.graphs.multicut import Multicut
from jointie.solvers.graphs.orders import good_order
from jointie.solvers.graphs.trees import ranked_trees, tree_marginals
from jointie.solvers.solver import Clock

NODES = 8


def partitions(nodes):
    found = [[]]
    for _ in range(nodes):
        found = [[*own, label] for own in found for label in range(max(own, default=-1) + 2)]
    return np.array(found)


PARTITIONS = partitions(NODES)
TOGETHER = PARTITIONS[:, :, None] == PARTITIONS[:, None, :]


def symmetric(table):
    upper = np.triu(table, 1)
    return upper + upper.T


def drawn_gains(seed):
    """Noise, or near twins, which the reductions merge; some sparse, some full of ties."""
    random = np.random.default_rng(seed)
    gains = random.normal(0.1, 1, (NODES, NODES))
    if seed % 2:
        kinds = random.integers(5, size=NODES)
        gains = symmetric(gains)[np.ix_(kinds, kinds)] + (kinds[:, None] == kinds) + 0.2 * gains
    gains *= random.random(gains.shape) < random.choice([0.5, 1])
    return symmetric(gains.round() if seed % 5 == 0 else gains)


@pytest.mark.parametrize("scale", [1, 1e-9, 1e10])
def test_the_best_clustering_with_forced_pairs(scale):
    for seed in range(60):
        free, random = drawn_gains(seed) * scale, np.random.default_rng(seed)
        forced = symmetric(random.choice([0, 1, -1], free.shape, p=[0.86, 0.05, 0.09]))
        gains = np.where(forced == 0, free, np.copysign(np.inf, forced))
        allowed = ((forced > 0) == TOGETHER)[:, forced != 0].all(1)
        found, quick = (best_clustering(gains, Clock(limit)) for limit in (None, 0))
        assert (found is not None) == allowed.any()
        if found:
            top = (TOGETHER[allowed] * free).sum((1, 2)).max() / 2 / scale
            assert found.gap == 0
            assert value_of(free, found.labels) / scale == pytest.approx(top)
            assert (value_of(free, quick.labels) + quick.gap) / scale >= top - 1e-9
            for labels in (found.labels, quick.labels):
                assert ((labels[:, None] == labels) == (forced > 0))[forced != 0].all()


@pytest.mark.parametrize("stars", [True, False])
def test_branch_and_cut_needs_no_good_start(stars, monkeypatch):
    if not stars:  # then it has to branch
        monkeypatch.setattr(Multicut, "_add_stars", lambda *_: False)
    monkeypatch.setattr("jointie.solvers.graphs.multicut.improved", lambda _, labels: labels)
    for seed in range(40):
        gains = drawn_gains(seed)
        search = Multicut(gains, np.arange(NODES, dtype=np.int32))
        search.search(Clock(None))
        assert search.proven
        assert search.value == pytest.approx((TOGETHER * gains).sum((1, 2)).max() / 2)


@pytest.mark.parametrize("single_root", [False, True])
@pytest.mark.parametrize("scale", [1, 1e4])
def test_the_trees_in_order_and_the_sum_over_them(scale, single_root):
    for seed in range(40):
        random = np.random.default_rng(seed)
        arcs = np.argwhere(random.random((6, 6)) < 0.55)
        arcs = arcs[arcs[:, 0] >= seed % 3]
        roots = ~np.isin(np.arange(6), arcs[:, 0])
        gains = scale * (random.normal(size=len(arcs)) + 2 * roots[arcs[:, 1]])
        choices = itertools.product(*(np.flatnonzero(arcs[:, 0] == n) for n in np.where(~roots)[0]))
        trees = [list(own) for own in choices if has_no_cycle(dict(arcs[list(own)].tolist()))]
        trees = [tree for tree in trees if not single_root or roots[arcs[tree, 1]].sum() == 1]
        trees.sort(key=lambda tree: -gains[tree].sum())
        assert [tree.tolist() for tree in ranked_trees(roots, arcs, gains, single_root)] == trees
        if not trees:
            continue
        values = np.array([gains[tree].sum() for tree in trees])
        log_z, shares = tree_marginals(roots, arcs, gains, single_root)
        expected = np.zeros(len(arcs))
        np.add.at(expected, np.array(trees), np.exp(values - logsumexp(values))[:, None])
        assert log_z == pytest.approx(logsumexp(values))
        assert shares == pytest.approx(expected, abs=1e-9)


def has_no_cycle(parents):
    nodes = set(parents)
    for _ in parents:
        nodes = {parents[node] for node in nodes if node in parents}
    return nodes.isdisjoint(parents)


def test_no_move_improves_a_good_order():
    for seed in range(30):
        random = np.random.default_rng(seed)
        arcs = np.argwhere((random.random((7, 7)) < 0.5) & ~np.eye(7, dtype=bool))
        gains = random.random(len(arcs))
        fixed = random.random(len(arcs)) < 0.2
        fixed &= nx.is_directed_acyclic_graph(nx.DiGraph(arcs[fixed].tolist()))
        gains[fixed] = math.inf
        places = good_order(7, arcs, gains, Clock(None))

        def lost(places, arcs=arcs, gains=gains):
            return gains[places[arcs[:, 0]] > places[arcs[:, 1]]].sum()

        assert sorted(places) == list(range(7)) and lost(places) < math.inf
        for node, place in itertools.product(range(7), range(8)):
            assert lost(np.where(np.arange(7) == node, place - 0.5, places)) >= lost(places) - 1e-9
