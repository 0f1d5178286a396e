"""A model at work: on many texts, as tables and graphs, in spaCy, and with edited rules."""

import json
import shutil

import pytest

import jointie
from jointie.runner.training import train

TEXTS = ["Ada joined Dell in Austin.", "", "and so on.\n\nSven joined Rovoka."]


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("spans")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("JOINTIE_CACHE", str(folder / "cache"))
        train("spans", ["sample"], folder / "model")
    return folder / "model"


@pytest.fixture
def model(trained):
    return jointie.Model.load(trained)


@pytest.fixture
def edited(trained, tmp_path):
    def with_rule(rule):
        folder = shutil.copytree(trained, tmp_path / "model")
        with (folder / "rules.mln").open("a") as file:
            print(rule, file=file)
        return folder

    return with_rule


def test_many_texts_give_what_each_gives_alone(model):
    alone = [(n, it.json()) for n, text in enumerate(TEXTS) for it in model.predict(text)]
    assert [(it.id, it.json()) for it in model.predict(iter(TEXTS))] == alone
    with pytest.raises(jointie.InputError, match="text 1 to be a string"):
        list(model.predict(["Ada", None]))


@pytest.mark.parametrize("marginals", [True, False])
def test_a_link_is_no_surer_than_its_ends(model, marginals):
    found = next(model.predict(TEXTS[0], marginals=marginals)).json()
    assert len(found["links"]) == 2
    for link in found["links"]:
        ends = (found["spans"][link[end]]["confidence"] for end in ("from", "to"))
        assert 0.3 < link["confidence"] <= min(ends)


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_predictions_as_a_table(model, library):
    pytest.importorskip(library)
    table = getattr(model.predict(TEXTS), f"to_{library}")()
    rows = list(zip(*(table[it] for it in ("id", "kind", "text", "label", "start")), strict=True))
    assert (0, "link", "Ada", "WorksFor", 0) in rows and (2, "span", "Sven", "Person", 12) in rows
    assert table["to_text"].to_list()[-1] == "Rovoka"


def test_predictions_as_a_graph_and_never_in_part(model):
    found = model.predict(TEXTS)
    graph = found.to_networkx()
    edges = [
        (*(graph.nodes[it]["text"] for it in ends), label)
        for *ends, label in graph.edges(data="label")
    ]
    assert ("Sven", "Rovoka", "WorksFor") in edges
    assert len(found.records()) == len(graph.nodes) + len(edges) and len(list(found)) == 3
    next(started := model.predict(TEXTS))
    with pytest.raises(jointie.InputError, match="used these predictions up"):
        started.records()


def test_a_model_is_a_spacy_component_by_name(trained, tmp_path):
    spacy = pytest.importorskip("spacy")
    nlp = spacy.blank("en")
    nlp.add_pipe("jointie", config={"model": str(trained)})
    nlp.to_disk(tmp_path)
    first, empty, last = spacy.load(tmp_path).pipe(TEXTS)
    assert [it.label_ for it in first.ents] == ["Person", "Company", "Place"] and not empty.ents
    spans = last.spans["jointie"]
    (link,) = spans.attrs["links"]
    assert (spans[link["from"]].text, spans[link["to"]].text) == ("Sven", "Rovoka")
    assert [it.text for it in nlp(TEXTS[0]).ents] == ["Ada", "Dell", "Austin"]


def test_a_misspelt_label_in_the_models_rules_is_an_error(edited, cli):
    done = cli("predict", edited("Relation(a, b, WorksFor) => Entity(a, Persn)."), TEXTS[0])
    assert done.code == 2 and "rules.mln" in done.err and "Person" in done.err and not done.out


def test_an_infeasible_document_is_named_and_the_others_are_answered(edited, cli, tmp_path):
    folder = edited("COUNT(a: Entity(a, Person)) >= 1.")
    done = cli("predict", folder, TEXTS[2])
    assert [json.loads(it)["status"] for it in done.out.splitlines()] == ["infeasible", "optimal"]
    assert done.code == 3 and "at character 0" in done.err
    (tmp_path / "texts.jsonl").write_text('{"id": "dull", "text": "and so on."}\n')
    done = cli("predict", folder, tmp_path / "texts.jsonl", "--corpus")
    assert done.code == 3 and "document dull" in done.err
    with pytest.warns(jointie.JointieWarning, match="text 1, at character 0.*hard rules conflict"):
        list(jointie.Model.load(folder).predict([TEXTS[0], "and so on."]))


def test_warnings_about_the_rules_reach_the_user_once(edited, cli):
    folder = edited("*Famous(firm)\nFamous(Dell).\n1 Famous(a) => Entity(a, Company)")
    done = cli("predict", folder, TEXTS[2])
    assert done.code == 0 and done.err.count("warning:") == 1


def test_the_output_never_replaces_the_input(trained, cli, tmp_path):
    (text := tmp_path / "text.txt").write_text(TEXTS[0])
    assert cli("predict", trained, text, "--out", text).code == 2
    assert text.read_text() == TEXTS[0]
