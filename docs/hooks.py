"""What MkDocs needs to build the site: a page for each command, and a search that finds it."""

import html
import re
from collections.abc import Iterator
from typing import Any

import typer
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

from jointie.cli import COMMANDS, application


def on_config(config: MkDocsConfig) -> None:
    config.nav.insert(-1, {"Commands": [f"commands/{name}.md" for name in sorted(COMMANDS)]})


def on_files(files: Files, config: MkDocsConfig) -> None:
    for name, command in typer.main.get_command(application()).commands.items():
        text = "\n\n".join(_help(f"jointie {name}", command, "#"))
        files.append(File.generated(config, f"commands/{name}.md", content=text))


def _help(name: str, command: Any, level: str) -> Iterator[str]:
    """The command's `--help` as Markdown, followed by that of its subcommands."""
    context = typer.Context(command, info_name=name)
    yield f"{level} {name}"
    yield _prose(command.help or "")
    yield f"```text\n{name} {' '.join(command.collect_usage_pieces(context))}\n```"
    for parameter in command.params:
        if record := parameter.get_help_record(context):
            yield f"{level}## `{record[0]}`"
            yield _prose(record[1])
    for inner, subcommand in getattr(command, "commands", {}).items():
        yield from _help(f"{name} {inner}", subcommand, level + "#")


def _prose(text: str) -> str:
    return re.sub(r"[\[\]*_]", r"\\\g<0>", html.escape(text, quote=False))


def on_page_markdown(markdown: str, page: Page, **_: object) -> str:
    if page.file.src_uri.startswith(("docs/api.md", "commands/")):
        page.meta["search"] = {"boost": 3}
    elif page.file.src_uri.startswith("experiments/"):
        page.meta["search"] = {"exclude": True}  # a report's tables would crowd out the manual
    # The words that tell the tests what to do with a block mean nothing to MkDocs.
    return re.sub(r"^(```\w+) (run|output)$", r"\1", markdown, flags=re.MULTILINE)
