import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jointie.mln.errors import InputError
from jointie.runner import manifest
from jointie.runner.plan import Plan

MISTAKES = {
    "seeds = [0,,1]": "trial.toml:3:12: not valid TOML",
    "seed = [0]": "unknown key 'seed'; did you mean 'seeds'?",
    "seeds = [0, 0]": "seeds: 0 is listed twice",
    "seeds = 3": "seeds: input should be a valid list, found 3",
    "time_limit = nan": "time_limit: input should be a finite number",
    "kind = 'probs'": "'probabilities'",
    "kind = 'logits'": "the task toy does not take",
    "format = 2": "has format 2",
    "[experiments.a]\nsolver = 'x'": "experiments.a: unknown key 'solver'; did you mean 'solvers'?",
    "[[experiments]]": "expected tables such as [experiments.NAME]",
    "[experiments.a]\ntask = 'opinoin'": "unknown task 'opinoin'; did you mean 'opinion'?",
    "[experiments.a]\ncorpus = 'mpqa'": "request it at",
    "solvers = ['hihgs']": "did you mean 'highs'?",
    "systems = ['ipl']": "unknown system 'ipl'",
    "folds = [3]": "there is no fold 3; the corpus has 1, 2",
    "metrics = ['pick.f2']": "metrics: unknown metric 'pick.f2'",
    "scorers.noisy.nois = 1": "scorers.noisy: unknown setting 'nois'",
    "scorers.noisy.noise = 'loud'": "scorers.noisy: noise: input should be a valid number",
    "scorers.noisy.shift = 'gone.txt'": "shift: there is no file",
    "define.new.remove = ['one']": "define.new: a new system needs a 'base'",
    "define.a.base = 'b'\ndefine.b.base = 'a'": "its own base",
    "define.ilp.remove = ['ones']": "define.ilp: unknown rule label 'ones'",
    "define.ilp.settings.bias = 'high'": "'bias' takes a finite number",
    "define.ilp.grid.'weight.two' = [1]": "unknown setting 'weight.two'",
    "define.ilp.learn = { metod = 'margin' }": "did you mean 'method'?",
    "define.pipeline.solver = 'auto'": "uses no rules and no solver",
    "variants.v.over = 'settings.noise'": "needs both 'over' and 'values'",
    "variants.v.system_settings.bais = 1": "variants.v: unknown setting 'bais'",
    "compare = [['ilp', 'v/ilp']]": "compare: unknown system 'v/ilp'",
    "tables.t = { metrics = ['pick.f1'], subset = 'lung' }": "unknown subset 'lung'",
    f"split.a = {'[' * 5000}": "nested too deeply",
}


@pytest.mark.parametrize("text", MISTAKES, ids=range(len(MISTAKES)))
def test_a_mistake_gets_one_message_before_any_work(lab, cli, text):
    done = cli("run", lab.write(text))
    assert done.code == 2 and done.err.count("error: ") == 1
    assert MISTAKES[text] in done.err and "trial.toml" in done.err
    assert not lab.trainings


def test_a_mistake_in_a_rule_file_names_that_file(lab, cli):
    (lab.folder / "bad.mln").write_text("Pick(item)\n\nPik(i).\n")
    done = cli("run", lab.write("define.ilp.rules = 'bad.mln'"))
    assert done.code == 2 and "bad.mln:3" in done.err


def test_defaults_and_overrides(lab):
    path = lab.write("split = { a = 1, b = 2 }\n[experiments.x]\nsplit.b = 3\n[experiments.y]")
    overrides = ["seeds=[4, 5]", "experiments.y.split.a=it's 😀", "title = Mine"]
    loaded = manifest.load(path, overrides)
    x, y = loaded.experiments.values()
    assert (x.split, y.split) == ({"a": 1, "b": 3}, {"a": "it's 😀", "b": 2})
    assert (x.seeds, y.seeds, loaded.title) == ([4, 5], [4, 5], "Mine")
    assert list(manifest.load(path, only=["y"]).experiments) == ["y"]
    for wrong, message in (("seeds", "KEY=VALUE"), ("experiments.z.seeds=[1]", "experiment 'z'")):
        with pytest.raises(InputError, match=message):
            manifest.load(path, [wrong])


def test_a_manifest_as_windows_saves_it(lab):
    path = lab.write('title = "Ö"\nnotes = """a\nb"""\n[define.ilp]\nremove = ["one"]\n')
    clean = manifest.load(path)
    path.write_bytes(
        b"\xef\xbb\xbf\r\n" + path.read_bytes().replace(b"]\n", b"]  \n\n ").replace(b"\n", b"\r\n")
    )
    assert manifest.load(path) == clean


def test_shipped_manifests_load_and_are_listed(cli):
    listed = cli("run")
    assert listed.code == 0 and "ilp-vs-mln-sample" in listed.out
    assert len(listed.out.splitlines()) == len(manifest.shipped())
    assert "did you mean 'ilp-vs-mln'?" in cli("run", "ilp-vs-mlm").err


SECTIONS = (manifest.Manifest, manifest.Experiment, manifest.SystemEdit, manifest.Variant)
KEYS = sorted({key for section in SECTIONS for key in section.model_fields} | {"ilp", "noisy"})
VALUES = ["1", "-1.5", "true", "'ilp'", "''", "[]", "[1]", "['ilp']", "[[]]", "{}", "[{}]", "inf"]
LINES = st.tuples(st.lists(st.sampled_from(KEYS), min_size=1, max_size=3), st.sampled_from(VALUES))


@settings(max_examples=150)
@given(
    st.lists(LINES.map(lambda it: f"{'.'.join(it[0])} = {it[1]}") | st.text(max_size=5), max_size=2)
)
def test_any_manifest_gives_a_plan_or_our_error(lab, lines):
    with contextlib.suppress(InputError):
        for name, it in manifest.load(lab.write("\n".join(lines))).experiments.items():
            assert Plan(name, it, lab.folder).contenders
