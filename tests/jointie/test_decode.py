import json
import resource
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jointie.mln import grounding

RULES = """*Overlap(span, span)
Span(span, label!)
Overlap(i, j) => Span(i, N) v Span(j, N).
"""
SCORES = {"Span": [["a", "O", 1.2], ["a", "N", 0], ["é", "T", 0.4], ["é", "N", 0]]}
INSTANCE = {"id": "s1", "facts": {"Overlap": [["a", "é"]]}, "scores": SCORES}
ANSWER = {"id": "s1", "status": "optimal", "score": 1.2, "true": {"Span": [["a", "O"], ["é", "N"]]}}
LINE = json.dumps(INSTANCE, ensure_ascii=False)


@pytest.fixture
def decode(cli, tmp_path):
    def run(text, *flags, rules=RULES):
        (tmp_path / "my rules.mln").write_text(rules, encoding="utf-8")
        (tmp_path / "in.jsonl").write_bytes(text.encode())
        result = cli("decode", tmp_path / "my rules.mln", tmp_path / "in.jsonl", *flags)
        result.lines = [json.loads(line) for line in result.out.splitlines()]
        return result

    return run


@pytest.mark.parametrize("text", [LINE, f"\ufeff{LINE}\r\n\r\n", f"\n  {LINE}  \n \n"])
def test_an_ordinary_file_gives_the_answer(decode, text):
    result = decode(text)
    assert (result.code, result.lines) == (0, [ANSWER])


def test_empty_instances_and_files_are_normal(decode):
    assert decode("").lines == []
    assert decode('{"id": 7}').lines == [
        {"id": 7, "status": "optimal", "score": 0, "true": {"Span": []}}
    ]


def test_answers_keep_their_order_across_batches(decode, monkeypatch):
    monkeypatch.setattr(grounding, "BATCH_ROWS", 40)
    result = decode("\n".join(json.dumps(INSTANCE | {"id": f"s{n}"}) for n in range(10)))
    assert result.lines == [ANSWER | {"id": f"s{n}"} for n in range(10)]


def test_marginals_and_k_best_come_beside_the_answer(decode):
    [line] = decode(LINE, "--marginals", "--k-best", 5).lines
    assert line.items() >= ANSWER.items()
    assert [answer["score"] for answer in line["k_best"]] == [1.2, 0.4, 0]
    assert line["method"] == "exact"
    assert line["marginals"]["Span"][0] == ["a", "O", pytest.approx(3.3201 / 5.8119, abs=1e-4)]


def test_an_infeasible_instance_gives_its_conflict_and_spares_the_others(decode):
    stuck = INSTANCE | {"id": "stuck", "scores": {"Span": [["a", "O", 1], ["é", "N", 1]]}}
    rules = RULES + "Span(i, O) => COUNT(j: Span(j, N)) = 0."
    result = decode(f"{json.dumps(stuck)}\n{LINE}", rules=rules)
    assert result.code == 3
    assert [line["status"] for line in result.lines] == ["infeasible", "optimal"]
    assert len(result.lines[0]["conflict"]) == 3
    assert "1 optimal, 1 infeasible" in result.err


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (LINE, "already used on line 1"),
        ('{"id": "b", "scores": {"Span": [["a", "O", NaN]]}}', "finite score"),
        ('{"id": "b", "scores": {"Span": [["a", "O", 1e999]]}}', "finite score"),
        ('{"id": "b", "score": {}}', "unknown key 'score'; did you mean 'scores'?"),
        ('{"id": "b", "facts": {"overlap": []}}', "did you mean 'Overlap'?"),
        ('{"id": "b", "scores": []}', "an object of rows"),
        ('{"id": "b", "format": 2}', "newer jointie"),
        ('{"scores": {}}', "expected an 'id'"),
        ('{"id": "b",}', "not valid JSON"),
        ("[]", "one object for each instance"),
    ],
)
def test_a_bad_line_is_named_and_leaves_the_output_alone(decode, tmp_path, line, message):
    (tmp_path / "out").write_text("earlier")
    result = decode(f"{LINE}\n{line}\n", "--out", tmp_path / "out")
    assert result.code == 2
    assert "in.jsonl:2:" in result.err and message in result.err
    assert (tmp_path / "out").read_text() == "earlier"
    assert json.loads((tmp_path / "unfinished-out").read_text()) == ANSWER
    assert "unfinished-out" in result.err

    result = decode(f"{LINE}\n{line}\n{LINE.replace('s1', 's3')}", "--keep-going")
    assert [each["status"] for each in result.lines] == ["optimal", "error", "optimal"]
    assert result.code == 2 and message in result.lines[1]["message"]


def test_weights_scales_and_thresholds_are_flags(decode):
    [line] = decode(LINE, "--weight", "1=0.1", "--scale", "Span=2").lines
    assert (line["score"], line["true"]) == (3.1, {"Span": [["a", "O"], ["é", "T"]]})
    rival = '{"id": 1, "scores": {"P": [["a", 1], ["b", 0.9]]}}'
    rules = "P(item)\n9 COUNT(x: P(x)) <= 1"
    [line] = decode(rival, "--threshold", "P=0.35", "--marginals", rules=rules).lines
    assert line["true"] == {"P": [["a"], ["b"]]}
    assert "expected --weight NAME=NUMBER" in decode(LINE, "--weight", "2").err
    assert "there is no rule 2" in decode(LINE, "--weight", "2=1").err


def test_a_refusal_names_the_flag(decode):
    assert "raise --max-size" in decode(LINE, "--max-size", 3).err


def test_any_json_gives_answers_or_our_own_error(decode):
    leaves = st.sampled_from([None, True, 0, 1.5, 10**400, "", "a", "N", "\ud800"])
    keys = st.sampled_from(["Span", "Overlap", "x"])
    values = st.recursive(leaves, lambda v: st.lists(v, max_size=3) | st.dictionaries(keys, v))
    atoms = st.dictionaries(keys, values | st.lists(st.lists(leaves, min_size=2, max_size=3)))

    @settings(max_examples=150)
    @given(st.fixed_dictionaries({"id": leaves}, optional={"scores": atoms, "facts": atoms}))
    def check(record):
        result = decode(json.dumps(record))
        assert (result.code, len(result.lines)) == (0, 1) or "in.jsonl:1:" in result.err

    check()


def test_a_huge_grounding_is_refused_within_two_gigabytes(tmp_path):
    (tmp_path / "r.mln").write_text("P(item)\n1 P(a) <=> P(b) ^ P(c)")
    instance = {"id": "x", "scores": {"P": [[n, 1] for n in range(300)]}}
    (tmp_path / "i.jsonl").write_text(json.dumps(instance))
    result = subprocess.run(
        [sys.executable, "-m", "jointie", "decode", tmp_path / "r.mln", tmp_path / "i.jsonl"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30)),
        capture_output=True,
        text=True,
    )
    assert result.returncode == 2
    assert "r.mln:2: instance 'x': grounding `1 P(a) <=> P(b) ^ P(c)` passes" in result.stderr


def test_running_out_of_memory_is_one_line(decode, monkeypatch):
    monkeypatch.setattr(grounding.Network, "of", lambda *_: bytearray(2**60))
    result = decode(LINE)
    assert (result.code, result.err.count("\n")) == (1, 1)
    assert result.err.startswith("error: out of memory")


def test_a_ranking_leaves_the_answer_of_a_threshold_as_it_is(decode):
    instance = json.dumps({"id": "1", "scores": {"Pick": [[1, -0.5]]}})
    [line] = decode(instance, "--k-best", 2, rules="Pick(x) #threshold Pick 0.3").lines
    assert line["true"] == {"Pick": [[1]]}
    assert [answer["score"] for answer in line["k_best"]] == [0, -0.5]
