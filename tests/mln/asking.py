"""Questions about a network that a test has ground itself, put through the engine."""

from jointie.mln.engine import Engine


def best(network):
    return Engine(network.program).best(network)


def solve(network, solver="auto"):
    return Engine(network.program, solver).solve(network)[1]
