import json
import pickle

import pytest

from jointie.mln.errors import Place
from jointie.mln.notes import JointieWarning, Note, Notes, printing_warnings, warn


def test_a_note_is_its_line_and_keeps_its_kind_between_processes():
    note = pickle.loads(pickle.dumps(Note("odd", Place("a.mln", 3, 7), "this is odd")))
    assert note.kind == "odd"
    assert json.dumps([note]) == '["a.mln:3: this is odd"]'


def test_each_kind_is_said_once_at_the_line_of_the_caller():
    with pytest.warns(JointieWarning) as caught:
        with Notes() as notes:
            notes.add("odd", "first", "1 is odd")
            notes.add("odd", "second", "3 is odd")
        notes.warn([Note("odd", None, "5 is odd"), "from a file"])
    said = [str(warning.message) for warning in caught]
    assert said == ["first: 1 is odd (and 1 more like it)", "from a file"]
    assert {warning.filename for warning in caught} == {__file__}


def test_a_command_prints_plain_lines(capsys):
    with printing_warnings():
        warn("odd", Place("a.mln"), "1 is odd")
        warn("odd", Place("a.mln"), "1 is odd")
    assert capsys.readouterr().err == "warning: a.mln: 1 is odd\n"
