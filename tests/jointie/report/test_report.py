import csv
from dataclasses import replace

import pytest

from jointie.report import page, saved, terminal
from jointie.report.markdown import markdown
from jointie.report.table import Table
from tests.jointie.report.samples import MANIFEST, NASTY
from tests.jointie.runner import toy
from tests.jointie.runner.lab import find


@pytest.fixture
def finished(lab):
    lab.corpus(replace(it, text=NASTY) for it in toy.questions())
    return lab.run(MANIFEST)


def test_statistics_stand_above_quoted_ones(lab, monkeypatch):
    monkeypatch.setattr(toy.Toy, "statistics", lambda _, gold: {"size": 1234, "share": 2 / 3})
    quoted = 'quoted = [{ name = "Theirs", source = "A paper", figures = { size = 1200 } }]'
    report = markdown(lab.run(quoted).typed)
    assert "| 1,234 | 0.67 |\n| Theirs (quoted) | 1,200 | – |" in report


def test_the_mean_over_one_fold_is_called_that_of_its_seeds(lab):
    quoted = 'quoted = [{ name = "Theirs", source = "A paper", figures = { "pick.f1" = 0.1 } }]'
    report = markdown(lab.run(f"folds = [1]\nseeds = [0, 1]\n{quoted}").typed)
    assert "| ilp, mean of seeds |" in report and "mean of folds" not in report


def test_markdown_shows_our_figures_beside_quoted_ones(finished):
    report = markdown(finished.typed).replace("**", "")
    row = find(finished.results, "ilp")
    value, low, high = (f"{100 * row[key]:.1f}" for key in ("value", "low", "high"))
    for expected in (
        f"| ilp | {value} ({low}–{high}) | 0 |", "| ilp, mean of folds |",
        "| Theirs (quoted) | 12.3",
        "A paper, Table 2", "How it was set up.", "| ilp − pipeline | +", "| bias=-1/pipeline |",
        "| system | mean | fold 1 | fold 2 |", "subset long", "their 40 groups", "&lt;b>Toy",
        "| numpy |", finished.results["experiments"][0]["data"][2]["hash"][:16], '"corpus.jsonl"',
    ):  # fmt: skip
        assert expected in report
    assert "100%" not in saved.results_text(finished.typed)  # nothing of the corpus is published


def test_documents_stay_text_in_tables_which_excel_and_programs_can_read(finished):
    files = page.files(finished.typed, finished.disagreements)
    listing = files["tables/trial-disagreements-noisy.csv"]
    assert {row["text"] for row in csv.DictReader(listing.splitlines())} == {f"'{NASTY}"}
    latex = files["tables/trial-disagreements-noisy.tex"]
    assert r"100\% a\_b \textbackslash{}input\{x\} \textbar{} \$x\$" in latex
    assert listing.startswith("\ufeffid,") and files["tables/rows.csv"].startswith("experiment,")
    assert {name.split("/")[0] for name in files} == {"report.html", "tables", "plots"}


def test_the_best_figure_is_bold_in_markdown_and_latex():
    table = Table("T", ["system", "f1"], [["a", "1.0 (0–2)"], ["b", "3.0 (2–4)"]], bold={(1, 1)})
    assert "| a | 1.0 (0–2) |\n| b | **3.0** (2–4) |" in table.markdown()
    assert r"b & \textbf{3.0} (2--4)" in table.latex()


def test_cells_stay_text_in_every_form(capsys):
    cells = ["=1+1", " +1", "-1", "@a", "[bold]x\x1b[31m", "a|b\nc", "<i>_x_ a_b", "~^&#"]
    table = Table("50% off", ["name"], [[cell] for cell in cells])
    assert table.csv().splitlines()[1:5] == ["'=1+1", "' +1", "'-1", "'@a"]
    assert "p<0.05" in Table("T", ["a"], [], "p<0.05").markdown()
    assert r"| a\|b c |" in table.markdown() and r"| &lt;i>\_x\_ a_b |" in table.markdown()
    assert r"\textasciitilde{}\textasciicircum{}\&\# \\" in table.latex()
    assert r"\caption{50\% off.}" in table.latex() and "\n[" not in table.latex()
    terminal.show_table(table)
    shown = capsys.readouterr().out
    assert "[bold]x" in shown and "\x1b" not in shown


def test_a_narrow_terminal_cuts_no_figure(capsys, monkeypatch):
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    monkeypatch.setenv("COLUMNS", "50")
    figures = [f"6{n}.0 (5{n}.0–7{n}.0)" for n in range(6)]
    terminal.show_table(Table("T", ["system", *["pair.f1"] * 6], [["mln-learned", *figures]]))
    shown = capsys.readouterr().out
    assert max(map(len, shown.splitlines())) <= 50 and shown.count("mln-learned") == 2
    assert set(" ".join(figures).split()) <= set(shown.split())
