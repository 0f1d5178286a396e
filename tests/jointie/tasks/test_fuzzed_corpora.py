"""Damaged corpus files give documents or an `InputError`, and nothing else.

JOINTIE_FUZZ_SECONDS=600 shares ten minutes among the readers, in place of a few rounds each.
"""

import contextlib
import io
import itertools
import json
import os
import random
import re
import time

import pytest

from jointie import InputError, get_task
from jointie.tasks.instances import Instances
from jointie.tasks.opinion import mpqa
from jointie.tasks.opinion.scorers import conll, lexicon
from tests.jointie.tasks.emotion_cause import test_emotion_formats as emotions
from tests.jointie.tasks.opinion.test_mpqa import release
from tests.jointie.tasks.opinion.test_semeval import record
from tests.jointie.tasks.spans import test_span_formats as spans

pytestmark = pytest.mark.filterwarnings("ignore::jointie.JointieWarning")

ROUNDS = 100
SECONDS = float(os.environ.get("JOINTIE_FUZZ_SECONDS", 0))
PIECE = re.compile(r'"[^"\n]*"|\w+|.', re.DOTALL)
ODD = [
    "", "null", "true", "[]", "{}", "[[]]", '""', '"0:0"', '"9:2"', '"\\ud800"', "0", "-1", "1.5",
    "1e999", "NaN", "9" * 30, "9" * 5000, "²", "٣", "\n", "\r", "\t", " ", "|", ",", "\0", "\ufeff",
    "\u2028", "\udcff", "[" * 2000,
]  # fmt: skip


def damaged(text, chance):
    """With a few pieces replaced by odd ones or by others of the text, repeated or cut out."""
    pieces = PIECE.findall(text)
    for _ in range(chance.choice((1, 1, 2, 4))):
        at, other = chance.randrange(len(pieces) + 1), chance.randrange(len(pieces) + 1)
        put = chance.choice(([chance.choice(ODD)], pieces[other:][:1], pieces[other:][:9]))
        pieces[at : at + chance.choice((0, 1, 1, 1, 5))] = put
    return "".join(pieces).encode(errors="surrogateescape")


def used_by(task):
    def use(path):
        documents = task.read(path)
        for document in documents:
            task.count(document, document), task.markup(document)
        task.write(documents, io.StringIO(), path)

    return use


def as_text(start):
    return lambda folder: emotions.written(emotions.DOCUMENTS, folder, start)


OPINIONS = [record(), record() | {"sent_id": 2, "unlinked": {"source": [[["El"], ["0:2"]]]}}]
INSTANCE = {"id": "a", "scores": {"P": [["x", 1.5]]}, "facts": {"F": [[1]]}, "gold": {"P": [["x"]]}}
ROLES = "1\tAnn\t_\t_\t_\t_\t2\t_\t_\t_\t_\tARG0\n2\thopes\t_\t_\t_\t_\t0\t_\t_\t_\thope.01\tV\n"
READERS = {
    "semeval": (lambda _: json.dumps(OPINIONS), used_by(get_task("opinion"))),
    "nustm": (as_text("1 2"), used_by(emotions.TASK)),
    "rankcp": (as_text("["), used_by(emotions.TASK)),
    "reccon": (as_text("{"), used_by(emotions.TASK)),
    "ecf": (lambda _: emotions.TURNS, used_by(emotions.TASK)),
    "instances": (lambda _: json.dumps(INSTANCE), used_by(Instances())),
    "roles": (lambda _: ROLES, conll.read),
    "lexicon": (lambda _: "type=weaksubj word1=odd priorpolarity=negative\n", lexicon.read),
} | {
    name: (lambda _, text=text: text, used_by(spans.TASK))
    for name, text in spans.FILES.items()
    if not name.endswith(".ann")
}


def fuzz(paths, use):
    texts = {path: path.read_text("utf-8") for path in paths}
    use()
    end = time.monotonic() + SECONDS / (len(READERS) + 2)
    for seed in itertools.takewhile(
        lambda n: n < ROUNDS or time.monotonic() < end, itertools.count()
    ):
        chance = random.Random(seed)
        path = chance.choice(paths)
        path.write_bytes(damaged(texts[path], chance))
        with contextlib.suppress(InputError), contextlib.redirect_stderr(io.StringIO()):
            use()  # on a failure, the file is still there to look at
        path.write_text(texts[path], "utf-8")


@pytest.mark.parametrize("name", READERS)
def test_a_damaged_file(tmp_path, name):
    sample, use = READERS[name]
    (path := tmp_path / name).write_text(sample(tmp_path), "utf-8")
    fuzz([path], lambda: use(path))


def test_a_damaged_mpqa_release(tmp_path):
    files = sorted(path for path in release(tmp_path).rglob("*") if path.is_file())
    fuzz(files, lambda: mpqa.read(tmp_path))


def test_damaged_brat_files(tmp_path):
    spans.read(tmp_path, "a.ann", spans.FILES["a.ann"] + "*\tAlias T1 T2\nE1\tDeal:T1\n")
    fuzz(
        sorted(tmp_path.iterdir()),
        lambda: spans.TASK.write(spans.TASK.read(tmp_path), io.StringIO()),
    )
