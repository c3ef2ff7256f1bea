"use strict";
// The items of the runs on this page: reading them, and choosing and ordering those of a view.
// report/page_items.py writes the data.
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const value = (number) => data.values[number ?? 0];
const MISSED = ["wrong", "no_answer", "cut_off"];

const items = data.items.map(([task, id, question, target, prompt, options, facets], place) => ({
  place, id, prompt,
  task: data.tasks[task],
  address: `${data.tasks[task].name}/${id}`,
  question: value(question),
  target: value(target),
  options: value(options),
  facets: value(facets) || [],
}));

// What a run made of each item, or null where it has none. A run is read when it is first shown.
function resultsOf(run) {
  run.results ??= JSON.parse(byId(`run-${data.runs.indexOf(run)}`).textContent).map((result) => {
    if (!result) return null;
    const [outcome, answer, fields, odds, scores, prompt] = result;
    return {
      odds, prompt,
      outcome: data.outcomes[outcome],
      answer: value(answer),
      fields: value(fields) || [],
      scores: value(scores) || [],
    };
  });
  return run.results;
}

function scoreOf(result, metric) {
  if (!result || result.outcome === "error") return undefined;
  const recorded = result.scores.find(([name]) => name === metric);
  if (recorded) return recorded[1];
  if (metric === "accuracy" && result.outcome !== "scored") return Number(result.outcome === "right");
  return MISSED.includes(metric) ? Number(result.outcome === metric) : undefined;
}

const hasOptionKl = (run, against) =>
  data.kl.length > 0 && run === data.runs[data.run] && against === data.runs[data.against];

// One score of an item in both runs. `harm` is how much worse it got, and `badness` how bad it is.
function reading(entry, metric) {
  const recorded = scoreOf(entry.now, metric);
  if (recorded === undefined && metric === "kl" && entry.kl !== null) {
    return { metric, after: entry.kl, harm: entry.kl, badness: entry.kl };
  }
  const { better, alone } = data.metrics[metric] ?? {};
  const sign = better === "lower" ? -1 : 1;
  const before = alone ? undefined : scoreOf(entry.was, metric);
  const badness = recorded === undefined ? -Infinity : -sign * recorded;
  const paired = before !== undefined && recorded !== undefined;
  return { metric, before, after: recorded, badness, harm: paired ? sign * (before - recorded) : 0 };
}

function changeOf({ now, was, watched }) {
  if (was?.outcome === "right" && MISSED.includes(now.outcome)) return "newly wrong";
  if (now.outcome === "right" && MISSED.includes(was?.outcome)) return "newly right";
  if (!watched.harm) return "";
  return watched.harm > 0 ? "scored worse" : "scored better";
}

// Each item of `run`, with what became of it since `against`.
function entriesOf(run, against) {
  const [results, earlier] = [resultsOf(run), against && resultsOf(against)];
  const withKl = hasOptionKl(run, against);
  return items.filter((item) => results[item.place]).map((item) => {
    const entry = { item, now: results[item.place], was: earlier?.[item.place] };
    entry.kl = withKl ? data.kl[item.place] : null;
    entry.watched = reading(entry, item.task.watched);
    entry.change = changeOf(entry);
    return entry;
  });
}

// Errors come first, then what broke under a gate that did not pass, what else broke, what improved,
// and last of all what such a gate found wrong without a change.
function urgency({ item, now, change, watched }) {
  const { urgent, span } = item.task;
  const fell = change === "scored worse" ? watched.harm / span : Number(change === "newly wrong");
  const lags = urgent && watched.metric !== "accuracy" ? watched.badness : -Infinity;
  return [now.outcome === "error", urgent && fell > 0, fell, lags, change !== "", urgent && MISSED.includes(now.outcome)];
}

function ordered(entries, metric) {
  const keyed = entries.map((entry) => {
    if (!metric) return [urgency(entry), entry];
    const { harm, badness } = reading(entry, metric);
    return [[entry.now.outcome === "error", harm, badness], entry];
  });
  keyed.sort(([first], [second]) => {
    const place = first.findIndex((key, at) => Number(key) !== Number(second[at]));
    return place < 0 ? 0 : second[place] - first[place];
  });
  return keyed.map(([, entry]) => entry);
}

function fieldTexts([kind, , content]) {
  if (kind === "text") return value(content);
  if (kind === "marked") return content.map(([text]) => value(text)).join("");
  return content.slice(1).flat().map(value).join("\n");
}

// The instructions and examples that open and close many prompts are no item's own text.
function ownText(entry) {
  const { item, now, was } = entry;
  const prompt = now.prompt || item.prompt || [];
  const asked = [item.id, item.question, item.target, item.options, value(prompt[1]), value(prompt[3])];
  const said = [now, was].filter(Boolean).flatMap((each) => [each.answer, ...each.fields.map(fieldTexts)]);
  return [...asked, ...said].join("\n").toLowerCase();
}

function inScope(name) {
  const scope = data.scopes[name] ?? {};
  const places = (scope.facet ? data.scopes[scope.within] : scope).tasks ?? [];
  const tasks = new Set(places.map((place) => data.tasks[place]));
  return ({ item }) => tasks.has(item.task) && (!scope.facet || item.facets.includes(scope.facet));
}

const wordsOf = (search) => search.toLowerCase().split(/\s+/).filter(Boolean);

function filtered(entries, { search, outcome, task, flipped }) {
  const words = wordsOf(search);
  const hasWords = (entry) => {
    entry.text ??= ownText(entry);
    return words.every((word) => entry.text.includes(word));
  };
  const tests = [
    outcome && (({ now }) => now.outcome === outcome),
    task && inScope(task),
    flipped && (({ change }) => (flipped === "flipped" ? change.startsWith("newly") : change === flipped)),
    words.length && hasWords,
  ].filter(Boolean);
  return entries.filter((entry) => tests.every((test) => test(entry)));
}

