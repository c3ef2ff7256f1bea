"use strict";
// The item browser. Text from a run enters the page only as text nodes, never as markup.
const PAGE_SIZE = 25;
const PREVIEW_LENGTH = 200;
const LEAST_FOLDED_LENGTH = 200;

const byId = (id) => document.getElementById(id);
const { texts, tasks, scopes, items } = JSON.parse(byId("data").textContent);
const controls = Object.fromEntries(["search", "outcome", "task", "flipped"].map((id) => [id, byId(id)]));
const text = (number) => texts[number ?? 0];
const preview = (number) => text(number).slice(0, PREVIEW_LENGTH);
const commas = (number) => number.toLocaleString("en");

// How many prompts open with each text. One that many share, such as examples, is not searched.
const openings = new Uint32Array(texts.length);
for (const item of items) if (item.prompt) openings[item.prompt[0]] += 1;

let lowered = null;
let found = items;
let first = 0;

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children.filter(Boolean));
  return node;
}

const tag = (outcome, label = outcome.replace("_", " ")) => element("span", `tag ${outcome}`, label);

function searchFor(query) {
  lowered ??= texts.map((each) => each.toLowerCase());
  const hits = lowered.map((each) => each.includes(query));
  const inPrompt = ([opening, , rest]) => hits[rest] || (openings[opening] === 1 && hits[opening]);
  const inSide = (side) => side && (hits[side.answer] || side.fields?.some(([, number]) => hits[number]));
  return (item) =>
    hits[item.question] || hits[item.target] || (item.prompt && inPrompt(item.prompt)) ||
    inSide(item.now) || inSide(item.was) || item.id.toLowerCase().includes(query);
}

function filter() {
  const query = controls.search.value.trim().toLowerCase();
  const [outcome, scope, flip] = [controls.outcome.value, controls.task.value, controls.flipped.value];
  const inScope = new Set(scopes[scope]);
  const tests = [
    outcome && ((item) => item.now.outcome === outcome),
    scope && ((item) => inScope.has(item.task)),
    flip && ((item) => (flip === "flipped" ? item.flip : item.flip === flip)),
    query && searchFor(query),
  ].filter(Boolean);
  found = items.filter((item) => tests.every((test) => test(item)));
  showFrom(0);
}

function showFrom(start) {
  first = start;
  const shown = found.slice(first, first + PAGE_SIZE);
  byId("list").replaceChildren(...shown.map((item, place) => row(item, place === 0)));
  byId("count").textContent = shown.length
    ? `${commas(first + 1)} to ${commas(first + shown.length)} of ${commas(found.length)}`
    : "No item matches";
  byId("previous").disabled = first === 0;
  byId("next").disabled = first + PAGE_SIZE >= found.length;
}

function row(item, open) {
  const { outcome, answer, scores } = item.now;
  const change = item.flip && item.was.answer ? `${preview(item.was.answer)} → ` : "";
  const summary = element("summary", "",
    item.flip ? tag(outcome === "right" ? "right" : "wrong", item.flip) : tag(outcome),
    element("code", "", item.id),
    element("span", "question", preview(item.question)),
    element("span", "answer quiet", (outcome === "scored" && scores) || change + preview(answer)));
  if (item.flip) summary.firstChild.classList.add("solid");
  const node = element("details", "item", summary);
  const fill = () => node.childElementCount === 1 && node.append(detail(item));
  node.addEventListener("toggle", fill);
  if (open) {
    fill();
    node.open = true;
  }
  return node;
}

function field(label, ...content) {
  return element("div", "field", element("h4", "", label), element("pre", "", ...content));
}

function promptField(item) {
  if (!item.prompt) return item.question && field("question", text(item.question));
  const [opening, question, rest] = item.prompt.map(text);
  const shared = openings[item.prompt[0]] > 1 && opening.length > LEAST_FOLDED_LENGTH;
  const lead = shared ? element("button", "unfold", "Show the shared instructions and examples") : opening;
  if (shared) lead.addEventListener("click", () => lead.replaceWith(element("span", "quiet", opening)));
  return field(`prompt · ${tasks[item.task]}`, lead, element("b", "", question), rest);
}

function odds(shares) {
  return element("div", "odds", ...shares.map((share, place) => {
    const letter = place < 26 ? String.fromCharCode(65 + place) : place + 1;
    const bar = element("span", "", `${letter} ${share}%`);
    bar.style.setProperty("--share", `${share}%`);
    return bar;
  }));
}

function side(title, { outcome, answer, scores, odds: shares, fields = [] }) {
  return element("div", "side",
    element("h3", "", title, tag(outcome), scores && element("span", "quiet", scores)),
    ...fields.map(([label, number]) => field(label, text(number) || element("span", "quiet", "(empty)"))),
    answer && !fields.some(([, number]) => number === answer) && field("answer", text(answer)),
    shares && odds(shares),
    !fields.length && !answer && element("p", "quiet", "No output was saved."));
}

function detail(item) {
  return element("div", "detail",
    promptField(item),
    item.target && field("target", text(item.target)),
    element("div", "sides", side("This run", item.now), item.was && side("Baseline", item.was)));
}

function turnPage(pages) {
  showFrom(first + pages * PAGE_SIZE);
  byId("items").scrollIntoView();
}

for (const control of Object.values(controls)) control.addEventListener("input", filter);
byId("previous").addEventListener("click", () => turnPage(-1));
byId("next").addEventListener("click", () => turnPage(1));
for (const link of document.querySelectorAll("[data-scope], [data-flip]")) {
  link.addEventListener("click", () => {
    controls.search.value = controls.outcome.value = "";
    controls.task.value = link.dataset.scope ?? "";
    controls.flipped.value = link.dataset.flip ?? "";
    filter();
  });
}
filter();
