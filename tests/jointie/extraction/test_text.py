"""Tokens and sentences of raw text."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jointie.extraction.passage import Passage


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("सीमा दिल्ली में थे। आज आए।", "सीमा दिल्ली में थे । | आज आए ।"),
        ("சென்னை சென்றார்.", "சென்னை சென்றார் ."),
        ("مُحَمَّد هنا؟ نعم.", "مُحَمَّد هنا ؟ | نعم ."),
        ("ฉันรักแมว", "ฉัน รัก แมว"),
        ("Вчера А. Ветров уехал. Он ушёл.", "Вчера А. Ветров уехал . | Он ушёл ."),
        ("She left on 10 Nov. 1933. I can't.", "She left on 10 Nov . 1933 . | I ca n't ."),
        ("Am 3. Mai waren es 5 km².", "Am 3 . Mai waren es 5 km² ."),
        ("Cafe\u0301 in the U.S. at 12:30", "Cafe\u0301 in the U.S. at 12:30"),
    ],
)
def test_words_and_sentences_in_many_scripts(text, expected):
    passage = Passage.of_text("a", text)
    assert " | ".join(" ".join(passage.words[a:b]) for a, b in passage.sentences) == expected


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.text())
def test_tokens_hold_all_but_the_white_space(text):
    passage = Passage.of_text("a", text)
    assert "".join(text[a:b] for a, b in passage.tokens) == "".join(text.split())
    assert [at for a, b in passage.sentences for at in range(a, b)] == [*range(len(passage.tokens))]
