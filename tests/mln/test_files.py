import gzip
import json
import subprocess
import sys
import time
from pathlib import Path

import pytest

from jointie.mln import files
from jointie.mln.errors import InputError

READERS = [files.read_text, lambda path: "".join(f"{text}\n" for _, text in files.read_lines(path))]


@pytest.mark.parametrize("read", READERS)
@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("a b.txt", "é\n中\n".encode()),
        ("marked.txt", "é\r\n中\r\n".encode("utf-8-sig")),
        ("packed.gz", gzip.compress("é\n中\n".encode(), mtime=0)),
    ],
)
def test_ordinary_ways_of_saving_give_the_same_text(tmp_path, read, name, data):
    (tmp_path / name).write_bytes(data)
    assert read(tmp_path / name) == "é\n中\n"


@pytest.mark.parametrize("read", READERS)
@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("f", b"fine\n" * 300_000 + "é\n".encode("latin-1"), "f:300001: expected UTF-8"),
        ("f", "one\n".encode("utf-16"), "f:1: expected UTF-8"),
        ("f.gz", gzip.compress(b"one\n" * 99)[:-9], "f.gz: cannot read"),
        ("f", b"fine\n" + b"x" * 3_000_000, "f:2: the line is longer than 1,000"),
    ],
    ids=["latin-1", "utf-16", "truncated", "long"],
)
def test_what_cannot_be_read_is_named(tmp_path, monkeypatch, read, name, data, message):
    monkeypatch.setattr(files, "MAX_LINE_LENGTH", 1000)
    (tmp_path / name).write_bytes(data)
    with pytest.raises(InputError, match=message):
        read(tmp_path / name)


def test_a_repeated_json_key_is_refused(tmp_path):
    (tmp_path / "f").write_text('{"a": {"d": 1, "d": 2}}')
    with pytest.raises(InputError, match="'d' is used twice"):
        files.read_json(tmp_path / "f")


def test_an_impossible_name_is_refused():
    with pytest.raises(InputError, match="null character"):
        files.read_text("a\0b")


def test_half_a_character_is_written_as_it_was_read(tmp_path):
    (tmp_path / "cut").write_text(r'["a\ud83d", "\ud83d\ude00"]')
    with files.writing(tmp_path / "again") as file:
        json.dump(files.read_json(tmp_path / "cut"), file, ensure_ascii=False)
    assert files.read_json(tmp_path / "again") == ["a\ud83d", "😀"]


@pytest.mark.parametrize("mode", [0o600, 0o664, 0o755])
def test_a_replaced_file_keeps_its_permissions_and_never_has_others(tmp_path, mode):
    (tmp_path / "out").write_text("old")
    (tmp_path / "out").chmod(mode)
    with files.writing(tmp_path / "out") as file:
        file.write("new")
        assert {path.stat().st_mode & 0o777 for path in tmp_path.iterdir()} == {mode}
    assert (tmp_path / "out").stat().st_mode & 0o777 == mode


@pytest.mark.parametrize("name", ["rules.mln", "in.jsonl", "link", "hard-link", "a/../in.jsonl"])
def test_an_output_never_names_an_input(cli, tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    inputs = {"rules.mln": "A(x)", "in.jsonl": '{"id": 1, "scores": {"A": [["x", 1]]}}'}
    for path, text in inputs.items():
        Path(path).write_text(text)
    Path("a").mkdir()
    Path("link").symlink_to("in.jsonl")
    Path("hard-link").hardlink_to("in.jsonl")
    done = cli("decode", *inputs, "--out", name)
    assert (done.code, "this is an input" in done.err) == (2, True)
    assert {path: Path(path).read_text() for path in inputs} == inputs


def test_a_terminated_command_leaves_no_scratch_file(tmp_path):
    (tmp_path / "rules.mln").write_text("A(x)")
    command = [sys.executable, "-m", "jointie", "decode", "rules.mln", "-", "--out", "out"]
    with subprocess.Popen(command, cwd=tmp_path, stdin=subprocess.PIPE) as process:
        while process.poll() is None and not any(tmp_path.glob(".partial-*")):
            time.sleep(0.02)
        process.terminate()
        assert process.wait() == 143
    assert [path.name for path in tmp_path.iterdir()] == ["rules.mln"]


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    (tmp_path / "out").write_text("old")
    with pytest.raises(KeyboardInterrupt), files.writing(tmp_path / "out") as file:
        file.write("new")
        raise KeyboardInterrupt
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("out", "old")]


def test_writing_to_redirected_standard_output_keeps_what_is_there(tmp_path):
    code = "from jointie.mln.files import writing\nwith writing('/dev/stdout') as f: f.write('two')"
    (tmp_path / "out").write_text("one ")
    with (tmp_path / "out").open("a") as out:
        subprocess.run([sys.executable, "-c", code], stdout=out, check=True)
    assert (tmp_path / "out").read_text() == "one two"
