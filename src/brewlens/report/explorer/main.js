// The filters and the list of samples.

const DATA = await unpack(byId("data").textContent);
const ITEMS = new Map(DATA.samples.map((sample, index) => [sample, listItem(sample, index)]));
let shown = [];
let selected = null;

function listItem(sample, index) {
  const about = [outcomeName(sample.outcome), sample.model, DATA.tasks[sample.task].title].join(" · ");
  return element(
    "li",
    { id: `sample-${index}`, role: "option", title: sample.id, onclick: () => select(sample) },
    element("div", {}, outcomeDot(sample.outcome), sample.id),
    element("div", { className: "quiet" }, about),
  );
}

// `options` are [value, text]. A menu with one option needs no "All".
function fill(menu, options) {
  const all = options.length > 1 ? [["", "All"]] : [];
  menu.replaceChildren(...[...all, ...options].map(([value, text]) => element("option", { value }, text)));
  return menu;
}

function resetFilters() {
  const distinct = (key) => [...new Set(DATA.samples.map((sample) => sample[key]))];
  byId("filters").reset();
  fill(byId("model"), distinct("model").map((name) => [name, name]));
  fill(byId("task"), distinct("task").map((name) => [name, DATA.tasks[name].title]));
  fill(byId("outcome"), Object.keys(DATA.outcome_colours).map((name) => [name, outcomeName(name)]));
  offerDifficulty();
  applyFilters();
}

function offerDifficulty() {
  const task = byId("task").value;
  const menus = task
    ? DATA.tasks[task].dimensions.map(([name, levels]) =>
        element("label", {}, name, fill(element("select", {}), levels.map((level, index) => [index, level]))))
    : [element("p", { className: "quiet" }, "Pick a task to filter by difficulty.")];
  byId("difficulty").replaceChildren(...menus);
}

function applyFilters() {
  const passes = (row, ...keys) => keys.every((key) => ["", row[key]].includes(byId(key).value));
  const levels = [...byId("difficulty").querySelectorAll("select")].map(({ value }, index) =>
    value === "" ? null : DATA.tasks[byId("task").value].dimensions[index][1][value]);
  const search = byId("search").value.toLowerCase();
  const candidates = DATA.samples.filter((sample) =>
    passes(sample, "model", "task")
    && levels.every((level, index) => level === null || level === sample.levels[index])
    && (!byId("intervened").checked || Object.keys(sample.trials).length > 0)
    && [sample.id, sample.prompt].some((text) => text.toLowerCase().includes(search)));
  for (const option of [...byId("outcome").options].slice(1)) {
    const count = candidates.filter((sample) => sample.outcome === option.value).length;
    option.textContent = `${outcomeName(option.value)} (${count})`;
  }
  shown = candidates.filter((sample) => passes(sample, "outcome"));
  byId("count").textContent = `${number(shown.length)} of ${number(DATA.samples.length)} match.`;
  const list = document.createDocumentFragment();
  for (const sample of shown) list.append(ITEMS.get(sample));
  byId("samples").replaceChildren(list);
  select(shown.includes(selected) ? selected : shown[0]);
}

function select(sample) {
  const changed = sample !== selected;
  ITEMS.get(selected)?.removeAttribute("aria-selected");
  selected = sample;
  byId("sample").hidden = !sample;
  byId("nothing").hidden = Boolean(sample);
  if (!sample) return;
  const item = ITEMS.get(sample);
  item.setAttribute("aria-selected", "true");
  item.scrollIntoView({ block: "nearest" });
  byId("samples").setAttribute("aria-activedescendant", item.id);
  if (changed) showSample(sample);
}

function step(event) {
  const move = { ArrowUp: -1, ArrowDown: 1 }[event.key];
  if (!move) return;
  event.preventDefault();
  select(shown[shown.indexOf(selected) + move] ?? selected);
}

function number(count) {
  return count.toLocaleString("en");
}

function coverage() {
  const embedded = DATA.samples.length;
  return embedded === DATA.total
    ? `All ${number(embedded)} samples of this run.`
    : `A stratified subset: ${number(embedded)} of this run's ${number(DATA.total)} samples, spread evenly over `
      + "models, tasks and outcomes, so the counts here are not the run's shares. "
      + "The config key explorer.max_samples sets the size.";
}

const unlabelled = DATA.unlabelled ? ` Left out: ${number(DATA.unlabelled)} more, whose prompt is its own CSD target.` : "";
byId("coverage").textContent = coverage() + unlabelled;
byId("task").addEventListener("input", offerDifficulty);
byId("filters").addEventListener("input", applyFilters);
byId("filters").addEventListener("submit", (event) => event.preventDefault());
byId("clear").addEventListener("click", resetFilters);
byId("samples").addEventListener("keydown", step);
resetFilters();
