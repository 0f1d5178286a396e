"""Results that read well in a notebook."""

from typing import Any


class Printable:
    """IPython and Jupyter show what `print` does."""

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))
