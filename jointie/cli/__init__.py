"""The command line. A command imports what it needs when it runs, so `--help` is quick."""

from __future__ import annotations

import gc
import importlib
import io
import signal
import sys
from types import FrameType

import typer

from jointie.mln.errors import InputError, spelling_settings
from jointie.mln.files import protecting_inputs
from jointie.mln.notes import printing_warnings

COMMANDS = (
    "run", "report", "decode", "learn", "schema", "tune", "explain", "mln", "export", "train",
    "predict", "score", "compare", "merge", "attention", "data", "cache", "solvers", "compile",
    "bench",
)  # fmt: skip
OUT_OF_MEMORY = "out of memory; a lower --max-size refuses a grounding before it grows this large"


def application(names: tuple[str, ...] = COMMANDS) -> typer.Typer:
    """A command's module has ``command``, a function or a group, and may have ``SETTINGS``."""
    app = typer.Typer(
        help="Joint inference for information extraction.",
        callback=lambda: None,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
    )
    for name in names:
        module = importlib.import_module(f"jointie.cli.{name}")
        if isinstance(module.command, typer.Typer):
            app.add_typer(module.command, name=name)
        else:
            app.command(name, context_settings=getattr(module, "SETTINGS", None))(module.command)
    return app


def main(arguments: list[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    gc.set_threshold(200_000)  # readers make millions of small lists, none of them in a cycle
    named = tuple(name for name in arguments[:1] if name in COMMANDS)
    on_terminate = signal.signal(signal.SIGTERM, _unwind)
    try:
        with spelling_settings(_as_flag), protecting_inputs(), printing_warnings():
            application(named or COMMANDS)(arguments, prog_name="jointie")
    except InputError as error:
        sys.exit(_fail(error, 2))
    except MemoryError:
        sys.exit(_fail(MemoryError(OUT_OF_MEMORY), 1))
    except UnicodeEncodeError as error:  # from a library that takes only whole characters
        near = error.object[max(0, error.start - 30) : error.end + 30]
        sys.exit(_fail(InputError(f"the text has half of a character, in {near!r}"), 2))
    except OSError as error:
        sys.exit(_fail(error, 1))
    finally:
        signal.signal(signal.SIGTERM, on_terminate)


def _as_flag(setting: str) -> str:
    return "--" + setting.replace("_", "-")


def _unwind(number: int, frame: FrameType | None) -> None:
    """Ending by an exception removes the scratch files of unfinished writes."""
    sys.exit(128 + number)


def _fail(error: Exception, code: int) -> int:
    print(f"error: {error}", *getattr(error, "__notes__", ()), sep="\n", file=sys.stderr)
    return code
