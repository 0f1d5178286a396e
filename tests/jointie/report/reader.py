"""A reader at report.html, in a real browser."""

import re
import shutil
import tomllib

import pytest
from playwright.sync_api import sync_playwright

PHONE, DESKTOP = {"width": 375, "height": 740}, {"width": 1280, "height": 800}

# For each piece of text in the page and its plots: its height in pixels, and its contrast.
LEGIBILITY = """() => {
  const light = (colour) => colour.match(/[\\d.]+/g).slice(0, 3)
    .map((it) => (it / 255) ** 2.2)
    .reduce((sum, it, at) => sum + it * [0.21, 0.72, 0.07][at], 0.05);
  const behind = (it) => {
    const colour = getComputedStyle(it).backgroundColor;
    return colour === "rgba(0, 0, 0, 0)" ? behind(it.parentElement) : colour;
  };
  const hasText = (it) => [...it.childNodes].some((node) => node.data?.trim());
  return [...document.body.querySelectorAll("*")]
    .filter((it) => hasText(it) && it.checkVisibility())
    .map((it) => {
      const style = getComputedStyle(it);
      const ratio = light(it.ownerSVGElement ? style.fill : style.color) / light(behind(it));
      const size = parseFloat(style.fontSize) * (it.ownerSVGElement?.getScreenCTM().a ?? 1);
      return [it.textContent, size, Math.max(ratio, 1 / ratio)];
    });
}"""
# The text of plots that is cut off, as a legend that did not fit would be.
CLIPPED = """() => [...document.querySelectorAll("figure text")].filter((text) => {
  const [own, plot] = [text, text.ownerSVGElement].map((it) => it.getBoundingClientRect());
  return own.left < plot.left - 1 || own.right > plot.right + 1 || own.bottom > plot.bottom + 1;
}).map((text) => text.textContent)"""
CARDS = """(cards) => cards.map((card) => {
  const texts = (selector) => [...card.querySelectorAll(selector)].map((it) => it.textContent);
  return {
    id: texts(".id")[0], outcome: texts(".outcome")[0], systems: texts(".answer > b"),
    rules: texts(".rule"), claims: texts(".claim"), hits: texts(".hit"),
    missed: texts("li.missed"), marks: texts("mark"),
    lines: card.innerText.split("\\n").filter((line) => line.trim()),
  };
})"""


class Reader:
    def __init__(self, tab):
        self.tab, self.faults = tab, []
        tab.set_default_timeout(30_000)
        tab.on("pageerror", self.faults.append)
        tab.on("console", self.faults.append)  # a refused request is logged there

    def open(self, folder):
        self.tab.goto((folder / "report.html").as_uri())

    def texts(self, selector):
        return [" ".join(it.split()) for it in self.tab.locator(selector).all_text_contents()]

    def choose(self, **choices):
        for name, value in choices.items():
            field = self.tab.locator(f".controls [name={name}]")
            field.fill(value) if name == "search" else field.select_option(value)

    def press(self, button):
        self.tab.locator(".pager.below").get_by_text(button).click()

    @property
    def controls(self):
        script = "(form) => Object.fromEntries(new FormData(form))"
        return self.tab.eval_on_selector(".controls", script)

    @property
    def cards(self):
        return self.tab.eval_on_selector_all("article", CARDS)

    def all_cards(self):
        cards = self.cards
        while (button := self.tab.locator(".above [name=on]")).is_enabled():
            button.dispatch_event("click")
            cards += self.cards
        return cards

    def check_every_report(self):
        """What holds whatever was run."""
        tab = self.tab
        for selector in (".finding strong", ".ranking .what"):
            assert all(self.texts(selector))
        first = tab.locator(".finding").first.bounding_box()
        assert first["y"] + first["height"] < DESKTOP["height"]
        assert tomllib.loads(tab.inner_text(".manifest"))["experiments"]
        assert re.fullmatch(r"jointie run \S+\.toml", tab.inner_text(".command"))
        targets = "(links) => links.map((link) => !!document.querySelector(link.hash))"
        assert all(tab.eval_on_selector_all("nav a", targets))

        tab.eval_on_selector_all("details", "(all) => all.forEach((it) => it.open = true)")
        backgrounds = set()
        for size, theme in ((PHONE, "dark"), (DESKTOP, "light")):
            tab.set_viewport_size(size)
            tab.emulate_media(color_scheme=theme)
            assert tab.evaluate("document.documentElement.scrollWidth") <= size["width"]
            assert not [it for it in tab.evaluate(LEGIBILITY) if it[1] < 10 or it[2] < 4.5]
            assert not tab.evaluate(CLIPPED)
            backgrounds.add(tab.evaluate("getComputedStyle(document.body).backgroundColor"))
        assert len(backgrounds) == 2


@pytest.fixture(name="chromium", scope="module")
def chromium_fixture():
    path = shutil.which("chromium") or pytest.skip("needs chromium")
    with sync_playwright() as playwright:
        offline = "--host-resolver-rules=MAP * ~NOTFOUND"
        yield playwright.chromium.launch(executable_path=path, args=[offline])


@pytest.fixture(name="reader")
def reader_fixture(chromium):
    with chromium.new_context(viewport=DESKTOP) as context:
        reader = Reader(context.new_page())
        yield reader
    assert not reader.faults
