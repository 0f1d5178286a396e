import hashlib
import re
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from types import SimpleNamespace

import pytest

from jointie import data

FILES = {"train.json": b"[1]", "test.json": b"[2]"}


@pytest.fixture
def origin(tmp_path, monkeypatch):
    """A loopback server, which is the only origin that the catalogue then knows."""
    asked = []

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            asked.append(self.path)

    for name, content in FILES.items():
        (tmp_path / name).write_bytes(content)
    with HTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        sums = {name: hashlib.sha256(content).hexdigest() for name, content in FILES.items()}
        url = f"http://127.0.0.1:{server.server_port}/"
        catalogue = {
            "public": data.Corpus("public", "Some People", "CC BY", url, sums),
            "closed": data.Corpus("closed", "Others", "research only", manual="ask its makers"),
        }
        monkeypatch.setattr(data, "catalogue", lambda: catalogue)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield SimpleNamespace(folder=tmp_path, asked=asked)
        server.shutdown()


def test_fetch_shows_terms_and_downloads_only_what_is_missing_or_damaged(origin, cli):
    assert "absent: run: jointie data fetch public" in cli("data", "list").out
    done = cli("data", "fetch")
    assert done.code == 0 and "Some People" in done.out and "CC BY" in done.out
    (data.folder() / "public/test.json").write_text("damaged")
    assert cli("data", "fetch", "public").code == 0
    assert origin.asked == ["/train.json", "/test.json", "/test.json"]
    assert {it.name: it.read_bytes() for it in (data.folder() / "public").iterdir()} == FILES
    assert "present" in cli("data", "list").out


@pytest.mark.parametrize("cause", ["checksum", "404"])
def test_a_bad_download_is_not_kept(origin, cli, cause):
    (origin.folder / "test.json").write_text("changed")
    if cause == "404":
        (origin.folder / "test.json").unlink()
    done = cli("data", "fetch")
    assert done.code == 1 and cause in done.err and "test.json" in done.err
    assert [it.name for it in (data.folder() / "public").iterdir()] == ["train.json"]
    assert data.missing(data.folder() / "public")


def test_what_cannot_be_fetched_says_why(origin, cli):
    assert "ask its makers" in cli("data", "fetch", "closed").err
    assert "did you mean 'public'?" in cli("data", "fetch", "pubic").err
    assert not origin.asked


def test_origins_are_pinned_to_a_commit():
    for corpus in data.catalogue().values():
        assert corpus.manual or re.search(r"^https://.*/[0-9a-f]{40}/.*/$", corpus.origin)


def test_the_checksums_are_those_of_the_real_corpora(corpora):
    for corpus in data.catalogue().values():
        for name, checksum in corpus.files.items():
            assert (
                hashlib.sha256((corpora / corpus.name / name).read_bytes()).hexdigest() == checksum
            )
