// A card shows one document under two systems. Documents reach the page only as text nodes.
// An answer's marks are its text, spans as [start, end, label, note] and links as [label, from, to].
const HUES = [205, 35, 140, 320, 265, 60, 175, 0];
const [REASONS_SHOWN, RULES_SHOWN] = [4, 2]; // the rest are folded
const OUTCOMES = {
  fixed: (system) => `fixed by ${system}`,
  worse: (system) => `made worse by ${system}`,
  same: () => "as many errors",
};

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

// Offsets count code points, which JavaScript's strings do not.
const wording = (marks, start, end) => [...marks.text].slice(start, end).join("");
const naming = ([, , label, note]) => (note ? `${label}, ${note}` : label);

// Each span and link with a key that is the same in any answer that has it. Where answers spell
// out their atoms in place of a text, only the words can tell that.
function items(marks, byOffsets) {
  const place = ([start, end, label]) => [label, byOffsets ? [start, end] : wording(marks, start, end)];
  const quoted = (span) => `“${wording(marks, ...span)}”`;
  const spans = marks.spans.map((span) => ({
    key: JSON.stringify([place(span), span[3]]),
    text: byOffsets ? `${naming(span)}: ${quoted(span)}` : wording(marks, ...span),
    span,
  }));
  const links = marks.links.map(([label, ...ends]) => ({
    key: JSON.stringify([label, ends.map((end) => place(marks.spans[end]))]),
    text: `${label}: ${ends.map((end) => quoted(marks.spans[end])).join(" → ")}`,
  }));
  return [...spans, ...links];
}

const without = (some, others) => some.filter((it) => !others.some(({ key }) => key === it.key));

// A line break, as between clauses, shows as a divider.
const lines = (text) =>
  text.split("\n").flatMap((line, at) => (at ? [element("span", "break", " "), line] : [line]));

const overlap = (a, b) => a !== b && a[0] < b[1] && b[0] < a[1];

// Each span's line under the text: the highest that no span which it overlaps has taken.
function lanes(spans) {
  const taken = new Map();
  for (const span of spans.toSorted((a, b) => a[1] - a[0] - (b[1] - b[0]))) {
    const busy = [...taken].filter(([other]) => overlap(span, other)).map(([, lane]) => lane);
    taken.set(span, [...Array(busy.length + 1).keys()].find((lane) => !busy.includes(lane)));
  }
  return taken;
}

// Where the search matches, in code points.
function hits(text, pattern) {
  const place = (index) => [...text.slice(0, index)].length;
  const found = pattern ? [...text.matchAll(pattern)] : [];
  return found.map((it) => [place(it.index), place(it.index + it[0].length)]);
}

// The text, cut wherever a span or a hit starts or ends. Spans that overlap are also bracketed,
// and underlined one below the other.
function highlighted(marks, wrong, missed, { labels, pattern }) {
  const found = hits(marks.text, pattern);
  const edges = [...marks.spans, ...missed, ...found].flatMap((span) => span.slice(0, 2));
  const cuts = [...new Set([0, Infinity, ...edges])].sort((a, b) => a - b);
  const lane = lanes(marks.spans.filter((span) => marks.spans.some((it) => overlap(span, it))));
  const hue = (span) => HUES[labels.indexOf(span[2]) % HUES.length];
  const tinted = (node, span) => (node.style.setProperty("--hue", hue(span)), node);
  const bracket = (side, span) => (lane.has(span) ? [tinted(element("span", side), span)] : []);
  const underline = (span) =>
    `linear-gradient(hsl(${hue(span)} 70% 48%) 0 0) 0 calc(1.35em + ${3 * lane.get(span)}px) / 100% 2px no-repeat`;

  const pieces = cuts.slice(1).flatMap((end, at) => {
    const start = cuts[at];
    const covers = (span) => span[0] < end && span[1] >= end;
    const words = lines(wording(marks, start, end));
    const text = found.some(covers) ? [element("span", "hit", ...words)] : words;
    const over = marks.spans.filter(covers).sort((a, b) => a[0] - b[0] || b[1] - a[1]);
    if (!over.length) return missed.some(covers) ? [element("mark", "missed", ...text)] : text;
    const mark = element("mark", over.some((it) => wrong.includes(it)) ? "wrong" : "", ...text);
    if (over.some((span) => lane.has(span))) {
      mark.classList.add("overlapping");
      mark.style.setProperty("--lines", over.map(underline).join(", "));
      mark.style.setProperty("--depth", Math.max(...over.map((span) => lane.get(span))));
    }
    const ending = over.filter((span) => span[1] === end).reverse();
    return [
      ...over.filter((span) => span[0] === start).flatMap((span) => bracket("opens", span)),
      tinted(mark, over.at(-1)),
      ...ending.flatMap((span) => [...bracket("closes", span), element("span", "label", naming(span))]),
    ];
  });
  return Object.assign(element("div", "text", ...pieces), { dir: "auto" });
}

function answer(name, marks, gold, byOffsets, style) {
  const [own, right] = [items(marks, byOffsets), items(gold, byOffsets)];
  const [wrong, missed] = [without(own, right), without(right, own)];
  const spans = (some) => some.flatMap((it) => (it.span ? [it.span] : []));
  const verdict = (it) => (marks === gold ? "" : wrong.includes(it) ? "wrong" : "right");
  const line = (status, it) =>
    element("li", status, element("span", "status", status), " ", element("span", "", it.text));
  return element(
    "div", "answer",
    element("b", "", name),
    highlighted(marks, spans(wrong), byOffsets ? spans(missed) : [], style),
    element(
      "ul", "",
      ...own.filter((it) => !it.span).map((it) => line(verdict(it), it)),
      ...missed.map((it) => line("missed", it)),
    ),
  );
}

function citedRule({ formula, label, comment, weight, hard, values }) {
  const where = Object.entries(values).map(([name, words]) => `${name} = ${words}`).join(", ");
  const strength = hard ? "hard" : weight === null ? "soft" : `weight ${weight}`;
  return element(
    "li", "rule",
    ...(label ? [element("b", "", label), " "] : []),
    ...(comment ? [element("span", "comment", comment), " "] : []),
    element("code", "", formula), " ",
    element("small", "", where ? `${strength}; here ${where}` : strength),
  );
}

// What one system's cause says about an atom.
function explanation(system, { kind, rules }, chosen) {
  const otherwise = chosen ? "leave it out" : "choose it";
  const these = rules.length > 1 ? "any one of these rules" : "this rule";
  const sentence = {
    rule: `Without ${these}, ${system} would ${otherwise}:`,
    rules: `Without these rules together, ${system} would ${otherwise}:`,
    candidate: `It is not among the candidates of ${system}.`,
    tie: `For ${system} it is a tie: it could ${otherwise} and score the same.`,
    solver: `The solver of ${system} decided: another search under the same rules would ${otherwise}.`,
  }[kind];
  const cited = rules.map(citedRule);
  const more = kind === "rule" ? cited.splice(RULES_SHOWN) : [];
  return [
    element("p", "", sentence),
    ...(cited.length ? [element("ul", "", ...cited)] : []),
    ...(more.length ? [folded(`${more.length} more`, element("ul", "", ...more))] : []),
  ];
}

const folded = (summary, ...content) => element("details", "", element("summary", "", summary), ...content);

// The atoms that just one of two systems chooses, those that change the errors most coming first.
function differences(item, pair) {
  const all = (item.disputes ?? []).flatMap((dispute) => {
    const owners = pair.filter((name) => dispute.chosen_by.includes(name));
    if (owners.length !== 1) return [];
    const [owner, other] = [owners[0], pair.find((name) => name !== owners[0])];
    return [{ ...dispute, owner, other, shown: dispute.shown_by.includes(owner), change: dispute.errors[owner] }];
  });
  const shown = all.some((it) => it.shown) ? all.filter((it) => it.shown) : all;
  return shown.sort((a, b) => Math.abs(b.change ?? 0) - Math.abs(a.change ?? 0));
}

function difference({ atom, owner, other, change, causes }) {
  const size = Math.abs(change);
  const effect = change ? `, which ${change > 0 ? "costs" : "saves"} it ${size} error${size === 1 ? "" : "s"}` : "";
  const reasons = [other, owner].flatMap((name) => (causes[name] ? explanation(name, causes[name], name === owner) : []));
  const weights = `The weights or thresholds decided. Without any rule, ${owner} would still choose it and ${other} would not.`;
  return element(
    "div", "reason",
    element("p", "claim", `Only ${owner} chooses `, element("span", "atom", atom), `${effect}.`),
    ...(reasons.length ? reasons : [element("p", "", weights)]),
  );
}

function reasons(item, pair, metric) {
  if (!item.disputes) return earlierReasons(item, pair);
  const all = differences(item, pair);
  const counted = all.filter((it) => it.change);
  const first = (counted.length ? counted : all).slice(0, REASONS_SHOWN);
  const [more, ignored] = [counted, all.filter((it) => !it.change)].map((some) => some.filter((it) => !first.includes(it)));
  const rest = (some, remark) => (some.length ? [folded(`${some.length} more${remark}`, ...some.map(difference))] : []);
  if (!counted.length && outcomeOf(item, pair) !== "same") {
    return [element("p", "note", "These atoms change the errors only together."), ...first.map(difference), ...rest(ignored, "")];
  }
  return [...first.map(difference), ...rest(more, ""), ...rest(ignored, `, none of which alone changes ${metric}`)];
}

// A run of an earlier release recorded only the rules that an answer breaks.
function earlierReasons(item, pair) {
  const broken = [pair, pair.toReversed()].flatMap(([name, owner]) => {
    const rules = item.breaks[name]?.[owner] ?? [];
    const heading = element("p", "", `The answer of ${name} goes against rules of ${owner}:`);
    return rules.length ? [heading, element("ul", "", ...rules.map(citedRule))] : [];
  });
  return [...broken, element("p", "note", "Run the manifest again to see why these answers differ.")];
}

function outcomeOf(item, [first, second]) {
  const change = item.errors[second] - item.errors[first];
  return change < 0 ? "fixed" : change > 0 ? "worse" : "same";
}

// The style has the page's labels, in the order of their colours, its metric, and the search.
function card(item, pair, style) {
  const byOffsets = Object.values(item.systems).every((marks) => marks.text === item.gold.text);
  const outcome = outcomeOf(item, pair);
  const errors = pair.map((name) => item.errors[name]).join(" → ");
  const verdict = element("span", `outcome ${outcome}`, OUTCOMES[outcome](pair[1]));
  return element(
    "article", byOffsets ? "" : "atoms",
    element("h4", "", element("span", "id", item.id), element("span", "", `errors ${errors}`), verdict),
    answer("gold", item.gold, item.gold, byOffsets, style),
    ...pair.map((name) => answer(name, item.systems[name], item.gold, byOffsets, style)),
    element("div", "why", ...reasons(item, pair, style.metric)),
  );
}
