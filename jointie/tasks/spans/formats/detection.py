"""Detecting a file's format. A file that fits none is refused, if possible with what it is."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from jointie.mln.errors import InputError, Place
from jointie.mln.files import read_lines
from jointie.records import Located
from jointie.tasks.spans.formats import aste, inline, label_studio, plain, tokenised
from jointie.tasks.spans.formats.reading import Reading
from jointie.tasks.spans.formats.tags import parse_cell

Object = dict[str, Any]

PARTS = {"train": "train", "training": "train", "test": "test", "testb": "test"} | dict.fromkeys(
    ("dev", "development", "val", "valid", "validation", "testa"), "dev"
)
SAMPLE = 1000  # the lines that tell a format
_PAIR = "saved as a pair"  # the key that marks a record made from one of spaCy's pairs
_LABEL_KEYS = ("triples", *plain.SPANS, "ner", "links", "relations")
_PREDICTED_KEY = re.compile(f"pred(?:icted)?_({'|'.join(_LABEL_KEYS)})")

# Formats that are recognised but not read, by a file's ending, its first line, or a key.
_OTHER_ENDINGS = {
    ".spacy": "a DocBin of spaCy; save each Doc's to_json() on a line",
    ".parquet": "Parquet; save it as JSON Lines",
    ".arrow": "Arrow; save it as JSON Lines",
    ".xlsx": "a workbook; save it as CSV",
    ".zip": "an archive; unpack it",
}
_OTHER_LINES = {
    r"\S+\|t\|": "PubTator; convert it to brat",
    r"#FORMAT=WebAnno": "WebAnno TSV; export CoNLL 2002 instead",
    r"#begin document": "CoNLL-2012; convert it to DyGIE's JSON",
    r"<\?xml|<!DOCTYPE": "XML, such as XMI or BioC; convert it to brat or CoNLL",
    r'.*"\[\{""': "a CSV export of Label Studio; export JSON instead",
    r"version https://git-lfs": "a Git LFS pointer; fetch the file with git lfs pull",
}
_OTHER_KEYS = {
    "vertexSet": "DocRED, whose relations join clusters of mentions",
    "subj_start": "TACRED, which marks one pair in each sentence",
    "passages": "BioC; convert it to brat",
    "paragraphs": "the training format of spaCy 2; save pairs of a text and its entities",
    "opinions": "the format of the task opinion",
    "scores": "a file of the task instances",
    "true": "a file of the task instances",
}
_SAVE_THE_TEXT = 'spans without their text; save each result as {"text": ..., "entities": [...]}'


def _other(what: str, place: Place) -> InputError:
    return InputError(f"the task spans cannot read this, which is {what}", place)


def text_format(path: Path) -> str | None:
    """The format of a file or folder, or None if it is JSON."""
    if str(path) == "-" or path.is_fifo():
        message = "expected a file, since it is read twice to tell its format"
        raise InputError(message, Place(str(path)))
    is_annotated = path.suffix == ".txt" and path.with_suffix(".ann").is_file()
    if path.is_dir() or path.suffix == ".ann" or is_annotated:
        return "brat"
    if what := _OTHER_ENDINGS.get(path.suffix.lower()):
        raise _other(what, Place(str(path)))
    if {".json", ".jsonl", ".ndjson"} & {suffix.lower() for suffix in path.suffixes}:
        return None
    lines = list(islice((line.strip() for _, line in read_lines(path) if line.strip()), SAMPLE))
    ending_in_tags = sum(bool(parse_cell(line.split()[-1])) for line in lines)
    with_inline_tags = sum(bool(inline.CLOSING.search(line)) for line in lines)
    if lines and aste.LINE.match(lines[0]):
        return "aste"
    if ending_in_tags > max(len(lines) / 2, with_inline_tags):
        return "conll"
    if re.match(r'```|\[*\{"|\[+"|\[\]$|\[\[\]', "".join("".join(lines[:3]).split())):
        return None
    for pattern, what in _OTHER_LINES.items():
        if any(re.match(pattern, line) for line in lines[:2]):
            raise _other(what, Place(str(path)))
    return "inline" if with_inline_tags else "conll"


def by_part(records: Sequence[Located]) -> dict[str | None, list[Located]]:
    """The documents' records, under None unless the file is an object of train, dev and test."""
    parts: dict[str | None, list[Located]] = {}
    if _is_pair([it.value for it in records]):  # one line of JSON Lines looks like a list
        records = [records[0]._replace(value=[it.value for it in records])]
    for record in records:
        value = record.value
        groups: dict[str | None, Any] = {None: [value]}
        if isinstance(value, dict) and value and value.keys() <= PARTS.keys():
            groups = {key: it if isinstance(it, list) else [it] for key, it in value.items()}
        for key, values in groups.items():
            part = PARTS.get(key or "")
            own = parts.setdefault(part, [])
            for it in values:
                name = f"{part}/{len(own) + 1}" if part else str(len(own) + 1)
                it = {**it[1], "text": it[0], _PAIR: True} if _is_pair(it) else it
                own.append(Located(it, record.place, name))
    return parts


def one_side(records: Sequence[Located], reading: Reading) -> Sequence[Located]:
    """For formats with one set of labels. Users add their predictions beside it, under keys such
    as ``predicted_entities``, and those then take its place."""
    keys = {key for record in records for key in record.value}
    predicted = {key: found[1] for key in keys if (found := _PREDICTED_KEY.fullmatch(key))}
    if "predictions" in keys:
        predicted["predictions"] = next((it for it in _LABEL_KEYS if it in keys), "spans")
    if not reading.takes_predictions(not keys.isdisjoint(_LABEL_KEYS), bool(predicted)):
        return records
    unlabelled = [
        {key: it for key, it in one.value.items() if key not in _LABEL_KEYS} for one in records
    ]
    return [
        record._replace(value={predicted.get(key, key): it for key, it in value.items()})
        for record, value in zip(records, unlabelled, strict=True)
    ]


def _is_pair(value: Any) -> bool:
    """spaCy's: a text, and its annotations."""
    return isinstance(value, list) and list(map(type, value)) == [str, dict]


def _is_doccano(record: Object) -> bool:
    if "entities" in record:
        spans = record["entities"]
        return "relations" in record and _all(spans, lambda it: "start_offset" in _keys(it))
    return _all(record.get("label", record.get("labels")), lambda it: isinstance(it, list))


def _has_spans(record: Object) -> bool:
    has_spans = any(isinstance(record.get(key), list) for key in plain.SPANS)
    has_spans = has_spans or "entities" in record
    return has_spans or "answer" in record or _all(record.get("relations"), bool)


def _is_spert(record: Object) -> bool:
    return "tokens" in record and _all(record.get("entities"), lambda it: "type" in _keys(it))


def _has_text(record: Object) -> bool:
    return "text" in record or isinstance(record.get("data"), str)


def _all(values: Any, test: Callable[[Any], bool]) -> bool:
    return isinstance(values, list) and all(map(test, values))


def _keys(value: Any) -> list[str]:
    return list(value) if isinstance(value, dict) else []


# The first that fits every record counts.
_SIGNS: dict[str, Callable[[Object], bool]] = {
    "spacy": lambda it: _PAIR in it,
    "label-studio": label_studio.is_task,
    "label-studio-min": label_studio.is_minimal,
    "triples": lambda it: "triples" in it,
    "dygie": lambda it: "sentences" in it and not _has_text(it),
    "gliner": lambda it: "tokenized_text" in it,
    "spert": lambda it: _is_spert(it) and "spans" not in it,
    "tags": lambda it: tokenised.is_tagged(it) and "spans" not in it,
    "doccano": lambda it: _has_text(it) and _is_doccano(it),
    "plain": lambda it: "spans" in it or (_has_text(it) and _has_spans(it)),
}


def json_format(records: Sequence[Located]) -> str:
    labelled = [it for it in records if not _is_bare(it.value)]
    if not labelled:
        return "spert" if any("text" not in it.value for it in records) else "plain"
    fitting = list(_SIGNS)
    for record in labelled:
        own = [
            name
            for name in fitting
            if isinstance(record.value, dict) and _SIGNS[name](record.value)
        ]
        if not own:
            with record.blamed():
                raise _refusal(record, None if record is labelled[0] else fitting[0])
        fitting = own
    return fitting[0]


def _is_bare(record: Any) -> bool:
    """A text that nobody has annotated. Any other list in it might hold labels."""
    if not isinstance(record, dict) or not record.keys() & {"text", "tokens"}:
        return False
    lists = (key for key, value in record.items() if isinstance(value, list))
    signs = record.keys() & {_PAIR, "spans", "entities", "triples", "answer", "annotation_id"}
    is_span = {"start", "label"} <= record.keys()
    return not signs and not is_span and set(lists) <= {"tokens"}


def _refusal(record: Located, earlier: str | None) -> InputError:
    value = record.value
    found = f"the keys {', '.join(value):.200}" if _keys(value) else f"{value!r:.60}"
    if earlier:
        return InputError(f"the records before it are in the format {earlier}, but it has {found}")
    for key, what in _OTHER_KEYS.items():
        if key in _keys(value):
            return _other(what, record.place)
    first = value[0] if isinstance(value, list) and value else value
    if value == [] or {"start", "end"} <= set(_keys(first)):
        return _other(_SAVE_THE_TEXT, record.place)
    expected = "'text' with 'spans', 'entities' or 'triples', or 'tokens' with 'ner_tags'"
    return InputError(
        f"found {found}, which fits no known format; expected, for example, {expected}"
    )
