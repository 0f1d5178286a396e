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
    "old_studio.json": exported(ADA, DELL, arrow(labels=["Works"])).replace(
        "annotations", "completions"
    ),
    "triples.jsonl": '{"text": "Ada joined Dell .", "triples": [{"head": "ada", "head_type":'
    ' "Person", "relation": "Works", "tail": " DELL", "tail_type": "Firm"}]}\n',
    "doccano.jsonl": '{"id": 1, "text": "Ada joined Dell .", "entities": [{"id": 8, "label":'
    ' "Person", "start_offset": 0, "end_offset": 3}, {"id": 0, "label": "Firm", "start_offset": 11,'
    ' "end_offset": 15}], "relations": [{"id": 1, "from_id": 8, "to_id": 0, "type": "Works"}]}\n',
    "prodigy.jsonl": '{"text": "Ada joined Dell .", "tokens": [{"text": "Ada"}], "spans":'
    ' [{"start": 0, "end": 3, "label": "Person"}, {"start": 11, "end": 15, "label": "Firm"}],'
    ' "relations": [{"head": 0, "child": 2, "label": "Works", "head_span": {"start": 0, "end": 3,'
    ' "label": "Person"}, "child_span": {"start": 11, "end": 15, "label": null}}],'
    ' "answer": "accept"}\n',
    "gliner.jsonl": '{"text": "Ada joined Dell .", "entities": [{"start": 0, "end": 3, "text":'
    ' "Ada", "label": "Person", "score": 0.9}, {"start": 11, "end": 15, "text": "Dell", "label":'
    ' "Firm", "score": 0.8}], "relations": [{"head": {"start": 0, "end": 3, "type": "Person"},'
    ' "tail": {"start": 11, "end": 15, "type": "Firm"}, "relation": "Works", "score": 0.7}]}\n',
    "triplets.txt": "Ada joined Dell .####[([2], [0], 'POS')]\n",
}
FLAT = {
    "minimal.json": '[{"id": 1, "title": "News", "body": "Ada joined Dell .", "annotator": 1,'
    ' "ner": [{"start": 0, "end": 3, "text": "Ada", "labels": ["Person"]},'
    ' {"start": 11, "end": 15, "text": "Dell", "labels": ["Firm"]}]}]\n',
    "sequence.jsonl": '{"text": "Ada joined Dell .", "label": [[0, 3, "Person"],'
    ' [11, 15, "Firm"]], "Comments": []}\n',
    "pairs.jsonl": '["Ada joined Dell .", {"entities": [[0, 3, "Person"], [11, 15, "Firm"]]}]\n',
    "dataset.jsonl": '{"tokens": ["Ada", "joined", "Dell", "."], "pos_tags": [1, 2, 1, 3],'
    ' "ner_tags": ["B-Person", "O", "B-Firm", "O"]}\n',
    "training.json": '[{"tokenized_text": ["Ada", "joined", "Dell", "."],'
    ' "ner": [[0, 0, "Person"], [2, 2, "Firm"]]}]\n',
    "langextract.jsonl": '{"extractions": [{"extraction_class": "Person", "extraction_text":'
    ' "Ada L.", "char_interval": {"start_pos": 0, "end_pos": 3}, "alignment_status":'
    ' "match_lesser"}, {"extraction_class": "Firm", "extraction_text": "Dell", "char_interval":'
    ' null, "alignment_status": null}], "text": "Ada joined Dell .", "document_id": "doc_1"}\n',
    "grouped.jsonl": '{"text": "Ada joined Dell .", "entities": [{"entity_group": "Person",'
    ' "score": 0.9, "word": "ada", "start": 0, "end": 3}, {"entity_group": "Firm", "score": 0.8,'
    ' "word": " dell", "start": 10, "end": 15}]}\n',
    "pieces.jsonl": '{"text": "Ada joined Dell .", "entities": [{"entity": "I-Person", "index": 1,'
    ' "word": "Ada", "start": 0, "end": 3}, {"entity": "B-Firm", "index": 3, "word": "De", "start":'
    ' 11, "end": 13}, {"entity": "B-Firm", "index": 4, "word": "##ll", "start": 13, "end": 15}]}',
    "inline.txt": "<Person> Ada </Person> joined <ENAMEX TYPE='Firm'>Dell</ENAMEX> .\n",
    "chunks.txt": "Ada NNP B-NP S-Person\njoined VBD B-VP O\nDell NNP B-NP S-Firm\n. . O O\n",
    "io.tsv": "Ada\tPerson\njoined\tO\nDell\tFirm\n.\tO\n",
    "quoted.tsv": '"Ada"\t"B-Person"\n"joined"\t"O"\n"Dell"\t"B-Firm"\n"."\t"O"\n',
    "blanks.tsv": "Ada\tB-Person\njoined\t_\nDell\tB-Firm\n.\t_\n",
    "by_type.jsonl": '{"text": "Ada joined Dell .", "entities": {"Person": ["Ada"],'
    ' "Firm": ["Dell"]}}\n',
    "first.bio": "B-Person\tAda\nO\tjoined\nB-Firm\tDell\nO\t.\n",
    "suffix.txt": "Ada Person-B\njoined O\nDell Firm-B\n. O\n",
    "numbered.iob2": "# text = Olaf I\n1\tAda\tB-Person\t-\n2\tjoined\tO\t-\n3\tDell\tB-Firm\tx\n"
    "4\t.\tO\t-\n",
    "named.txt": "doc1 0 Ada B-Person\ndoc1 1 joined O\ndoc1 2 Dell B-Firm\ndoc1 3 . O\n",
    "layers.conll": "#\tsource\nAda B-Person O\njoined O O\nDell O B-Firm\n. O O\n",
    "sheet.csv": "Sentence #;Lemma;Word;Tag\nS 1;ada;Ada;B-Person\n;;;\n;join;joined;O\n"
    ";dell;Dell;B-Firm\n;.;.;O\n;;;\n",
}
FILES |= FLAT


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


def on_windows(text):
    return "\ufeff" + text.replace("\n", "\r\n")


def with_blank_rows(text):
    return f"\n \n{text}\n\t\n"


@pytest.mark.parametrize("saved", [str, str.strip, on_windows, with_blank_rows])
@pytest.mark.parametrize("name", FILES)
def test_every_format_gives_the_same_labels(name, saved, tmp_path, recwarn):
    expected = ["Ada/Person", "Dell/Firm", "Ada/Person Works Dell/Firm"]
    if name in (*FLAT, "tags.conll"):
        expected = expected[:2]
    if name == "triplets.txt":
        expected = ["Ada/Opinion", "Dell/Aspect", "Ada/Opinion POS Dell/Aspect"]
    (passage,) = read(tmp_path, name, saved(FILES[name]))
    assert said(passage) == expected and passage.words == ["Ada", "joined", "Dell", "."]
    assert passage.origin == "annotated" and not warned(recwarn)


def warned(recwarn):
    return "\n".join(str(it.message) for it in recwarn)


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


def test_a_format_that_cannot_hold_everything_says_so(tmp_path, recwarn):
    passages = read(tmp_path, "a.ann", FILES["a.ann"] + "T3\tDeal 0 15\tAda joined Dell\n")
    TASK.save(passages, tmp_path / "out.jsonl", "tags")
    assert said(TASK.read(tmp_path / "out.jsonl")[0]) == ["Ada joined Dell/Deal"]
    assert "that overlap, as the format tags demands (and 1 more" in warned(recwarn)
    assert "document a: left out a relation" in warned(recwarn)


def test_brat_gets_a_fragment_for_each_line_and_a_file_for_each_document(tmp_path):
    line = {"id": "a", "text": "At Dell\nInc now", "spans": [{"text": "Dell Inc", "label": "F"}]}
    TASK.save(TASK.parse([line, line | {"id": "A"}, line], "lines"), tmp_path / "out", "brat")
    assert (tmp_path / "out/a.ann").read_text() == "T1\tF 3 7;8 11\tDell Inc\n"
    assert [said(it) for it in TASK.read(tmp_path / "out")] == [["Dell\nInc/F"]] * 3


def test_a_brat_folder_appears_whole_or_not_at_all(tmp_path):
    with pytest.raises(OSError, match="too long"):
        TASK.save([Passage.of_text(it, "Hello") for it in ("a", "b" * 300)], tmp_path / "o", "brat")
    assert not list(tmp_path.iterdir())


def test_brat_output_replaces_nothing_and_stays_in_its_folder(tmp_path):
    passages = read(tmp_path, "a.ann", FILES["a.ann"])
    with pytest.raises(InputError, match="new or empty folder"):
        TASK.save(passages, tmp_path, "brat")
    with pytest.raises(InputError, match="cannot be the name of a file"):
        TASK.save([Passage.of_text("../b", "Hello")], tmp_path / "out", "brat")


def test_what_brat_has_beyond_entities_and_relations_is_counted(tmp_path, recwarn):
    more = (
        "T3\tDeal 0 3;11 15\tAda Dell\nE1\tDeal:T3 Who:T1\nA1\tSure E1\n#1\tAnnotatorNotes T1\tx\n"
        "R2\tIn Arg1:T1 Arg2:T3\nR3\tIn Arg1:T1 Arg2:E1\n*\tAlias T1 T2\n"
    )
    (passage,) = read(tmp_path, "a.ann", FILES["a.ann"] + more)
    assert sorted(link.label for link in passage.links) == ["Alias", "Alias", "In", "Works"]
    assert passage.entities[1].pieces == ((0, 3), (11, 15))
    warnings = warned(recwarn)
    for kind in ("a.ann:5: left out an event", "an attribute", "a note"):
        assert kind in warnings


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize("start", [6, 7, 8, 9])
def test_offsets_are_counted_as_their_tool_did(ending, start, tmp_path):
    """Each of a CRLF, an emoji and a byte-order mark may have taken an extra place."""
    line = f"T1\tPerson {start} {start + 3}\tAda\n"
    (passage,) = read(tmp_path, "a.ann", line, f"\ufeffHi 🙂{ending} Ada left")
    assert said(passage) == ["Ada/Person"]


@pytest.mark.parametrize(
    "tags",
    [
        "B-A I-A B-A O B-B",
        "I-A I-A B-A O I-B",
        "B-A E-A S-A O S-B",
        "B-A L-A U-A O U-B",
        "B-A M-A S-A O S-B",
        "I-A E-A I-A O I-B",
    ],
)
def test_tag_schemes(tags):
    (passage,) = TASK.parse([{"tokens": list("abcde"), "ner_tags": tags.split()}], "tags")
    assert said(passage) == ["a b/A", "c/A", "e/B"]


def test_triplets_list_every_token_or_only_the_ends(tmp_path):
    line = "Cold pea soup bowl{}[([1, 3], [0], 'NEG')]"
    assert "pea soup bowl/Aspect" in said(read(tmp_path, "t", line.format("#### #### ####"))[0])
    (passage,) = read(tmp_path, "t", line.format("####"))
    assert passage.quote(passage.links[0].tail) == "pea bowl"


def test_label_studio_arrows_and_annotators(tmp_path, recwarn):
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
    warnings = warned(recwarn)
    assert all(it in warnings for it in ("cancelled", "further annotation", "'choices'"))


def test_spans_given_by_their_text_are_found_in_turn(tmp_path, recwarn):
    spans = [{"text": text, "label": "P"} for text in ("Al", "Al", "Bo")]
    line = {"text": "Also Al met Al", "spans": spans, "links": [{"label": "R", "from": 0, "to": 2}]}
    (passage,) = read(tmp_path, "p.jsonl", json.dumps(line))
    assert [it[:2] for it in passage.entities] == [(5, 7), (12, 14)] and not passage.links
    assert "not in its text: 'Bo'" in warned(recwarn)


def test_a_language_models_slips_are_mended_or_counted(tmp_path, recwarn):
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
    warnings = warned(recwarn)
    assert all(
        it in warnings for it in ("not at its offsets", "not in its text", "'CAFÉ' and 'Café'")
    )


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("a.ann", "Arg2:T2", "Arg2:T9", "a.ann:3: no line defines T9"),
        ("a.ann", "T2\t", "T1\t", "the id T1 is used twice"),
        ("spert.json", '"start": 0, ', "", "entities.0.start: this key is required"),
        (
            "spert.json",
            "tokens",
            "words",
            "found the keys words, entities, relations, which fits no",
        ),
        ("dygie.json", '[2, 2, "F', '[0, 0, "F', "count from the start of the document"),
        ("tags.conll", "B-Person", "Person", "tags.conll:3: expected a tag such as"),
        ("dataset.jsonl", ', "O"]', "]", "4 tokens but 3 tags"),
        ("dataset.jsonl", "ner_tags", "my_tags", "found the keys tokens, pos_tags, my_tags"),
        ("inline.txt", "</ENAMEX>", "<Person>", "inline.txt:1: <Person> is not closed"),
        ("numbered.iob2", "\tx", "", "numbered.iob2:4: expected 4 columns"),
        ("triplets.txt", "'POS'", "POS", "expected a line such as"),
    ],
)
def test_mistakes_are_named(name, old, new, message, tmp_path):
    with pytest.raises(InputError) as error:
        read(tmp_path, name, FILES[name].replace(old, new))
    assert message in str(error.value)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.json", '[{"title": "A", "sents": [["A"]], "vertexSet": []}]', "DocRED"),
        ("a.txt", "123|t|A title\n123|a|Its abstract\n", "PubTator"),
        ("a.tsv", "#FORMAT=WebAnno TSV 3.3\n", "WebAnno"),
        ("a.json", '[[{"entity_group": "PER", "start": 0, "end": 3}]]', "without their text"),
        ("a.json", '[{"text": "Ada", "label": "PER", "start": 0, "end": 3}]', "without their text"),
        ("a.jsonl", '{"text": "Ada", "spans": {"text": "Ada"}}', "spans: input should be a valid"),
        ("a.txt", "A PER\nB PER\nC B-PER\nD O\n", "a.txt:3: the tags 'B-PER' and 'PER'"),
        ("a.spacy", "x", "DocBin"),
        ("a.txt", "Just some prose.\nAnd some more.\n", "no column holds tags"),
        ("a.jsonl", FILES["dygie.json"] + FILES["triples.jsonl"], "a.jsonl:2: the records before"),
        ("a.jsonl", '{"tokens": ["Ada"], "ner_tags": [1]}', "dataset_info.json"),
        ("a.json", exported(region("a", 0, 3, None, "P"), text="/data/1.txt"), "address"),
        ("a.ann", "".join(f"T{n}\tP {n} {n + 3}\tAda\n" for n in (5, 6, 7)), "text edited"),
    ],
)
def test_a_refusal_says_what_was_found(name, content, message, tmp_path):
    with pytest.raises(InputError, match=message):
        read(tmp_path, name, content)


def test_numbered_tags_take_their_names_from_the_dataset(tmp_path):
    features = {"ner_tags": {"feature": {"names": ["O", "B-PER"], "_type": "ClassLabel"}}}
    (tmp_path / "dataset_info.json").write_text(json.dumps({"features": features}))
    (passage,) = read(tmp_path, "a.jsonl", '{"tokens": ["Hi", "Ada"], "ner_tags": [0, 1]}')
    assert said(passage) == ["Ada/PER"]


def test_one_odd_region_does_not_cost_a_file(tmp_path, recwarn):
    blank, moved = region("c", 3, 4, " ", "Person"), region("b", 9, 13, "Dell", "Firm")
    (passage,) = read(tmp_path, "s.json", exported(ADA, blank, moved))
    assert said(passage) == ["Ada/Person", "Dell/Firm"] and not passage.unplaced
    assert "only white space" in warned(recwarn) and "not at its offsets" in warned(recwarn)


def test_several_fields_are_one_text_and_are_written_back_apart(tmp_path):
    data = {"source": "web", "headline": "Ada left", "article": "She was at Dell"}
    result = [ADA | {"to_name": "title"}, DELL, arrow(labels=["Works"])]
    content = json.dumps([{"data": data, "annotations": [{"result": result}]}])
    (passage,) = read(tmp_path, "s.json", content)
    assert passage.text == "Ada left\n\nShe was at Dell" and len(passage.links) == 1
    TASK.save([passage], tmp_path / "out.json", like=tmp_path / "s.json")
    (task,) = json.loads((tmp_path / "out.json").read_text())
    written = task["annotations"][0]["result"][:2]
    assert [{**it, "id": ""} for it in written] == [{**it, "id": ""} for it in result[:2]]


def test_only_what_an_annotator_accepted_is_gold(tmp_path):
    spans = [{"text": "Ada", "label": "P"}, {"text": "left", "label": "P", "answer": "reject"}]
    lines = [{"text": "Ada left", "spans": spans, "answer": it} for it in ("accept", "reject")]
    passages = TASK.parse([*lines, {"text": "Rain", "answer": "accept"}], "export")
    assert [(it.origin, said(it)) for it in passages] == [
        ("annotated", ["Ada/P"]), ("blank", []), ("annotated", []),
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("# Olaf I\n#ada\tB-P\n#\tO\n", [["#ada/P"]]),
        ("Dell B-O|B-P\nBank I-O\n", [["Dell/P", "Dell Bank/O"]]),
        ("New York B-L\nis O\nbig O\n", [["New York/L"]]),
        ("-DOCSTART- -X- O\nAda -X- _ B-P\n\nBo -X- _ B-P\n", [["Ada/P"], ["Bo/P"]]),
        ("-DOCSTART- O\nAda B-P\n\nBo B-P\n-DOCSTART- O\nHi O\n", [["Ada/P", "Bo/P"], []]),
        ("北 B B-L\n京 E E-L\n", [["北 京/L"]]),
        ("O O\nRio B-L\n \tO\n", [["Rio/L"]]),
    ],
)
def test_rows_of_columns(content, expected, tmp_path):
    assert [said(it) for it in read(tmp_path, "a.conll", content)] == expected


def test_triples_find_their_words_despite_case_spacing_and_repeats():
    text = "In August, Ada left the U.S. Later Bo met ada  O’Neil in Oslo, and Oslo liked Bo."
    triples = [["Ada O'neil", "In", "oslo"], ["oslo", "Likes", "bo"], ["ada", "Left", "us"]]
    (passage,) = TASK.parse([{"text": text, "triples": triples}], "answers", predicted=True)
    ends = [(head.start, tail.start) for head, tail, _ in passage.links]
    assert ends == [(42, 57), (67, 78)]
    assert [it.words for it in passage.unplaced] == ["'us'", "'Ada' to 'us'"]


def test_a_triple_may_end_in_a_number_or_in_nothing():
    triples = [{"head": "Ada", "relation": "Born", "tail": it} for it in (1933, None)]
    (passage,) = TASK.parse([{"text": "Ada, born 1933", "triples": triples}], "answers")
    assert passage.quote(passage.links[0].tail) == "1933" and len(passage.unplaced) == 1


def test_a_part_of_a_name_is_looked_for_elsewhere():
    spans = [{"text": it, "label": "P"} for it in ("Mira", "Mira Holt")]
    (passage,) = TASK.parse([{"text": "Mira Holt came. Mira left.", "spans": spans}], "answers")
    assert [it.start for it in passage.entities] == [0, 16]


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
