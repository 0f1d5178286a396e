"""Where corpora live, and fetching the public ones from their origins."""

from __future__ import annotations

import os
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path

import platformdirs

from jointie.mln.files import read_text, replacing

TIMEOUT = 30  # seconds without an answer
BUSY = (429, 502, 503, 504)  # the answers that are worth another try
RETRIES = 4
BACKOFF = 2.0  # seconds; the pause doubles with each try, unless the server names its own
LONGEST_PAUSE = 120


@dataclass(frozen=True)
class Corpus:
    name: str
    credit: str
    terms: str
    origin: str = ""
    files: Mapping[str, str] = field(default_factory=dict)  # SHA-256 by name
    manual: str | None = None  # how to get one that we may not download
    place: str = ""  # its folder in the data folder, if that is not its name
    urls: Mapping[str, str] = field(default_factory=dict)  # of the files from another origin

    @property
    def path(self) -> Path:
        return folder() / (self.place or self.name)

    @property
    def present(self) -> bool:
        return self.path.is_dir() and all((self.path / name).is_file() for name in self.files)

    @property
    def advice(self) -> str:
        return self.manual or f"run: jointie data fetch {self.name}"

    def fetch(self) -> Iterator[Path]:
        """Each file, once it has the right checksum. One that already has it is not downloaded."""
        for name, checksum in self.files.items():
            path, url = self.path / name, self.urls.get(name, self.origin + name)
            if not path.is_file() or sha256(path.read_bytes()).hexdigest() != checksum:
                content = _download(url)
                if sha256(content).hexdigest() != checksum:
                    raise OSError(f"{url} does not have the expected checksum; not kept")
                with replacing(path) as scratch:
                    scratch.write_bytes(content)
            yield path


def _download(url: str) -> bytes:
    import requests
    from urllib3.exceptions import HTTPError
    from urllib3.util import Retry

    retry = Retry(
        status=RETRIES,
        connect=0,
        read=0,
        status_forcelist=BUSY,
        backoff_factor=BACKOFF,
        retry_after_max=LONGEST_PAUSE,
    )
    try:
        with requests.Session() as session:
            session.mount(url, requests.adapters.HTTPAdapter(max_retries=retry))
            answer = session.get(url, timeout=TIMEOUT)
        answer.raise_for_status()
    except (OSError, ValueError, HTTPError) as error:
        raise OSError(f"cannot fetch {url}: {error}") from None
    return answer.content


def folder() -> Path:
    return Path(os.environ.get("JOINTIE_DATA") or platformdirs.user_cache_path("jointie") / "data")


def catalogue() -> dict[str, Corpus]:
    listed = tomllib.loads(read_text(Path(__file__).with_name("corpora.toml")))
    return {name: Corpus(name, **about) for name, about in listed.items()}


def path_of(name: str) -> Path:
    """Where the corpus of this name is, or would be."""
    return catalogue()[name].path if name in catalogue() else folder() / name


def name_of(path: Path) -> str:
    """The name of the corpus at a path. A link keeps its own name."""
    path = Path(os.path.normpath(path.absolute()))
    return next((it.name for it in catalogue().values() if it.path.absolute() == path), path.name)


def _holding(path: Path) -> Corpus | None:
    within = path.absolute().is_relative_to
    return next((it for it in catalogue().values() if within(it.path.absolute())), None)


def missing(path: Path) -> bool:
    """Whether there is nothing at the path, or only what an interrupted fetch left."""
    corpus = _holding(path)
    return not path.exists() or (corpus is not None and path == corpus.path and not corpus.present)


def hint(path: Path) -> str:
    """How to get a missing file, if it belongs to a corpus that we know."""
    corpus = _holding(path)
    return f"; {corpus.advice}" if corpus else ""
