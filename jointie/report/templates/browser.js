// The address holds each browser's choices after its ?, and controls and cards are both drawn from
// it. So they always agree, Back undoes a choice, links within the page keep the choices, and a
// copied address opens the same cards.
const PAGE = 8;

const chosen = () => new URLSearchParams(location.search);

const LETTER = "[\\p{L}\\p{M}\\p{N}]";
const UNSPACED = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}]/u;

// Finds the words as whole words, whatever their case and the spaces or punctuation between them.
// In a script that is written without spaces, each character counts as a word.
function patternOf(search) {
  const words = search.match(RegExp(`${UNSPACED.source}|(?:(?!${UNSPACED.source})${LETTER})+|[^\\s\\p{P}]`, "gu"));
  if (!words) return null;
  const spaced = `(?!${UNSPACED.source})${LETTER}`;
  const isSpaced = (word) => RegExp(spaced, "u").test(word);
  const escaped = words.map((word) => word.replace(/[$+^|]/g, "\\$&"));
  const [before, after] = [isSpaced(words[0]) ? `(?<!${spaced})` : "", isSpaced(words.at(-1)) ? `(?!${spaced})` : ""];
  return RegExp(before + escaped.join("[\\s\\p{P}]*") + after, "giu");
}

class Browser {
  constructor(root) {
    this.root = root;
    this.form = root.querySelector("form");
    this.documents = JSON.parse(root.querySelector("script").textContent);
    this.names = Object.keys(this.documents[0].systems);
    const answers = this.documents.flatMap((item) => [item.gold, ...Object.values(item.systems)]);
    this.labels = [...new Set(answers.flatMap((marks) => marks.spans.map((span) => span[2])))];
    for (const select of [this.form.first, this.form.second]) {
      select.append(...this.names.map((name) => new Option(name, name)));
    }
    this.form.show.append(...["all", ...Object.keys(OUTCOMES)].map((kind) => new Option("", kind)));
    this.form.addEventListener("submit", (event) => event.preventDefault());
    this.form.addEventListener("input", ({ target }) => this.choose(target.name, target.value));
    for (const button of root.querySelectorAll(".pager button")) {
      button.addEventListener("click", () => {
        this.choose("page", this.page + (button.name === "on" ? 1 : -1));
        if (button.closest(".below")) this.form.scrollIntoView();
      });
    }
    addEventListener("popstate", () => this.draw());
    this.draw();
    if (!location.hash && [...chosen().keys()].at(-1)?.startsWith(`${root.id}.`)) root.scrollIntoView();
  }

  choices() {
    const asked = (name) => chosen().get(`${this.root.id}.${name}`);
    const system = (side, fallback) =>
      [asked(side), this.root.dataset[side]].find((it) => this.names.includes(it)) ?? fallback;
    return {
      first: system("first", this.names[0]),
      second: system("second", this.names[1]),
      show: Object.keys(OUTCOMES).find((it) => it === asked("show")) ?? "all",
      search: asked("search") ?? "",
      page: parseInt(asked("page")) || 1,
    };
  }

  choose(name, value) {
    const [address, all, key] = [new URL(location), chosen(), `${this.root.id}.${name}`];
    all.delete(`${this.root.id}.page`);
    all.set(key, value);
    address.search = all;
    address.hash = "";
    const stillTyping = name === "search" && history.state === key; // one step back for all of it
    history[stillTyping ? "replaceState" : "pushState"](key, "", address);
    this.draw();
  }

  // The documents on which two systems differ. Those in which a rule changes the errors come first.
  differing(pair) {
    const differs = ({ systems }) => JSON.stringify(systems[pair[0]]) !== JSON.stringify(systems[pair[1]]);
    const byRule = ({ change, causes }) => change && pair.some((name) => causes[name]?.rules.length);
    const all = this.documents.filter(differs);
    const first = new Set(all.filter((item) => differences(item, pair).some(byRule)));
    return [...first, ...all.filter((item) => !first.has(item))];
  }

  draw() {
    const { page, ...choices } = this.choices();
    for (const [name, value] of Object.entries(choices)) {
      if (this.form[name].value !== value) this.form[name].value = value;
    }
    const [pair, pattern] = [[choices.first, choices.second], patternOf(choices.search)];
    const texts = (item) => [item.gold, ...pair.map((name) => item.systems[name])].map((it) => it.text);
    const found = this.differing(pair).filter(
      (item) => !pattern || item.id === choices.search.trim() || texts(item).some((it) => it.search(pattern) >= 0),
    );
    const ofKind = (kind) => found.filter((item) => kind === "all" || kind === outcomeOf(item, pair));
    for (const option of this.form.show.options) {
      const kind = OUTCOMES[option.value]?.(choices.second) ?? "all that differ";
      option.text = `${kind} (${ofKind(option.value).length})`;
    }
    const style = { labels: this.labels, metric: this.root.dataset.metric, pattern };
    this.show(ofKind(choices.show), page, (item) => card(item, pair, style));
  }

  show(entries, page, drawn) {
    const pages = Math.max(1, Math.ceil(entries.length / PAGE));
    this.page = Math.min(Math.max(page, 1), pages);
    const before = (this.page - 1) * PAGE;
    const shown = entries.slice(before, before + PAGE);
    this.root.querySelector(".cards").replaceChildren(...shown.map(drawn));
    for (const pager of this.root.querySelectorAll(".pager")) {
      const [back, count, on] = pager.children;
      count.value = entries.length ? `${before + 1}–${before + shown.length} of ${entries.length}` : "No documents";
      [back.disabled, on.disabled] = [this.page === 1, this.page === pages];
    }
    this.root.querySelector(".below").style.display = pages > 1 ? "" : "none";
  }
}

for (const root of document.querySelectorAll(".browser")) new Browser(root);
