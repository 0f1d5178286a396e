from jointie.solvers.propagation import assign_greedily as granted  # noqa: F401
