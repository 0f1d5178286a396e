// Documents reach the page only as text nodes, never as markup.
const PAGE = 8;
const COLOURS = ["#cfe8fb", "#ffe1bd", "#cdefdc", "#f6d9ea", "#fff3b0", "#e2dcf8"];

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// Offsets count code points, which JavaScript's strings do not.
const wording = (marks, start, end) => [...marks.text].slice(start, end).join("");

function identify(marks, index, sameText) {
  const [start, end, label] = marks.spans[index];
  return JSON.stringify([label, sameText ? [start, end] : wording(marks, start, end)]);
}

function answer(name, marks, gold, rules, labels) {
  const same = marks.text === gold.text;
  const link = (side, [kind, a, b]) => kind + identify(side, a, same) + identify(side, b, same);
  const right = new Set([
    ...gold.spans.map((_, index) => identify(gold, index, same)),
    ...gold.links.map((each) => link(gold, each)),
  ]);
  const cuts = [...new Set([0, Infinity, ...marks.spans.flatMap(([start, end]) => [start, end])])];
  cuts.sort((a, b) => a - b);
  const pieces = cuts.slice(1).flatMap((end, at) => {
    const text = wording(marks, cuts[at], end);
    const over = [...marks.spans.keys()].filter(
      (index) => marks.spans[index][0] < end && marks.spans[index][1] >= end,
    );
    if (!over.length) return [text];
    const wrong = over.some((index) => !right.has(identify(marks, index, same)));
    const mark = element("mark", { className: wrong ? "wrong" : "" }, text);
    mark.style.background = COLOURS[labels.indexOf(marks.spans[over.at(-1)][2]) % COLOURS.length];
    const ending = over.map((index) => marks.spans[index]).filter((span) => span[1] === end);
    return [mark, ...ending.map((span) => element("sub", {}, span[2]))];
  });
  const links = marks.links.map((each) => {
    const [from, to] = each.slice(1).map((index) => wording(marks, ...marks.spans[index]));
    const className = right.has(link(marks, each)) ? "" : "wrong";
    return element("li", { className }, `${each[0]}: ${from} → ${to}`);
  });
  return element(
    "div", { className: "answer" },
    element("b", {}, name),
    element("div", { dir: "auto" }, ...pieces),
    element("ul", {}, ...links),
    element("ul", { className: "rules" }, ...rules.map((rule) => element("li", {}, rule))),
  );
}

function card(item, first, second, labels) {
  const broken = (name, owner) =>
    (item.against[name][owner] ?? []).map((rule) => `breaks, in ${owner}: ${rule}`);
  const rules = [broken(first, second), broken(second, first)];
  const reason = "Neither answer breaks a rule of the other system: they weigh the scores differently.";
  return element(
    "article", {},
    element("h4", {}, item.id),
    answer("gold", item.gold, item.gold, [], labels),
    answer(first, item.systems[first], item.gold, rules[0], labels),
    answer(second, item.systems[second], item.gold, rules[1], labels),
    rules.flat().length ? "" : element("small", {}, reason),
  );
}

for (const browser of document.querySelectorAll(".browser")) {
  const find = (selector) => browser.querySelector(selector);
  const items = JSON.parse(find("script").textContent);
  const names = Object.keys(items[0].systems);
  const everyAnswer = items.flatMap((item) => [item.gold, ...Object.values(item.systems)]);
  const labels = [...new Set(everyAnswer.flatMap((marks) => marks.spans.map((span) => span[2])))];
  const [first, second] = browser.querySelectorAll("select");
  for (const select of [first, second]) select.append(...names.map((name) => new Option(name, name)));
  second.selectedIndex = Math.max(1, names.indexOf("ilp"));
  let start = 0;

  const show = (from) => {
    const [a, b, sought] = [first.value, second.value, find("input").value.toLowerCase()];
    const searched = (item) => [item.id, item.gold.text, item.against[a][b], item.against[b][a]];
    const found = items.filter(
      (item) =>
        JSON.stringify(item.systems[a]) !== JSON.stringify(item.systems[b]) &&
        searched(item).join(" ").toLowerCase().includes(sought),
    );
    start = from;
    const shown = found.slice(start, start + PAGE);
    find(".documents").replaceChildren(...shown.map((item) => card(item, a, b, labels)));
    find("output").value = found.length
      ? `${start + 1} to ${start + shown.length} of ${found.length}`
      : "No documents";
    find("[name=back]").disabled = start === 0;
    find("[name=on]").disabled = start + PAGE >= found.length;
  };
  find(".controls").addEventListener("input", () => show(0));
  find("[name=back]").addEventListener("click", () => show(start - PAGE));
  find("[name=on]").addEventListener("click", () => show(start + PAGE));
  show(0);
}
