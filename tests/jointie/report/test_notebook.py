"""An answer and a prediction, as a notebook shows them."""

import jointie
from tests.jointie.report.samples import NASTY, ROOT


def test_an_answer_shows_labels_on_its_constants_and_links_between_them(reader):
    rules = jointie.Rules.parse("Entity(mention, type!)\nWorksFor(mention, mention)")
    entities = [("Ada", "Person", 1), (NASTY, "Company", 1)]
    answer = rules.best({"Entity": entities, "WorksFor": [("Ada", NASTY, 1)]})
    reader.tab.set_content(answer._repr_html_())
    labelled = set(zip(reader.texts("mark"), reader.texts("sub"), strict=True))
    assert labelled == {("Ada", "Entity Person"), (NASTY, "Entity Company")}
    assert reader.texts("div div")[1:] == [f"WorksFor: Ada → {NASTY}", "optimal, score 3"]
    assert not reader.tab.title()


def test_a_prediction_shows_its_spans_in_the_text_and_its_links(reader):
    model = jointie.Model.load(ROOT / "tests/release/0.1.0/opinion-crf")
    (prediction,) = model.predict("The setup guide is a gem , thought <b>she</b>", marginals=False)
    spans, links = (prediction.json()[key] for key in ("spans", "links"))
    reader.tab.set_content(prediction._repr_html_())
    assert reader.texts("mark") == [it["text"] for it in sorted(spans, key=lambda it: it["start"])]
    assert any(it.startswith("opinion Positive 0.") for it in reader.texts("sub"))
    words = [span["text"] for span in spans]
    lines = [
        f"{it['label']} {it['confidence']:.2f}: {words[it['from']]} → {words[it['to']]}"
        for it in links
    ]
    assert reader.texts("div div")[1:] == lines != []
    assert not reader.texts("b")
