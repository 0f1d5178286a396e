"""The default solver."""

from solvers.highs import Highs


class Auto(Highs):
    """The default."""

    name = "auto"
