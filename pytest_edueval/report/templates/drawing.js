// Drawing an item. Text from a run enters the page only as text nodes, never as markup.
// `shown` has the two runs, the metric that orders the list, and a pattern of the searched words.
const PREVIEW_LENGTH = 200;
const ANSWER_LENGTH = 40;
const LEAST_FOLDED_LENGTH = 200;
const EXPORTED =
  "This run was read from an exported file, which keeps outcomes and scores but no text. To see " +
  "its outputs, make the page from its saved folder: edueval report RUN --baseline FOLDER.";

function element(name, className, ...children) {
  const node = document.createElement(name);
  node.className = className;
  node.append(...children.flat().filter(Boolean));
  return node;
}

const commas = (number) => number.toLocaleString("en");
const figure = (number) => String(Number(number.toPrecision(4)));
const clipped = (text, length) => (text.length > length ? `${text.slice(0, length)}…` : text);
const tag = (tone, label = tone.replace("_", " ")) => element("span", `tag ${tone}`, label);
const field = (label, ...content) => element("div", "field", element("h4", "", label), ...content);
const textField = (label, ...content) => field(label, element("pre", "", ...content));

function highlighted(text, shown) {
  if (!shown.pattern) return [text];
  return text.split(shown.pattern).map((piece, place) => (place % 2 ? element("mark", "", piece) : piece));
}

function changeTag({ change, now }) {
  if (!change) return tag(now.outcome);
  const tone = ["newly wrong", "scored worse"].includes(change) ? "wrong" : "right";
  return tag(change.startsWith("newly") ? `${tone} solid` : tone, change);
}

// The score by which the list is ordered, or else the answer, each after the other run's.
function gist(entry, shown) {
  const { now, was, change, watched } = entry;
  const { metric, before, after } = shown.order ? reading(entry, shown.order) : watched;
  const isScore = metric !== "accuracy" && !MISSED.includes(metric);
  if (isScore && after !== undefined) {
    return `${metric}: ${before === undefined ? "" : `${figure(before)} → `}${figure(after)}`;
  }
  const earlier = change && was.answer ? `${clipped(was.answer, ANSWER_LENGTH)} → ` : "";
  return earlier + clipped(now.answer, ANSWER_LENGTH);
}

function summary(entry, shown) {
  return element("summary", "",
    changeTag(entry),
    element("code", "", highlighted(entry.item.id, shown)),
    element("span", "question", highlighted(entry.item.question.slice(0, PREVIEW_LENGTH), shown)),
    element("span", "answer quiet", gist(entry, shown)));
}

function folded(text) {
  const unfolded = element("span", "quiet", text);
  if (text.length <= LEAST_FOLDED_LENGTH) return unfolded;
  const button = element("button", "unfold", "Show the shared instructions and examples");
  button.addEventListener("click", () => {
    button.replaceWith(unfolded);
    unfolded.tabIndex = -1;
    unfolded.focus({ preventScroll: true });
  });
  return button;
}

function promptField(label, pieces, shown) {
  const [opening, before, question, after, closing] = pieces.map(value);
  return textField(label,
    folded(opening),
    highlighted(before, shown),
    element("b", "", highlighted(question, shown)),
    highlighted(after, shown),
    folded(closing));
}

function tableField(label, [header, ...rows], shown) {
  const row = (name, cells) =>
    element("tr", "", cells.map((cell) => element(name, "words", highlighted(value(cell), shown))));
  const table = element("table", "", row("th", header), rows.map((cells) => row("td", cells)));
  return field(label, element("div", "table", table));
}

function markedField(label, pieces, shown) {
  const largest = pieces.reduce((most, [, kl]) => Math.max(most, kl), 0);
  return textField(`${label}, with the most changed tokens marked`, pieces.flatMap(([text, kl]) => {
    if (!kl) return highlighted(value(text), shown);
    const token = element("span", "moved", value(text));
    token.title = `KL ${figure(kl)}`;
    token.style.setProperty("--share", `${10 + (50 * kl) / largest}%`);
    return token;
  }));
}

function savedField([kind, label, content], shown) {
  if (kind === "table") return tableField(value(label), content, shown);
  if (kind === "marked") return markedField(value(label), content, shown);
  return textField(value(label), content ? highlighted(value(content), shown) : element("span", "quiet", "(empty)"));
}

function oddsBars(shares) {
  return element("div", "odds", shares.map((share, place) => {
    const letter = place < 26 ? String.fromCharCode(65 + place) : place + 1;
    const bar = element("span", "", `${letter} ${share}%`);
    bar.style.setProperty("--share", `${share}%`);
    return bar;
  }));
}

function side(run, { outcome, answer, fields, odds, scores }, ownPrompt, shown) {
  const repeats = fields.some((each) => fieldTexts(each) === answer);
  const figures = scores.map(([name, score]) => `${name}: ${figure(score)}`).join(", ");
  return element("div", "side",
    element("h3", "", run.label, tag(outcome), element("span", "quiet", figures)),
    ownPrompt && promptField("its own prompt", ownPrompt, shown),
    fields.map((each) => savedField(each, shown)),
    answer && !repeats && textField("answer", highlighted(answer, shown)),
    odds && oddsBars(odds),
    run.exported && element("p", "quiet", EXPORTED),
    !run.exported && !fields.length && !answer && !odds && element("p", "quiet", "No output was saved."));
}

function detail({ item, now, was, kl }, shown, address) {
  const prompt = now.prompt || item.prompt;
  const earlier = was && !shown.against.exported && (was.prompt || item.prompt);
  const link = element("a", "", "Link to this item");
  link.href = address;
  // A text is its own question, and is shown once.
  const repeats = now.fields.some((each) => fieldTexts(each).trim() === item.question);
  return element("div", "detail",
    element("p", "origin quiet", `${item.task.name} · `, kl !== null && `KL over the options ${figure(kl)} · `, link),
    prompt && promptField("prompt", prompt, shown),
    item.question && !prompt?.[2] && !repeats && textField("question", highlighted(item.question, shown)),
    item.options && textField("options", highlighted(item.options, shown)),
    item.target && textField("target", highlighted(item.target, shown)),
    element("div", "sides",
      side(shown.run, now, null, shown),
      was && side(shown.against, was, String(earlier) !== String(prompt) && earlier, shown)));
}

