"""The conclusion, in the terminal, and a saved run drawn again."""

import json
import shlex

import pytest

from jointie.report import page, saved, terminal
from jointie.report.markdown import markdown
from jointie.report.outline import outline, rerun
from jointie.report.results import Results
from tests.jointie.report.samples import MANIFEST, PUBLISHED, RELEASED, read
from tests.jointie.runner import toy
from tests.jointie.runner.lab import find, scores


def section(results):
    return outline(Results.model_validate(results))[0]


def test_a_finding_is_one_sentence_about_one_comparison(lab):
    results = lab.run('systems = ["pipeline", "ilp"]\nfolds = [1]').results
    test = find(results, "ilp", table="comparisons")
    find(results, "pipeline")["value"] = 0.5

    def finding(difference, margin, p_holm):
        find(results, "ilp")["value"] = 0.5 + difference
        test.update(difference=difference, low=difference - margin, high=difference + margin)
        test.update(p=0.01, p_holm=p_holm)
        (found,) = section(results).findings
        return found.verdict, found.headline

    assert finding(0.06, 0.02, 0.04) == (
        "win",
        "Joint inference (ilp) beats the baseline (pipeline) on pick.f1: 56.0 against 50.0,"
        " a difference of +6.0 (95% interval +4.0 to +8.0, p=0.040).",
    )
    for figures, verdict, verb in (
        ((-0.1, 0.02, 0.01), "loss", "loses to"),
        ((0.021, 0.03, 0.2), "tie", "ties with"),
        ((0.0, 0.0, 1.0), "tie", "ties with"),
        ((0.06, 0.05, 0.06), "unclear", "is not significantly above"),
    ):
        assert finding(*figures)[0] == verdict and f"(ilp) {verb} the" in finding(*figures)[1]


def test_test_scores_choose_neither_side(lab):
    results = lab.run('define.eager = { base = "pipeline", settings.bias = 9 }').results
    (before,) = section(results).findings
    for label in {"ilp", "mln", "eager"} - {*before.sides}:
        find(results, label)["value"] = 1.0
    (after,) = section(results).findings
    assert (after.headline, after.sides[1]) == (before.headline, "pipeline")
    assert "On the test documents the baseline eager has 100.0." in after.details

    (other,) = {"ilp", "mln"} - {*before.sides}
    next(it for it in results["experiments"][0]["systems"] if it["label"] == other)["dev"] = 1.0
    assert section(results).findings[0].sides == (other, "pipeline")


def test_without_development_data_the_manifests_order_chooses(lab, monkeypatch):
    monkeypatch.setattr(toy.Toy, "splits", lambda me, path, _: [toy.Split([], [], me.read(path))])
    finished = lab.run('define.eager = { base = "pipeline", settings.bias = 9 }')
    (finding,) = section(finished.results).findings
    assert finding.sides == ("ilp", "eager") and "no development data" in finding.details[0]
    assert finding.headline in page.files(finished.typed, finished.disagreements)[page.PAGE]


def test_variants_sweeps_and_asked_pairs_get_findings_of_their_own(lab):
    finished = lab.run("""systems = ["ilp"]\ncompare = [["blurred/ilp", "clear/ilp"]]
        [variants]
        clear.settings.noise = 0.01
        blurred.settings.noise = 9
        plain = { over = "settings.noise", values = [0.1, 2], systems = ["pipeline"] }
        both = { over = "settings.noise", values = [0.1, 2], systems = ["pipeline", "ilp"] }""")
    found = section(finished.results)
    main, variants = found.findings
    assert main.headline.startswith("ilp scores")
    assert variants.headline.startswith("The best variant on development data (clear/ilp) beats")
    assert [it.split(" (")[0] for it in variants.details] == [
        "Significantly higher: clear/ilp", "Significantly lower: blurred/ilp",
    ]  # fmt: skip
    assert [it.sides for it in found.further_findings] == [
        ("blurred/ilp", "clear/ilp"),
        *((f"both, noise={it}/ilp", f"both, noise={it}/pipeline") for it in (0.1, 2)),
    ]
    plot = page.files(finished.typed, [])["plots/trial-sweep-noise-pick-f1.svg"]
    assert all(line in plot for line in ("plain, pipeline", "both, pipeline", "both, ilp"))


def test_a_manifest_may_name_its_headline(lab):
    finished = lab.run("""systems = ["pipeline", "ilp"]\nheadline = ["ilp", "blurred/pipeline"]
        variants.blurred = { settings.noise = 9, systems = ["pipeline"] }""")
    found = section(finished.results)
    (headline,) = found.findings
    assert headline.headline.startswith("ilp beats blurred/pipeline on pick.f1")
    assert headline.test.p_holm > headline.test.p
    assert [(it.label, it.chosen) for it in found.ranking] == [
        ("ilp", True), ("blurred/pipeline", True), ("pipeline", False),
    ]  # fmt: skip
    assert found.further_findings[0].headline.startswith("Joint inference (ilp)")


def test_the_fastest_exact_solver_is_named(lab):
    results = lab.run('systems = ["ilp"]\nsolvers = ["auto", "search", "walksat"]').results
    for row, seconds in zip(results["solvers"], (2.0, 0.5, 0.1), strict=True):
        row.update(seconds=seconds, optimal=0 if row["solver"] == "walksat" else row["documents"])
    assert section(results).solvers.startswith(
        "The fastest exact solver is search, with 0.500 seconds in all against 2.0 for auto."
    )


@pytest.mark.parametrize("path", [RELEASED, *PUBLISHED], ids=lambda path: path.parent.name)
def test_every_stored_run_leads_with_its_finding_and_fits_a_screen(path, capsys):
    results, _ = saved.read_run(path)
    for about in results.experiments:
        terminal.show_results(results.model_copy(update={"experiments": [about]}))
        lines = capsys.readouterr().out.splitlines()
        assert about.primary in " ".join(lines[2:4])
        assert max(map(len, lines)) <= 100 and len(lines) <= 50
    assert markdown(results).count("\n### Systems\n") == len(results.experiments)


def test_the_first_releases_results_get_the_choices_and_corrections_of_a_new_run(cli, tmp_path):
    assert cli("run", RELEASED.with_name("study.toml"), "--jobs", 1, "--out", tmp_path).code == 0
    old, new = (outline(saved.read_run(it)[0])[0] for it in (RELEASED, tmp_path))
    assert old.findings[0].headline == new.findings[0].headline
    for pair, test in new.view.primary_tests.items():
        upgraded = old.view.primary_tests[pair]
        assert upgraded.main == test.main and upgraded.p_holm == pytest.approx(test.p_holm, 1e-3)


def test_the_cards_of_an_earlier_release_keep_their_rules(cli, tmp_path):
    marks = {"text": "ab", "spans": [[0, 1, "x", ""]], "links": []}
    broken = {"rules": [{"rule": "P(a) => Q(a)", "weight": None, "values": {}}], "more": 0}
    card = {"id": "1", "gold": marks, "systems": {"pipeline": marks | {"spans": []}, "ilp": marks}}
    card |= {"errors": {"pipeline": 1, "ilp": 0}, "against": {"pipeline": {"ilp": broken}}}
    group = {"experiment": "study", "scorer": "given", "differing": 1, "documents": [card]}
    (tmp_path / "documents.json").write_text(json.dumps({"format": 1, "disagreements": [group]}))
    (tmp_path / "results.json").write_bytes(RELEASED.read_bytes())
    (tmp_path / "report.html").write_text("the page of that release")
    assert cli("report", tmp_path).code == 0
    assert (tmp_path / "report.html").read_text() == "the page of that release"
    assert r"P(a) =\u003e Q(a)" in (tmp_path / "redrawn/report.html").read_text("utf-8")


def contents(folder):
    files = (it for it in folder.rglob("*.*") if it.suffix not in ("", ".json"))
    return {it.relative_to(folder): it.read_text("utf-8") for it in files}


def test_a_saved_run_is_drawn_again_as_it_was_and_its_manifest_runs_again(lab, cli):
    ran = cli("run", lab.write(MANIFEST), "--jobs", 1, "--set", "seeds=[3]")
    folder, trainings = lab.folder / "runs/trial", lab.trainings
    drawn = cli("report", folder, "--out", "again")
    assert (drawn.code, drawn.out, lab.trainings) == (0, ran.out, trainings)
    assert contents(lab.folder / "again") == contents(folder)

    results = read(folder / "results.json")
    again = rerun(saved.read_run(folder)[0])
    _, command, name = shlex.split(again.command)
    (lab.folder / name).write_text(again.manifest, "utf-8")
    assert cli(command, name, "--jobs", 1, "--out", "rerun").code == 0
    assert scores(read(lab.folder / "rerun/results.json")) == scores(results)


def test_a_page_with_documents_is_not_replaced_by_one_without(lab, cli):
    cli("run", lab.write(), "--jobs", 1, "--out", "run")
    (lab.folder / "run/documents.json").unlink()
    before = (lab.folder / "run/report.html").read_bytes()
    assert "redrawn" in cli("report", "run").err
    assert (lab.folder / "run/report.html").read_bytes() == before


def test_a_run_replaces_only_what_it_wrote_and_nobody_has_changed(lab, cli):
    arguments = ("run", lab.write('systems = ["ilp"]\nfolds = [1]'), "--jobs", 1, "--out", "run")
    assert cli(*arguments, "--set", 'tables.Mine=["pick.recall"]').code == 0
    (lab.folder / "run/tables/notes.txt").write_text("mine")
    assert cli(*arguments).code == 0 and not list(lab.folder.glob("run/tables/*mine*"))
    (lab.folder / "run/report.md").write_text("edited")
    refused = cli(*arguments, "--set", "seeds=[7]")
    assert refused.code == 2 and "report.md" in refused.err and len(lab.trainings) == 1
    assert "redrawn" in cli("report", "run").err and cli("report", "run", "--out", "run").code == 2
    assert (lab.folder / "run/report.md").read_text() == "edited"
    assert (lab.folder / "run/tables/notes.txt").read_text() == "mine"


def test_systems_that_agree_everywhere_say_so(lab):
    finished = lab.run('systems = ["ilp", "twin"]\ndefine.twin.base = "ilp"')
    report = page.files(finished.typed, finished.disagreements)[page.PAGE]
    assert "the same answer to every document" in report and page.BROWSER not in report


def test_a_published_folder_has_the_plots_of_sweeps_and_gains_no_files(lab, cli):
    cli("run", lab.write(MANIFEST), "--jobs", 1, "--publish")
    folder = lab.folder / "experiments/results/trial"
    before = contents(folder)
    assert {str(it) for it in before} == {"report.md", "plots/trial-sweep-bias-pick-f1.svg"}
    assert "](plots/trial-sweep-bias-pick-f1.svg)" in (folder / "report.md").read_text("utf-8")
    (folder / "report.md").unlink()
    assert cli("report", folder, "--markdown").code == 0 and contents(folder) == before


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 2}, "upgrade jointie"),
        ({"format": None}, "expected a file that 'jointie run' wrote"),
        ({"experiments": [{}]}, "damaged: experiments.0.name: this key is required"),
        ({"rows": [1]}, "damaged: rows.0"),
        ({"experiments": []}, "which its experiment lacks"),
    ],
)
def test_other_files_get_one_clear_error(cli, tmp_path, change, message):
    (tmp_path / "results.json").write_text(json.dumps(read(RELEASED) | change))
    done = cli("report", tmp_path)
    assert done.code == 2 and message in done.err and str(tmp_path) in done.err
    assert [it.name for it in tmp_path.iterdir()] == ["results.json"]
