"""Writing a folder, such as a model or a report, without harm to what users keep in it.

A hidden record in the folder has the digest of each file that jointie wrote. A later write replaces
only files that still match it.
"""

from __future__ import annotations

import hashlib
import json
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

from jointie.mln.errors import InputError, Place
from jointie.mln.files import check_output, naming, writing

RECORD = ".jointie-files"


def check_replaceable(folder: str | Path, names: Iterable[str]) -> None:
    """Refuse now, before long work, if these files or subfolders could not be written later."""
    folder = Path(folder)
    if folder.exists() and not folder.is_dir():
        raise InputError("expected the name of a folder, and this is a file", Place(str(folder)))
    written = _read_record(folder)
    for name in names:
        if (folder / name).is_dir():  # it may also hold the user's own files, which stay
            inside = [it for it in _files(folder / name, folder) if it in written or not written]
        else:
            inside = [name] if (folder / name).exists() else []
        for each in inside:
            _check(folder / each, written.get(each))


@contextmanager
def writing_folder(folder: str | Path, *, keep_earlier: bool = False) -> Iterator[Path]:
    """An empty scratch folder, whose files all move into ``folder`` if the block succeeds.

    Unless ``keep_earlier``, the files of earlier writes go. The user's own files always stay.
    """
    folder = Path(folder)
    check_replaceable(folder, ())
    home = folder if folder.exists() else folder.parent  # a move cannot leave its file system
    home.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=home) as scratch, naming(folder):
        new = Path(scratch, "new")
        new.mkdir()
        yield new
        digests = {name: _digest(new / name) for name in _files(new, new) if name != RECORD}
        written = _read_record(folder)
        for name, digest in digests.items():
            if (folder / name).exists() and _digest(folder / name) != digest:
                _check(folder / name, written.get(name))
        earlier = {name: it for name, it in written.items() if name not in digests}
        if keep_earlier:
            record, stale = earlier | digests, []
        else:
            record, stale = digests, [it for it in earlier if _digest(folder / it) == earlier[it]]
        for name in stale:
            check_output(folder / name)
        (new / RECORD).write_text(json.dumps(record, indent=0) + "\n")
        if folder.exists():
            _exchange(folder, new, [*stale, *digests, RECORD], Path(scratch, "old"))
        else:
            new.rename(folder)


def write_folder(files: Mapping[str, str], folder: str | Path, keep_earlier: bool = False) -> None:
    """These texts, by name: all of them or none."""
    with writing_folder(folder, keep_earlier=keep_earlier) as new:
        for name, text in files.items():
            with writing(new / name) as file:
                file.write(text)


def _check(path: Path, written: str | None) -> None:
    if written is None:
        cause = "jointie has no record of writing this"
    elif _digest(path) != written:
        cause = "this has been changed since jointie wrote it"
    else:
        return check_output(path)
    advice = "move or delete it, or choose another folder"
    raise InputError(f"{cause}, so it is not replaced; {advice}", Place(str(path)))


def _exchange(folder: Path, new: Path, names: list[str], old: Path) -> None:
    """Move each old file out and each new one in. If that is interrupted, move them all back."""
    old.mkdir()
    with ExitStack() as undo:
        for number, name in enumerate(names):
            target, source, aside = folder / name, new / name, old / str(number)
            if target.exists():
                if source.exists():
                    shutil.copymode(target, source)
                undo.callback(_move, aside, target)
                target.rename(aside)
            undo.callback(_move, target, source)
            _move(source, target)
        undo.pop_all()


def _move(source: Path, target: Path) -> None:
    if source.exists():
        target.parent.mkdir(parents=True, exist_ok=True)
        source.rename(target)


def _files(folder: Path, root: Path) -> list[str]:
    return sorted(it.relative_to(root).as_posix() for it in folder.rglob("*") if it.is_file())


def _digest(path: Path) -> str | None:
    if not path.is_file():
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _read_record(folder: Path) -> dict[str, str]:
    """Without a sound record, every file is the user's. No record reaches outside its folder."""
    try:
        record = dict(json.loads((folder / RECORD).read_bytes()))
        root = folder.resolve()
        return {it: record[it] for it in record if root in (folder / it).resolve().parents}
    except (OSError, ValueError, TypeError):
        return {}
