"""Every text file is read and written here, so all of them follow the same conventions."""

from __future__ import annotations

import errno
import gzip
import json
import os
import shutil
import sys
import uuid
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any, TextIO

from jointie.mln.errors import InputError, Place

MAX_LINE_LENGTH = 64_000_000  # characters; a whole corpus is often one line of JSON
_INPUTS = ContextVar[set[Path] | None]("inputs", default=None)


def read_lines(path: str | Path) -> Iterator[tuple[Place, str]]:
    """Each line of a UTF-8 file, without its ending. ``.gz`` is unpacked and ``-`` is stdin."""
    name = str(path)
    for number, line in enumerate(_pieces(name, 0), 1):
        yield Place(name, number), line.rstrip("\n")


def read_text(path: str | Path) -> str:
    return "".join(_pieces(str(path), 1 << 20))


def parse_json(text: str, place: Place) -> Any:
    """The JSON value in the text, which starts at the given place."""

    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(members := dict(pairs)) < len(pairs):
            [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
            raise InputError(f"the key '{key}' is used twice in one object", place)
        return members

    try:
        return json.loads(text, object_pairs_hook=without_repeats)
    except json.JSONDecodeError as error:
        line = (place.line or 1) + error.lineno - 1
        at = Place(place.file, line, error.colno, text.split("\n")[error.lineno - 1])
        raise InputError(f"not valid JSON: {error.msg}", at) from None
    except InputError:
        raise
    except (RecursionError, ValueError):
        raise InputError("JSON nested too deeply, or a number too long", place) from None


def read_json(path: str | Path) -> Any:
    return parse_json(read_text(path), Place(str(path)))


def _pieces(name: str, size: int) -> Iterator[str]:
    """The text in pieces of so many characters and the rest of their line."""
    if "\0" in name:  # from a file that names others
        raise InputError("a file's name cannot hold a null character", Place(repr(name)))
    if (inputs := _INPUTS.get()) is not None:
        inputs.add(Path(os.path.realpath("/dev/stdin" if name == "-" else name)))
    opener: Any = gzip.open if name.endswith(".gz") else open
    source = os.dup(sys.stdin.fileno()) if name == "-" else name
    line = 1
    try:
        # Bad bytes are kept as surrogates so that the message can name their line.
        with opener(source, "rt", encoding="utf-8-sig", errors="surrogateescape") as file:
            while piece := file.read(size) + file.readline(MAX_LINE_LENGTH + 1):
                last = piece.rfind("\n", 0, -1) + 1
                if len(piece) - last > MAX_LINE_LENGTH:
                    message = f"the line is longer than {MAX_LINE_LENGTH:,} characters"
                    raise InputError(message, Place(name, line + piece.count("\n", 0, last)))
                if not piece.isascii():
                    piece.encode()
                yield piece
                line += piece.count("\n")
    except UnicodeEncodeError as error:
        place = Place(name, line + piece.count("\n", 0, error.start))
        raise InputError("expected UTF-8; save the file as UTF-8", place) from None
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"cannot read the file: {reason}", Place(name)) from None


@contextmanager
def protecting_inputs() -> Iterator[None]:
    """No file that is read inside the block can be replaced in it. Every command runs in one."""
    token = _INPUTS.set(set())
    try:
        yield
    finally:
        _INPUTS.reset(token)


def check_output(path: Path) -> None:
    """Refuse to replace a file that the command has read, or one that is write-protected."""
    if not path.exists():
        return
    if any(read.exists() and read.samefile(path) for read in _INPUTS.get() or ()):
        message = "this is an input, and would be lost; choose another name for the output"
        raise InputError(message, Place(str(path)))
    if not os.access(path, os.W_OK):
        raise InputError("it is write-protected, so it is left alone", Place(str(path)))


@contextmanager
def naming(path: str | Path) -> Iterator[None]:
    """A write that runs out of room says in which file, which the system does not."""
    try:
        yield
    except OSError as error:
        if error.errno in (errno.EFBIG, errno.ENOSPC, errno.EDQUOT) and error.filename is None:
            error.filename = str(path)
        raise


@contextmanager
def replacing(path: str | Path) -> Iterator[Path]:
    """A scratch path that takes the place of ``path`` only if the block succeeds."""
    target = Path(path).resolve()
    if target.is_dir():
        raise InputError("expected the name of a file, and this is a folder", Place(str(path)))
    check_output(Path(path))
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = target.with_name(f".partial-{uuid.uuid4().hex[:8]}-{target.name}")
    try:
        with suppress(FileNotFoundError):  # before any content, which may be private
            scratch.touch(target.stat().st_mode & 0o777)
            shutil.copymode(target, scratch)
        with naming(path):
            yield scratch
        check_output(Path(path))  # a stream of inputs is opened after its output
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)


@contextmanager
def writing(path: str | Path | None, unfinished: Path | None = None) -> Iterator[TextIO]:
    """A UTF-8 file that appears whole or not at all. ``.gz`` is packed; no path means stdout.

    If bad input stops the work, what was written so far is kept under the name ``unfinished``.
    """
    # JSON can hold half of a character, which UTF-8 cannot. It goes out as the escape it came as.
    text: dict[str, Any] = {"encoding": "utf-8", "errors": "backslashreplace", "newline": ""}
    if path is None or str(path) == "-":
        yield sys.stdout
    elif Path(path).parent in (Path("/dev"), Path("/dev/fd")) or Path(path).is_fifo():
        # A stream cannot be replaced.
        with naming(path), Path(path).open("a", **text) as file:
            yield file
    else:
        opener: Any = gzip.open if str(path).endswith(".gz") else open
        with replacing(path) as scratch, opener(scratch, "wt", **text) as file:
            try:
                yield file
            except InputError as error:
                if unfinished is not None and file.tell():
                    file.close()
                    check_output(unfinished)
                    scratch.replace(unfinished)
                    error.add_note(f"What came before it is in {unfinished}.")
                raise
