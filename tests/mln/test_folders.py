import json
from pathlib import Path

import pytest

from jointie.mln import files
from jointie.mln.errors import InputError
from jointie.mln.folders import RECORD, check_replaceable, writing_folder

FIRST = {"rules.mln": "one", "scorer/weights": "two", "scorer/old": "three"}
SECOND = {"rules.mln": "four", "scorer/weights": "five", "more/new": "six"}


def write(folder, texts, **options):
    with writing_folder(folder, **options) as new:
        for name, text in texts.items():
            with files.writing(new / name) as file:
                file.write(text)


def content(folder):
    found = (path for path in folder.rglob("*") if path.is_file() and path.name != RECORD)
    return {path.relative_to(folder).as_posix(): path.read_text() for path in found}


@pytest.fixture
def model(tmp_path):
    write(tmp_path / "model", FIRST)
    return tmp_path / "model"


def test_a_second_write_replaces_the_first_and_keeps_notes_and_permissions(model):
    (model / "scorer/notes").write_text("mine")
    (model / "rules.mln").chmod(0o600)
    check_replaceable(model, ["rules.mln", "scorer", "absent"])
    write(model, SECOND)
    assert content(model) == SECOND | {"scorer/notes": "mine"}
    assert (model / "rules.mln").stat().st_mode & 0o777 == 0o600


def test_earlier_files_can_be_kept_and_are_still_ours(model):
    write(model, SECOND, keep_earlier=True)
    assert content(model) == FIRST | SECOND
    write(model, {})
    assert content(model) == {}


@pytest.mark.parametrize(
    ("name", "cause"), [("scorer/weights", "has been changed"), ("more/new", "no record")]
)
def test_an_edited_or_foreign_file_stops_the_write(model, name, cause):
    (model / name).parent.mkdir(exist_ok=True)
    (model / name).write_text("mine")
    with pytest.raises(InputError, match=f"{name}: .*{cause}"):
        check_replaceable(model, SECOND)
    with pytest.raises(InputError, match=f"{name}: .*{cause}"):
        write(model, SECOND)
    assert content(model) == FIRST | {name: "mine"}


def test_an_edited_file_that_is_not_in_the_way_stays(model):
    (model / "scorer/old").write_text("mine")
    write(model, SECOND)
    assert content(model) == SECOND | {"scorer/old": "mine"}


@pytest.mark.parametrize("name", ["rules.mln", "scorer/old"])
def test_an_input_is_neither_replaced_nor_removed(model, name):
    with files.protecting_inputs(), pytest.raises(InputError, match="is an input"):
        files.read_text(model / name)
        write(model, SECOND)
    assert content(model) == FIRST


def test_a_failed_first_write_leaves_nothing(tmp_path):
    with pytest.raises(KeyboardInterrupt), writing_folder(tmp_path / "out") as new:
        (new / "half").write_text("x")
        raise KeyboardInterrupt
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("moves", range(8))
def test_a_write_that_is_stopped_among_its_moves_is_undone(model, monkeypatch, moves):
    rename, count = Path.rename, iter(range(99))

    def interrupted(source, target):
        if next(count) == moves:
            raise KeyboardInterrupt
        return rename(source, target)

    monkeypatch.setattr(Path, "rename", interrupted)
    with pytest.raises(KeyboardInterrupt):
        write(model, SECOND)
    assert content(model) == FIRST
    check_replaceable(model, FIRST)


def test_a_record_removes_nothing_outside_its_folder(model):
    (model.parent / "beside").write_text(FIRST["rules.mln"])
    digest = json.loads((model / RECORD).read_text())["rules.mln"]
    (model / RECORD).write_text(json.dumps({"../beside": digest}))
    write(model, {"other": ""})
    assert (model.parent / "beside").exists()
