"""Each shape of report, as a reader meets it."""

import re
from dataclasses import replace

import pytest

from tests.jointie.report.reader import PHONE
from tests.jointie.report.reasons import check_reasons
from tests.jointie.report.samples import MANIFEST, NASTY, RELEASED, ROOT, read
from tests.jointie.runner import toy
from tests.jointie.runner.lab import find


@pytest.fixture
def opened(lab, cli, reader):
    """Run a manifest and open its report. Gives the results and the browser's documents."""

    def run(path, *flags, code=0):
        folder = lab.folder / "out"
        assert cli("run", path, "--jobs", 1, "--out", folder, *flags).code == code
        reader.open(folder)
        reader.check_every_report()
        browsed = read(folder / "documents.json")["disagreements"]
        return read(folder / "results.json"), [it for each in browsed for it in each["documents"]]

    return run


def manifest(lab, text):
    path = lab.folder / "study.toml"
    path.write_text(text)
    return path


def test_the_first_screen_and_plots_of_a_sweep_over_several_seeds(lab, opened, reader):
    results, _ = opened(lab.write(f"seeds = [0, 1, 2]\n{MANIFEST}"))
    scores = {name: find(results, name)["value"] for name in ("pipeline", "ilp", "mln")}
    dev = {it["system"]: it["dev"] for it in results["experiments"][0]["systems"][:3]}
    best = max(("ilp", "mln"), key=dev.get)
    assert reader.tab.title() == "<b>Toy</b>"
    assert reader.texts(".finding strong")[0].startswith(f"Joint inference ({best})")
    assert set(reader.texts(".ranking b")) == {
        f"{100 * scores[it]:.1f}" for it in (best, "pipeline")
    }
    tests = [find(results, it, table="comparisons", baseline="pipeline") for it in ("ilp", "mln")]
    marks = ["▲" if it["p_holm"] < 0.05 else "n.s." for it in tests]
    assert reader.texts(".ranking .mark") == marks
    assert "with seed 0" in reader.texts(".browser .note")[0]
    assert "fold 2, seed 2" in reader.texts("thead th")

    plots = {it.get_attribute("aria-label"): it for it in reader.tab.locator("figure").all()}
    styles = (it.get_attribute("style") for it in reader.tab.locator(".ranking tbody tr").all())
    colours = dict(zip(scores, (style.split()[-1] for style in styles), strict=True))
    assert len(set(colours.values())) == 3
    for title, systems, legend in (
        ("Differences and time: pick.f1", {"ilp", "mln"}, {"not significant"}),
        ("Differences and time: pick.f1 against time", {*scores}, {"pipeline", "ilp, auto"}),
        ("Sweep bias: pick.f1", {"pipeline"}, {"pipeline"}),
        ("Figure $1$: pick.recall", {"ilp", "pipeline"}, {"ilp", "bias=1/pipeline"}),
    ):
        drawing = plots.pop(title)
        assert {name for name, it in colours.items() if it in drawing.inner_html()} == systems
        assert legend <= set(drawing.locator("text").all_text_contents())
    assert not plots
    times = reader.tab.get_by_role("img", name="against time").locator("[id^=xtick] text")
    assert times.count() > 1

    reader.tab.set_viewport_size(PHONE)
    for table, columns in (("Paired tests", 2), ("Systems by solver", 3)):
        heads = reader.tab.get_by_role("region", name=table, exact=True).locator("thead th")
        box = heads.nth(columns - 1).bounding_box()
        assert heads.nth(columns - 1).text_content() in ("pick.f1", "total seconds")
        assert box["x"] + box["width"] <= PHONE["width"]


def test_filters_paging_search_and_back_on_text_that_stays_text(lab, opened, reader):
    lab.corpus(replace(it, text=NASTY) for it in toy.questions())
    _, documents = opened(lab.write())
    reader.choose(first="pipeline", second="ilp")
    start = reader.controls, reader.cards
    assert reader.tab.title() == "trial" and len(start[1]) == 8
    assert reader.texts(".text")[0].replace("pick", "") == NASTY
    assert "😀" in {mark for card in start[1] for mark in card["marks"]}

    reader.press("Next")
    second_page = reader.controls, reader.cards
    assert reader.texts("output")[0].startswith("9–16 of") and second_page != start
    reader.tab.reload()
    assert (reader.controls, reader.cards) == second_page
    for typed in ("n", "no such", "no such words"):
        reader.choose(search=typed)
    assert reader.texts("output")[0] == "No documents" and not reader.cards
    for earlier in (second_page, start):
        reader.tab.go_back()
        assert (reader.controls, reader.cards) == earlier

    reader.choose(search=start[1][3]["id"])
    assert reader.cards == [start[1][3]]
    reader.choose(search="DOCUMENT title")
    assert reader.cards[0]["hits"] == ["document.title"] * 3
    for part_or_wording in ("docu", "errors", "g1"):
        reader.choose(search=part_or_wording)
        assert not reader.cards
    reader.choose(search="", show="fixed")
    filtered = reader.controls, reader.cards
    for link in ("Plots", "Documents"):
        reader.tab.get_by_role("link", name=link).click()
        assert (reader.controls, reader.cards) == filtered

    def wrong(document, system):
        picks = ({it[0] for it in marks["spans"]} for marks in (document["gold"], system))
        return len(set.symmetric_difference(*picks))

    changes = {
        it["id"]: wrong(it, it["systems"]["ilp"]) - wrong(it, it["systems"]["pipeline"])
        for it in documents
    }
    for show, sign in (("fixed", -1), ("worse", 1)):
        reader.choose(show=show)
        cards = reader.all_cards()
        assert {it["id"] for it in cards} == {key for key, it in changes.items() if it * sign > 0}
        assert cards and all(it["claims"] for it in cards)
    assert cards[0]["rules"][0].startswith(("one ", "some "))
    assert check_reasons(lab.write(), documents, count=20)["rule"]


def test_a_failed_job_leaves_the_rest_of_the_report(lab, opened, reader, monkeypatch):
    monkeypatch.setenv("TOY_FAULT", "raise")
    opened(lab.write("experiments.bad.seeds = [1]\nexperiments.good.seeds = [0]"), code=1)
    assert "the scorer broke" in reader.texts("header .warning")[0]
    bad, good = reader.texts(".overview a")
    assert "No system has a figure" in bad and "against pipeline" in good
    assert "pipeline, ilp and mln" in reader.texts("#experiment-1 .warning")[0]
    assert reader.tab.locator("#experiment-2 article").count() == 8


def test_a_run_of_the_first_release(cli, reader, tmp_path):
    assert cli("report", RELEASED, "--out", tmp_path).code == 0
    reader.open(tmp_path)
    reader.check_every_report()
    assert "As ilp, with no rule 'one-employer'" in reader.texts(".what")


def test_opinions_lead_with_what_changes_the_errors_and_show_overlaps(lab, opened, reader):
    text = """task = "opinion"\ncorpus = "sample"\nsystems = ["ilp", "mln"]
        scorers.crf = { folds = 2, iterations = 15 }
        define.ilp.settings = { lambda = 0.6, source_bonus = 1, target_bonus = 1, implicit = 1 }
        define.mln.settings = { gamma = 0.1, xi = 0.1, w_e = 4, w_n = 1, w_r = 2 }"""
    _, documents = opened(path := manifest(lab, text))
    assert check_reasons(path, documents)["rule"]
    reader.choose(first="mln", second="ilp")
    assert reader.tab.locator("mark.overlapping").count() and reader.tab.locator(".opens").count()
    cards = reader.all_cards()
    assert {it["id"] for it in cards} == {it["id"] for it in documents}
    changed = [it for it in cards if it["outcome"] != "as many errors"]
    alone = [it for it in changed if "only together" not in " ".join(it["lines"])]
    assert alone and all(re.search(r"(costs|saves) it", it["claims"][0]) for it in alone)
    everything = " ".join(line for card in cards for line in card["lines"])
    assert "overlap 2. Of two overlapping spans, at most one is chosen." in everything
    assert "opinion, Positive" in everything and not re.search(r"W\d+_\d+", everything)


def test_emotions_and_causes_name_only_the_pairs_that_differ(lab, opened, reader):
    text = """task = "emotion-cause"\ncorpus = "sample"\nsystems = ["pipeline", "top-1", "ilp"]
        scorers.rankcp = { width = 16, epochs = 2 }"""
    _, documents = opened(path := manifest(lab, text))
    assert check_reasons(path, documents)
    reader.choose(first="pipeline", second="ilp")
    card = reader.cards[0]
    (document,) = [it for it in documents if it["id"] == card["id"]]
    clauses = document["gold"]["text"].split("\n")
    assert reader.tab.locator(".text").first.locator(".break").count() == len(clauses) - 1

    def pairs(marks):
        words = [marks["text"][start:end] for start, end, *_ in marks["spans"]]
        return {f"Pair(“{words[a]}”, “{words[b]}”)" for _, a, b in marks["links"]}

    differing = pairs(document["systems"]["pipeline"]) ^ pairs(document["systems"]["ilp"])
    assert {re.search(r"Pair\(.*”\)", it)[0] for it in card["claims"]} == differing
    reader.choose(search=" ".join(clauses))
    assert [it["id"] for it in reader.cards] == [card["id"]]


def test_spans_name_the_rules_of_a_greedy_decoder_too(lab, opened, reader):
    text = """task = "spans"\ncorpus = "sample"\nsystems = ["pipeline", "greedy", "mln-learned"]
        scorers.crf = { iterations = 5 }
        define.greedy.settings = { entity_cut = 0.1, relation_cut = 0.01, relation_weight = 1 }
        define.mln-learned.settings = { entity_cut = 0.4, relation_cut = 0.1, relation_weight = 1 }
    """
    _, documents = opened(path := manifest(lab, text))
    assert check_reasons(path, documents, count=10)["rule"]
    reader.choose(first="pipeline", second="greedy")
    rules = [rule for card in reader.all_cards() for rule in card["rules"]]
    assert any("“" in it for it in rules) and not any(re.search(r"C\d+_\d+", it) for it in rules)


def test_plain_instances_show_their_atoms(opened, reader):
    path, systems = ROOT / "examples/no_python/compare.toml", 'systems=["pipeline", "ilp"]'
    _, documents = opened(path, "--set", systems)
    assert check_reasons(path, documents, [systems])["rule"]
    cards = reader.all_cards()
    assert all(it["systems"] == ["gold", "pipeline", "ilp"] and it["rules"] for it in cards)
    assert any(re.fullmatch(r"missed Entity\(\d, \w+\)", it) for c in cards for it in c["missed"])


def test_rules_that_each_suffice_are_named_together_and_weights_are_not_rules(lab, opened, reader):
    (lab.folder / "twice.mln").write_text("Pick(item)\n!Pick(0).\n[i = 0] => !Pick(i).\nPick(1).\n")
    path = lab.write("""systems = ["pipeline", "ilp"]
        define.ilp = { rules = "twice.mln", settings.bias = 1 }
        define.pipeline.settings.bias = 0""")
    _, documents = opened(path)
    assert {"rules", "weights"} <= check_reasons(path, documents, count=20).keys()
    everything = " ".join(line for card in reader.all_cards() for line in card["lines"])
    assert "Without these rules together, ilp would choose it" in everything
    assert "The weights or thresholds decided" in everything
