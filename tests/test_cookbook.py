"""What a reader copies from the manual works as it is shown."""

import re
from pathlib import Path

import pytest

DOCS = Path(__file__).parent.parent / "docs"
RECIPES = re.findall(
    r"^## ([^\n]*).*?^```python\n(.*?)^```$",
    (DOCS / "cookbook.md").read_text(encoding="utf-8"),
    re.MULTILINE | re.DOTALL,
)


@pytest.mark.filterwarnings("error::jointie.JointieWarning")
@pytest.mark.parametrize(("title", "code"), RECIPES, ids=[title for title, _ in RECIPES])
def test_a_recipe_runs_alone(title, code):
    assert "assert " in code
    exec(compile(code, title, "exec"), {"__name__": "recipe"})


def test_every_block_is_a_recipe():
    assert (DOCS / "cookbook.md").read_text(encoding="utf-8").count("```python") == len(RECIPES)


@pytest.mark.parametrize("page", sorted(DOCS.glob("*.md")), ids=lambda page: page.name)
def test_no_table_escapes_a_bar_inside_code(page):
    """GitHub drops that backslash and the site shows it. Both read <code>&#124;</code>."""
    rows = re.findall(r"^\|.*", page.read_text(encoding="utf-8"), re.MULTILINE)
    assert [code for row in rows for code in re.findall(r"`[^`]*`", row) if "\\|" in code] == []
