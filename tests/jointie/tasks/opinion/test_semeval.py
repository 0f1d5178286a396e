import contextlib
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jointie.extraction.text import MAX_SEGMENT
from jointie.mln.errors import InputError
from jointie.tasks.opinion import TASK
from jointie.tasks.opinion.sentences import Mention, Opinion
from tests.jointie.tasks.opinion.helpers import sentence, spelt


def record(**changes):
    opinion = {
        "Source": [[], []],
        "Target": [["cafè"], ["3:7"]],
        "Polar_expression": [["bo", "no"], ["14:16", "8:10"]],
        "Polarity": "Negative",
        "Intensity": None,
    }
    return {"sent_id": "a-1", "text": "El cafè no és bo", "opinions": [opinion | changes]}


def read(folder, value):
    path = folder / "my corpus.json"
    path.write_text(json.dumps(value), encoding="utf-8")
    return TASK.read(path)


def rewritten(folder, sentences):
    with (folder / "out.json").open("w", encoding="utf-8") as file:
        TASK.write(sentences, file)
    return TASK.read(folder / "out.json")


def test_pieces_are_put_in_order(tmp_path):
    assert spelt(read(tmp_path, [record()])[0]) == [("no … bo", "", "cafè", "Negative")]


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    text = json.dumps([record(Target=[["cafè"], [" 3 : 7"]])], indent=2, ensure_ascii=False)
    (tmp_path / "w.json").write_bytes(text.replace("\n", " \r\n\r\n").encode("utf-8-sig"))
    assert TASK.read(tmp_path / "w.json") == read(tmp_path, [record()])


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ({}, "expected 'sent_id'"),
        ([3], "sentence 1: expected an object"),
        ([{"sent_id": "x", "text": "y"}], r"sentence 1 \('x'\): expected 'opinions'"),
        ([record(), record()], "sentence 2 .* the same sent_id"),
        ([record(Target=[["x"], ["3-7"]])], "start:end"),
        ([record(Source=None)], "expected 'Source'"),
        ([record() | {"unlinked": {"targets": []}}], "did you mean 'target'"),
        ([record() | {"text": "a " * 2001}], "the limit is 2,000"),
    ],
)
def test_mistakes_are_named(tmp_path, value, message):
    with pytest.raises(InputError, match=f"my corpus.json:1:.*{message}"):
        read(tmp_path, value)


def test_a_corpus_to_learn_from_may_have_no_offset_past_the_end(tmp_path):
    read(tmp_path, [record(Target=[["x"], ["3:99"]])])
    with pytest.raises(InputError, match="'Target' 3:99 is not within the text's 16"):
        TASK.splits(tmp_path / "my corpus.json", {})


def test_flawed_predictions_are_scored_with_one_warning_for_each_kind(tmp_path, cli):
    flaws = [{}, {"Polar_expression": [["bo"], ["40:42"]]}, *[{"Target": [["El"], ["3:7"]]}] * 2]
    for name, changes in (("gold", [{}] * 4), ("predicted", flaws)):
        records = [record(**it) | {"sent_id": f"s{at}"} for at, it in enumerate(changes)]
        (tmp_path / name).write_text(json.dumps(records))
    done = cli("score", "opinion", tmp_path / "gold", tmp_path / "predicted", "--json")
    scores = json.loads(done.out)
    assert scores["sentiment_graph.precision"] == scores["opinion.overlap.recall"] == 3 / 4
    outside, mismatch = done.err.splitlines()
    assert "predicted:1: sentence 2 ('s1'): 'Polar_expression' 40:42 is not within" in outside
    assert "sentence 3 ('s2'): 'Target' 3:7 is 'cafè', not 'El' (and 1 more like it)" in mismatch


JSON = st.recursive(
    st.none() | st.integers() | st.text(max_size=4) | st.from_regex(r"\A\d\d?:\d\d?\Z"),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.just("target"), inner),
    max_leaves=6,
)


@settings(max_examples=150)
@given(st.sampled_from([*record(), *record()["opinions"][0], "unlinked"]), JSON)
def test_any_value_gives_a_result_or_our_error(tmp_path, key, value):
    with contextlib.suppress(InputError):
        [document] = read(tmp_path, [record(**{key: value}) | {key: value}])
        assert TASK.count(document, document)["opinion.exact"].gold <= 1


def test_predictions_survive_writing_with_their_unlinked_spans(tmp_path):
    guess = sentence("Ann liked it , not Bob", ("liked … not", "Ann", "it", "Positive"))
    guess = guess.with_opinions(guess.opinions, [Mention("source", ((19, 22),))])
    assert rewritten(tmp_path, [guess]) == [guess]


def test_raw_text_is_written_as_spaced_tokens(tmp_path):
    [(_, raw)] = TASK.segment("I didn't\nlike it.")
    [back] = rewritten(tmp_path, [raw.with_opinions([Opinion(((5, 13),), ((0, 1),))])])
    assert (back.text, spelt(back)) == ("I did n't like it .", [("n't like", "I", "", None)])


def test_sentences_group_by_article_if_ids_name_articles(tmp_path):
    many = [record() | {"sent_id": f"{100 + n // 2}-0{n % 2}-01"} for n in range(20)]
    assert [s.group for s in read(tmp_path, many)[:3]] == ["100", "100", "101"]
    one = [record() | {"sent_id": f"s-{n}"} for n in range(20)]
    assert len({s.group for s in read(tmp_path, one)}) == 20


def test_one_file_gives_a_tuning_part_and_five_folds(tmp_path):
    records = [
        record() | {"sent_id": f"d{n // 2}-{n}", "text": f"El cafè no és bo {n}"}
        for n in range(100)
    ]
    read(tmp_path, [r | {"opinions": r["opinions"][: n % 2]} for n, r in enumerate(records)])
    splits = TASK.splits(tmp_path / "my corpus.json", {})
    assert [(s.fold, len(s.train), len(s.dev), len(s.test)) for s in splits] == [
        (fold, 64, 20, 16) for fold in range(1, 6)
    ]
    assert len({s.id for split in splits for s in (*split.dev, *split.test)}) == 100
    for split in splits:
        parts = [{s.group for s in part} for part in (split.train, split.dev, split.test)]
        assert sum(map(len, parts)) == len(set().union(*parts))
    fewer = TASK.splits(tmp_path / "my corpus.json", {"only_opinionated": True})
    assert fewer[0].test == [s for s in splits[0].test if s.opinions]


def test_copies_of_a_text_stay_in_one_part(tmp_path):
    texts = [f"El cafè no és bo {n % 20}" for n in range(60)]
    read(tmp_path, [record() | {"sent_id": n, "text": text} for n, text in enumerate(texts)])
    for split in TASK.splits(tmp_path / "my corpus.json", {}):
        parts = [{s.text for s in part} for part in (split.train, split.dev, split.test)]
        assert sum(map(len, parts)) == 20


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"filtre": "A"}, "did you mean 'filter'"),
        ({"filter": "B"}, '"A" or "D"'),
        ({"filter": "D"}, "MPQA"),
    ],
)
def test_split_options_are_checked(options, message):
    with pytest.raises(InputError, match=message):
        TASK.splits(TASK.sample, options)


def test_raw_text_splits_into_sentences_and_words():
    text = """  Dr. Li said: "It's 3.5 km, U.S. style." We can't!\r\n\r\nA title\n\nexcel·lent"""
    assert [" ".join(s.words) for _, s in TASK.segment(text)] == [
        'Dr. Li said : " It \'s 3.5 km , U.S. style . "',
        "We ca n't !",
        "A title",
        "excel·lent",
    ]
    assert [len(s.tokens) for _, s in TASK.segment("on " * 200)] == [MAX_SEGMENT, 200 - MAX_SEGMENT]


@given(st.text(st.sampled_from("an't. \n!\"é3,") | st.characters(), max_size=40))
def test_segments_hold_every_visible_character_in_place(text):
    segments = TASK.segment(text)
    assert all(text[at : at + len(s.text)] == s.text for at, s in segments)
    assert "".join(word for _, s in segments for word in s.words) == "".join(text.split())
