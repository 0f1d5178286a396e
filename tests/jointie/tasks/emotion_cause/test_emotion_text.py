from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jointie.mln.errors import InputError
from jointie.tasks.emotion_cause import TASK
from jointie.tasks.emotion_cause.document import Clause, Document
from jointie.tasks.emotion_cause.lexicon import Lexicon, read_word_list
from jointie.tasks.emotion_cause.text import CLAUSES_AT_ONCE, words


def test_paragraphs_are_documents_and_punctuation_divides_clauses():
    text = ' Dr. Li paid 1,000.50, and "left!" She cried.\r\n \r\n雨停了，他很高兴。真的,是的'
    assert [document.texts for _, document in TASK.segment(text)] == [
        ["Dr. Li paid 1,000.50", 'and "left', "She cried"],
        ["雨停了", "他很高兴", "真的", "是的"],
    ]


def test_an_endless_paragraph_is_divided():
    found = TASK.segment("word, " * (CLAUSES_AT_ONCE + 1))
    assert [len(document.clauses) for _, document in found] == [CLAUSES_AT_ONCE, 1]


@given(st.text('ab雨 \n\r,.。"'))
def test_offsets_point_into_the_text_and_no_word_is_lost(text):
    found = TASK.segment(text)
    for offset, document in found:
        last = len(document.clauses)
        markup = TASK.markup(TASK.label(document, {}, {"Pair": [(last, 1)]}))
        assert text.startswith(markup.text, offset)
        shown = {h.label: text[offset + h.start : offset + h.end] for h in markup.highlights}
        assert shown == {"emotion": document.texts[-1], "cause": document.texts[0]}
    kept = "".join(clause for _, document in found for clause in document.texts)
    assert list(filter(str.isalpha, kept)) == list(filter(str.isalpha, text))


def test_raw_words_are_those_of_tokenised_corpora():
    assert words("He wouldn’t say (it's 5)") == words("he would n't say ( it 's 5 )")
    assert words(TASK.segment("Cafe\u0301.")[0][1].texts[0]) == ["caf\u00e9"]
    assert words("他很高兴2次", {"高兴", "很高兴啊"}) == ["他", "很", "高兴", "2", "次"]


def story(*clauses):
    """Each clause is text, or text and the keyword that makes it an emotion."""
    parts = [Clause(c) if isinstance(c, str) else Clause(c[0], "x", c[1]) for c in clauses]
    pairs = tuple((n, n) for n, part in enumerate(parts, 1) if part.keyword)
    return Document("", tuple(parts), pairs)


TRAIN = [
    story(("full of ire", "ire"), "no ire here"),
    story(("他 很 高兴", "高兴&很 高兴")),
    story(("more ire", "ire"), ("fed up", "fed up")),
]


def test_keywords_match_whole_words_and_chinese_however_it_is_spaced():
    strengths = Lexicon.build(TRAIN).strengths(
        story("a fire", "IRE!", "太高 兴了", "Fed  up", "fed")
    )
    assert strengths == [0, 2.5 / 4, 0.75, 0.75, 0]


@pytest.mark.parametrize("index", range(len(TRAIN)))
def test_a_training_document_gets_the_strengths_of_a_lexicon_built_without_it(index):
    others = Lexicon.build(TRAIN[:index] + TRAIN[index + 1 :])
    assert Lexicon.build(TRAIN).strengths_without(TRAIN[index]) == others.strengths(TRAIN[index])


def test_a_word_list_replaces_the_keywords(tmp_path):
    path = tmp_path / "my words.csv"
    path.write_bytes("\ufeff Here \r\n\r\n开心,0.5,3\r\n".encode())
    lexicon = Lexicon.build(TRAIN, path)
    assert lexicon.seen == Counter(here=1)
    assert lexicon.strengths(story("ire", "here", "很开心")) == [0, 0.25, 0.5]
    path.write_text(" \n")
    with pytest.raises(InputError, match="there is none"):
        read_word_list(path)


def test_vowel_signs_stay_in_their_words():
    ((_, document),) = TASK.segment("सीमा खुश थी। बारिश हुई।")
    assert [words(it.text) for it in document.clauses] == [["सीमा", "खुश", "थी"], ["बारिश", "हुई"]]
