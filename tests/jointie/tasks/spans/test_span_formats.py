import io
import json
from pathlib import Path

import pytest

from jointie import InputError
from jointie.extraction.passage import Passage, paragraphs
from jointie.tasks.spans import TASK, formats


def region(key, start, end, text, label):
    value = {"start": start, "end": end, "text": text, "labels": [label]}
    return {"id": key, "type": "labels", "from_name": "ner", "to_name": "body", "value": value}


def arrow(direction="right", **more):
    return {"type": "relation", "from_id": "a", "to_id": "b", "direction": direction, **more}


def exported(*result, text="Ada joined Dell ."):
    return json.dumps([{"id": 7, "data": {"body": text}, "annotations": [{"result": result}]}])


ADA, DELL = region("a", 0, 3, "Ada", "Person"), region("b", 11, 15, "Dell", "Firm")
FILES = {
    "a.ann": "T1\tPerson 0 3\tAda\nT2\tFirm 11 15\tDell\nR1\tWorks Arg1:T1 Arg2:T2\t\n",
    "spert.json": '[{"tokens": ["Ada", "joined", "Dell", "."], "entities": [{"type": "Person",'
    ' "start": 0, "end": 1}, {"type": "Firm", "start": 2, "end": 3}], "relations": [{"type":'
    ' "Works", "head": 0, "tail": 1}]}]',
    "dygie.json": '{"doc_key": "d", "sentences": [["Ada", "joined"], ["Dell", "."]], "ner": [[[0,'
    ' 0, "Person"]], [[2, 2, "Firm"]]], "relations": [[[0, 0, 2, 2, "Works"]], []]}\n',
    "studio.json": exported(ADA, DELL, arrow(labels=["Works"])),
    "plain.jsonl": '{"text": "Ada joined Dell .", "spans": [{"text": "Ada", "label": "Person"},'
    ' {"start": 11, "end": 15, "label": "Firm"}],'
    ' "links": [{"label": "Works", "from": 0, "to": 1}]}',
    "tags.conll": "-DOCSTART- -X- O\n\nAda NNP B-Person\njoined VBD O\nDell NNP I-Firm\n. . O\n",
    "triplets.txt": "Ada joined Dell .####[([2], [0], 'POS')]\n",
}


def read(folder, name, content, text="Ada joined Dell ."):
    if name.endswith(".ann"):
        (folder / name).with_suffix(".txt").write_bytes(text.encode())
    (folder / name).write_bytes(content.encode(errors="surrogatepass"))
    return TASK.read(folder / name)


def said(passage):
    def quote(entity):
        return f"{passage.text[entity.start : entity.end]}/{entity.label}"

    links = [f"{quote(head)} {label} {quote(tail)}" for head, tail, label in passage.links]
    return [*map(quote, passage.entities), *links]


@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
@pytest.mark.parametrize("name", FILES)
def test_every_format_gives_the_same_labels(name, saved, tmp_path):
    expected = {
        "tags.conll": ["Ada/Person", "Dell/Firm"],
        "triplets.txt": ["Ada/Opinion", "Dell/Aspect", "Ada/Opinion POS Dell/Aspect"],
    }.get(name, ["Ada/Person", "Dell/Firm", "Ada/Person Works Dell/Firm"])
    (passage,) = read(tmp_path, name, saved(FILES[name]))
    assert said(passage) == expected and passage.words == ["Ada", "joined", "Dell", "."]


@pytest.mark.parametrize("format", ["brat", "spert", "dygie", "label-studio", "plain"])
def test_nested_entities_and_parts_of_words_are_written_and_read_back(format, tmp_path):
    annotations = (
        "T1\tFirm 0 14\tBank of Zürich\nT2\tPlace 8 14\tZürich\nT3\tPlace 26 32\tLisbon\n"
        "T4\tPerson 26 35\tLisboners\nR1\tIn Arg1:T1 Arg2:T2\nR2\tFor Arg1:T4 Arg2:T1\n"
    )
    passages = read(tmp_path, "a.ann", annotations, "Bank of Zürich grew.\nMany Lisboners joined.")
    TASK.save(passages, tmp_path / "out", format)
    assert formats.format_of(tmp_path / "out") == format
    (again,) = TASK.read(tmp_path / "out")
    assert [it.replace("Lisbon ers", "Lisboners") for it in said(again)] == said(passages[0])
    assert again.id == "a" and len(said(again)) == 6


@pytest.mark.parametrize("name", ["tags.conll", "triplets.txt"])
def test_text_formats_are_written_and_read_back(name, tmp_path):
    passages, file = read(tmp_path, name, FILES[name]), io.StringIO()
    TASK.write(passages, file, like=tmp_path / name)
    assert read(tmp_path, name, file.getvalue()) == passages


def test_a_format_that_cannot_hold_everything_says_so(tmp_path, capsys):
    passages = read(tmp_path, "a.ann", FILES["a.ann"] + "T3\tDeal 0 15\tAda joined Dell\n")
    TASK.save(passages, tmp_path / "out.conll", "conll")
    assert said(TASK.read(tmp_path / "out.conll")[0]) == ["Ada joined Dell/Deal"]
    warnings = capsys.readouterr().err
    assert "overlapping entities, which columns cannot hold: 2" in warnings
    assert "relations, which columns cannot hold: 1" in warnings


def test_brat_output_replaces_nothing_and_stays_in_its_folder(tmp_path):
    passages = read(tmp_path, "a.ann", FILES["a.ann"])
    with pytest.raises(InputError, match="new or empty folder"):
        TASK.save(passages, tmp_path, "brat")
    with pytest.raises(InputError, match="cannot be the name of a file"):
        TASK.save([Passage.of_text("../b", "Hello")], tmp_path / "out", "brat")


def test_what_brat_has_beyond_entities_and_relations_is_counted(tmp_path, capsys):
    more = (
        "T3\tDeal 0 3;11 15\tAda Dell\nE1\tDeal:T3 Who:T1\nA1\tSure E1\n#1\tAnnotatorNotes T1\tx\n"
        "R2\tIn Arg1:T1 Arg2:T3\nR3\tIn Arg1:T1 Arg2:E1\n*\tAlias T1 T2\n"
    )
    (passage,) = read(tmp_path, "a.ann", FILES["a.ann"] + more)
    assert [link.label for link in passage.links] == ["Alias", "Works", "Alias"]
    warnings = capsys.readouterr().err
    for kind in ("discontinuous entities: 1", "events: 1", "attributes: 1", "notes: 1", "out: 2"):
        assert kind in warnings
    assert "a.ann:4" in warnings


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize("start", [6, 7, 8, 9])
def test_offsets_are_counted_as_their_tool_did(ending, start, tmp_path):
    """Each of a CRLF, an emoji and a byte-order mark may have taken an extra place."""
    line = f"T1\tPerson {start} {start + 3}\tAda\n"
    (passage,) = read(tmp_path, "a.ann", line, f"\ufeffHi 🙂{ending} Ada left")
    assert said(passage) == ["Ada/Person"]


@pytest.mark.parametrize(
    "tags",
    ["B-A I-A B-A O B-B", "I-A I-A B-A O I-B", "B-A E-A S-A O S-B", "B-A L-A U-A O U-B"],
)
def test_tag_schemes(tags):
    (passage,) = TASK.parse([{"tokens": list("abcde"), "ner_tags": tags.split()}], "tags")
    assert said(passage) == ["a b/A", "c/A", "e/B"]


def test_triplets_list_every_token_or_only_the_ends(tmp_path, capsys):
    line = "Cold pea soup bowl{}[([1, 3], [0], 'NEG')]"
    assert "pea soup bowl/Aspect" in said(read(tmp_path, "t", line.format("#### #### ####"))[0])
    assert not said(read(tmp_path, "t", line.format("####"))[0])
    assert "triplets with a discontinuous span: 1" in capsys.readouterr().err


def test_label_studio_arrows_and_annotators(tmp_path, capsys):
    def links(*result):
        return [it for it in said(read(tmp_path, "s.json", exported(*result))[0]) if " " in it]

    assert links(ADA, DELL, arrow("left")) == ["Dell/Firm related Ada/Person"]
    assert len(links(ADA, DELL, arrow("bi"))) == 2
    annotations = [
        {"result": [DELL], "was_cancelled": True},
        {"result": [ADA, DELL]},
        {"result": [ADA, {"type": "choices"}], "ground_truth": True},
    ]
    data = {"title": "News", "body": "Ada joined Dell ."}
    tasks = [{"data": data, "annotations": annotations}, {"data": {"text": "Later"}}]
    first, second = read(tmp_path, "s.json", json.dumps(tasks))
    assert said(first) == ["Ada/Person"] and second.origin == "blank"
    warnings = capsys.readouterr().err
    assert all(it in warnings for it in ("cancelled", "further annotations", "'choices': 1"))


def test_spans_given_by_their_text_are_found_in_turn(tmp_path, capsys):
    spans = [{"text": text, "label": "P"} for text in ("Al", "Al", "Bo")]
    line = {"text": "Also Al met Al", "spans": spans, "links": [{"label": "R", "from": 0, "to": 2}]}
    (passage,) = read(tmp_path, "p.jsonl", json.dumps(line))
    assert [it[:2] for it in passage.entities] == [(5, 7), (12, 14)] and not passage.links
    assert "spans that are not in their text: 1" in capsys.readouterr().err


def test_a_language_models_slips_are_mended_or_counted(tmp_path, capsys):
    spans = [
        {"text": "Al", "start": 11.0, "end": "13", "label": "Café"},
        {"text": "met", "label": "Cafe\u0301"},
        {"text": "Also", "label": "CAFÉ"},
        {"start": 12, "end": 99, "label": "Café"},
    ]
    fenced = f"```json\n{json.dumps({'text': 'Also Al met Al', 'spans': spans})}\n```\n"
    (passage,) = read(tmp_path, "p.json", fenced)
    assert [it[:3] for it in passage.entities] == [
        (0, 4, "CAFÉ"),
        (8, 11, "Café"),
        (12, 14, "Café"),
    ]
    warnings = capsys.readouterr().err
    assert all(
        it in warnings for it in ("wrong offsets", "not in their text: 1", "'CAFÉ' and 'Café'")
    )


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("a.ann", "11 15", "10 13", "a.ann:2: the offsets 10 to 13 hold ' De', not 'Dell'"),
        ("a.ann", "11 15", "11 95", "no range in a text of 17 characters"),
        ("a.ann", "Arg2:T2", "Arg2:T9", "a.ann:3: no line defines T9"),
        ("a.ann", "T2\t", "T1\t", "the id T1 is used twice"),
        ("spert.json", '"end": 3', '"end": 9', "record 1: an entity is on tokens 2 to 8"),
        ("spert.json", '"tail": 1', '"tail": -1', "names entity -1"),
        ("spert.json", '"start": 0, ', "", "entities.0.start: this key is required"),
        ("spert.json", "tokens", "words", "expected objects with one of the keys"),
        ("dygie.json", '[2, 2, "F', '[0, 0, "F', "count from the start of the document"),
        ("tags.conll", "B-Person", "Person", "tags.conll:3: expected a token, and then a tag"),
        ("triplets.txt", "[2]", "[7]", "triplets.txt:1: an entity is on tokens 7 to 7"),
        ("triplets.txt", "'POS'", "POS", "expected a line such as"),
    ],
)
def test_mistakes_are_named(name, old, new, message, tmp_path):
    with pytest.raises(InputError) as error:
        read(tmp_path, name, FILES[name].replace(old, new))
    assert message in str(error.value)


def test_raw_text_keeps_its_offsets():
    text = "  Dr. Ito didn't go, e.g. to Rome.\nA title\nIt is\nwrapped.\n \n张三在北京。他走了。"
    (start, first), (second_start, second) = paragraphs(text)
    assert text[start:].startswith(first.text) and text[second_start:] == second.text
    assert [" ".join(it.words[a:b]) for it in (first, second) for a, b in it.sentences] == [
        "Dr. Ito did n't go , e.g. to Rome .",
        "A title",
        "It is wrapped .",
        "张 三 在 北 京 。",
        "他 走 了 。",
    ]


def sizes(split):
    return [len(part) for part in (split.train, split.dev, split.test)]


def test_parts_are_found_by_name_or_held_out(tmp_path, recwarn):
    passages = TASK.read(TASK.sample)
    TASK.save(passages[:14], tmp_path / "news_train", "brat")
    TASK.save(passages[14:17], tmp_path / "eng.testb", "conll")
    (tmp_path / "types.json").write_text("{}")
    (tmp_path / "news_train" / "new.txt").write_text("Not yet annotated.")
    (split,) = TASK.splits(tmp_path, {})
    assert sizes(split) == [12, 2, 3]
    warnings = " ".join(str(it.message) for it in recwarn)
    assert "types.json" in warnings and "no one has annotated it" in warnings
    (split,) = TASK.splits(tmp_path / "news_train", {})
    assert sizes(split) == [10, 2, 2]
    assert len({it.text for it in (*split.train, *split.dev, *split.test)}) == 14
    with pytest.raises(InputError, match="at least 3 annotated documents"):
        TASK.splits(tmp_path / "news_train" / "1.ann", {})


def test_a_test_file_is_never_trained_on(tmp_path):
    passages = TASK.read(TASK.sample)
    TASK.save(passages[:7], tmp_path / "batches" / "monday.json", "label-studio")
    TASK.save(passages[7:14], tmp_path / "batches" / "friday.json", "label-studio")
    TASK.save(passages[14:17], tmp_path / "test.jsonl")
    assert sizes(TASK.splits(tmp_path, {})[0]) == [12, 2, 3]
    with pytest.raises(InputError, match="expected brat's"):
        TASK.read(tmp_path)


@pytest.mark.parametrize(
    ("corpus", "expected"),
    [("conll04", [922, 231, 288]), ("aste/14res", [1266, 310, 492]), ("litbank_brat", [1, 1, 1])],
)
def test_real_corpora(corpora, corpus, expected):
    (split,) = TASK.splits(Path(corpora, corpus), {})
    assert sizes(split) == expected
