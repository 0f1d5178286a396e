"""The report as Markdown, which holds no text of the corpus and so can be published."""

from __future__ import annotations

from jointie.report.outline import failures, outline, provenance_tables, rerun
from jointie.report.plots import plots
from jointie.report.results import Results
from jointie.report.table import as_markdown, one_line

MARKDOWN = "report.md"


def files(results: Results) -> dict[str, str]:
    """The report, and the plots that it shows."""
    shown = (plot for own in plots(results).values() for plot in own if plot.published)
    return {MARKDOWN: markdown(results), **{plot.file: plot.svg for plot in shown}}


def markdown(results: Results) -> str:
    drawn = plots(results)
    blocks = [f"# {as_markdown(results.title)}", *map(as_markdown, results.notes)]
    blocks += [f"**Failed.** {as_markdown(text)}" for text in failures(results)]
    for section in outline(results):
        about = section.view.about
        blocks.append(f"## {as_markdown(about.title)}")
        for finding in section.findings:
            sentences = [f"**{as_markdown(finding.headline)}**", *map(as_markdown, finding.details)]
            blocks.append(" ".join(sentences))
        blocks.append("\n".join(f"- {as_markdown(it.headline)}" for it in section.further_findings))
        shown = (it for it in drawn[about.name] if it.published)
        blocks += [f"![{as_markdown(f'{it.group}: {it.title}')}]({it.file})" for it in shown]
        blocks += map(as_markdown, [section.summary, *about.notes, section.solvers])
        blocks += [f"**Warning.** {as_markdown(text)}" for text in section.warnings]
        blocks += [table.markdown() for table in section.all_tables]
    blocks += ["## Provenance", *(table.markdown() for table in provenance_tables(results))]
    again = rerun(results)
    blocks += ["### Run it again", as_markdown(again.advice)]
    blocks += [f"```toml\n{again.manifest}\n```", f"```sh\n{one_line(again.command)}\n```"]
    return "\n\n".join(filter(None, blocks)) + "\n"
