// The item browser. The address holds the view, as in `#items&task=mmlu/stem&item=…`: every control
// writes the address, and only the address is drawn.
const PAGE_SIZE = 25;
const CONTROLS = ["run", "against", "search", "outcome", "task", "flipped", "order"];
const DEFAULTS = { run: data.runs[data.run].label, against: data.runs[data.against]?.label ?? "" };

let pair = null; // the two runs on view, and their entries
let view = null; // what the address says
let isTyping = false;

const runCalled = (label) => data.runs.find((run) => run.label === label);
const option = (label, key) => new Option(label, key);

function readAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  const [section = ""] = given.keys();
  const settings = CONTROLS.map((name) => [name, given.get(name) ?? DEFAULTS[name] ?? ""]);
  const page = Number.parseInt(given.get("page")) || null;
  return { section, page, open: given.has("item") ? given.getAll("item") : null, ...Object.fromEntries(settings) };
}

function addressOf({ section, page, open, ...settings }) {
  const given = new URLSearchParams();
  for (const name of CONTROLS) {
    if ((settings[name] ?? "") !== (DEFAULTS[name] ?? "")) given.set(name, settings[name]);
  }
  if (page > 1 || (page && open)) given.set("page", page);
  for (const item of open?.length === 0 ? [""] : (open ?? [])) given.append("item", item);
  return `#${[section, given.toString()].filter(Boolean).join("&")}`;
}

function remember(changes, { replace = false } = {}) {
  view = { ...view, section: "items", ...changes };
  history[replace ? "replaceState" : "pushState"](null, "", addressOf(view));
  isTyping = false;
}

function findings({ run, against, entries }) {
  const lines = new Set([...run.caveats, ...(against?.caveats ?? [])]);
  if (!against) return [...lines];
  const count = (change) => entries.filter((entry) => entry.change === change).length;
  const changes = ["newly wrong", "newly right", "scored worse", "scored better"].filter(count);
  const counts = changes.map((change) => `${commas(count(change))} ${change}`).join(", ");
  const shared = entries.filter((entry) => entry.was).length;
  const sentences = data.pairs[`${data.runs.indexOf(against)},${data.runs.indexOf(run)}`] ?? [];
  return [
    `Items in both runs: ${commas(shared)}${counts && `; ${counts}`}.`,
    ...(sentences.length ? sentences : ["No change of a score is shown: this pair has no paired test on this page."]),
    ...lines,
  ];
}

function choosePair() {
  const run = runCalled(view.run) ?? data.runs[data.run];
  const against = runCalled(view.against) === run ? undefined : runCalled(view.against);
  if (pair?.run === run && pair.against === against) return;
  pair = { run, against, entries: entriesOf(run, against) };
  const metrics = new Set(pair.entries.some(({ now }) => now.outcome !== "scored") ? ["accuracy"] : []);
  for (const { now } of pair.entries) {
    if (["no_answer", "cut_off"].includes(now.outcome)) metrics.add(now.outcome);
    for (const [name] of now.scores) metrics.add(name);
  }
  if (hasOptionKl(run, against)) metrics.add("kl");
  pair.metrics = metrics;
  byId("order").replaceChildren(
    option("What broke first", ""),
    ...[...metrics].map((name) => option(`Worst ${name} first`, name)));
  byId("findings").replaceChildren(...findings(pair).map((line) => element("li", "", line)));
  byId("flipped").hidden = !against;
}

function patternOf(search) {
  const words = wordsOf(search).sort((a, b) => b.length - a.length);
  const escaped = words.map((word) => word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"));
  return words.length ? new RegExp(`(${escaped.join("|")})`, "i") : null;
}

function row(entry, shown, isOpen) {
  const { address } = entry.item;
  const node = element("details", "item", summary(entry, shown));
  const link = addressOf({ section: "items", run: view.run, against: view.against, open: [address] });
  const fill = () => node.childElementCount === 1 && node.append(detail(entry, shown, link));
  node.dataset.address = address;
  node.open = isOpen;
  if (isOpen) fill();
  node.firstChild.addEventListener("click", (event) => {
    event.preventDefault();
    fill();
    node.open = !node.open;
    const others = [...document.querySelectorAll(".item[open]")].filter((each) => each !== node);
    const open = [...others, ...(node.open ? [node] : [])].map((each) => each.dataset.address);
    remember({ open });
  });
  return node;
}

function draw() {
  choosePair();
  const order = pair.metrics.has(view.order) ? view.order : "";
  const flipped = pair.against ? view.flipped : "";
  const found = ordered(filtered(pair.entries, { ...view, flipped }), order);
  const linked = found.findIndex(({ item }) => item.address === view.open?.at(-1));
  const pages = Math.max(1, Math.ceil(found.length / PAGE_SIZE));
  view.page = Math.max(1, Math.min(pages, view.page ?? Math.floor(linked / PAGE_SIZE) + 1));
  const first = (view.page - 1) * PAGE_SIZE;
  const listed = found.slice(first, first + PAGE_SIZE);
  const shown = { run: pair.run, against: pair.against, order, pattern: patternOf(view.search) };
  const isOpen = ({ item }, place) => view.open?.includes(item.address) ?? place === 0;
  byId("list").replaceChildren(...listed.map((entry, place) => row(entry, shown, isOpen(entry, place))));
  byId("count").textContent = listed.length
    ? `${commas(first + 1)} to ${commas(first + listed.length)} of ${commas(found.length)}`
    : "No item matches";
  byId("previous").disabled = view.page === 1;
  byId("next").disabled = view.page === pages;

  // A breakdown is reached by a link, and is not among the tasks until then.
  if (![...byId("task").options].some((each) => each.value === view.task)) {
    byId("task").add(option(view.task, view.task));
  }
  const settings = { ...view, order, run: pair.run.label, against: pair.against?.label ?? "" };
  for (const name of CONTROLS) {
    if (byId(name).value !== settings[name]) byId(name).value = settings[name];
  }
}

function bringIntoView(target, focused = target) {
  if (!focused.matches("summary")) focused.tabIndex = -1;
  focused.focus({ preventScroll: true });
  target.scrollIntoView();
}

function followAddress() {
  view = readAddress();
  isTyping = false;
  draw();
  const item = [...byId("list").children].find((each) => each.dataset.address === view.open?.at(-1));
  const section = byId(view.section);
  if (item && view.section === "items") bringIntoView(item, item.firstChild);
  else if (section?.matches("section")) bringIntoView(section);
}

function turnPage(pages) {
  remember({ page: view.page + pages, open: null });
  draw();
  bringIntoView(byId("list"), byId("list").querySelector("summary"));
}

for (const name of CONTROLS) {
  byId(name).addEventListener("input", () => {
    // The keys of one search make one step back.
    remember({ [name]: byId(name).value, page: null, open: null }, { replace: isTyping && name === "search" });
    isTyping = name === "search";
    draw();
  });
}
byId("previous").addEventListener("click", () => turnPage(-1));
byId("next").addEventListener("click", () => turnPage(1));
document.addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='#']");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  if (link.closest("nav")) remember({ section: link.hash.slice(1) });
  else history.pushState(null, "", link.hash);
  followAddress();
});
window.addEventListener("popstate", followAddress);
history.scrollRestoration = "manual";
followAddress();
