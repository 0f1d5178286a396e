import hashlib
import re
import threading
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from types import SimpleNamespace

import pytest

from jointie import data

FILES = {"train.json": b"[1]", "test.json": b"[2]"}


@pytest.fixture
def origin(tmp_path, monkeypatch):
    """A loopback server, which is the only origin that the catalogue then knows."""
    asked, refusals = [], []

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            asked.append(self.path)

        def do_GET(self):
            if not refusals:
                return super().do_GET()
            self.send_response(429)
            self.send_header("Retry-After", refusals.pop(0))
            return self.end_headers()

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
        yield SimpleNamespace(folder=tmp_path, asked=asked, refusals=refusals, catalogue=catalogue)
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


def test_a_busy_server_is_asked_again_but_not_for_ever(origin, cli, monkeypatch):
    pauses = []
    monkeypatch.setattr("urllib3.util.retry.time.sleep", pauses.append)
    origin.refusals.extend(["7", "99999", "0", "1", "1"])
    done = cli("data", "fetch")
    assert done.code == 1 and "429" in done.err and pauses == [7, 120, 8, 1]
    origin.refusals.append("1")
    assert cli("data", "fetch").code == 0


def test_a_download_has_the_mode_of_any_new_file(origin, cli):
    cli("data", "fetch")
    modes = {(it / "test.json").stat().st_mode for it in (origin.folder, data.folder() / "public")}
    assert len(modes) == 1


def test_a_bad_address_is_no_bad_checksum_and_a_file_may_have_its_own(origin, cli):
    public = origin.catalogue["public"]
    urls = {"train.json": f"{public.origin}train.json"}
    origin.catalogue["public"] = replace(public, origin="no-scheme/", urls=urls)
    done = cli("data", "fetch")
    assert done.code == 1 and "Invalid URL" in done.err and "checksum" not in done.err
    assert origin.asked == ["/train.json"]


def test_what_cannot_be_fetched_says_why(origin, cli):
    assert "ask its makers" in cli("data", "fetch", "closed").err
    assert "did you mean 'public'?" in cli("data", "fetch", "pubic").err
    assert not origin.asked


def test_origins_are_pinned_to_a_commit():
    for corpus in data.catalogue().values():
        assert corpus.manual or re.search(r"^https://.*/[0-9a-f]{40}/.*/$", corpus.origin)


def test_the_checksums_are_those_of_the_real_corpora(corpora, monkeypatch):
    monkeypatch.setenv("JOINTIE_DATA", str(corpora))
    here = [corpus for corpus in data.catalogue().values() if corpus.files and corpus.path.exists()]
    assert here
    for corpus in here:
        for name, checksum in corpus.files.items():
            assert hashlib.sha256((corpus.path / name).read_bytes()).hexdigest() == checksum
