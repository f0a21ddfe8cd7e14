// The filters and the list of samples.

const LEVEL = "level.";
const EXCERPT = 120;
const hasPair = (filter) => (sample) => Object.values(sample.patched).some((pair) => pair[PAIR_PARTS[filter]]);
const HAVING = {
  interventions: ["Interventions", (sample) => Object.keys(sample.trials).length > 0],
  handover: ["A hand-over", hasPair("handover")],
  patching: ["A patching map", hasPair("patching")],
  cut_off: ["A cut-off reasoning", (sample) => sample.cut_off],
};
const WITHIN = { "": ["Id or prompt", "id", "prompt"], id: ["Id", "id"], prompt: ["Prompt", "prompt"] };
const ITEMS = new Map(DATA.samples.map((sample, index) => [sample, listItem(sample, index)]));

function listItem(sample, index) {
  const about = [outcomeName(sample.outcome), ...(MODELS.length > 1 ? [sample.model] : []), DATA.tasks[sample.task].title];
  // A generated id starts with its task, and then describes the sample. A user's may be only a number.
  const name = sample.id.startsWith(`${sample.task}/`)
    ? breakable(sample.id.slice(sample.task.length + 1))
    : [...breakable(sample.id), element("div", { className: "quiet excerpt" }, excerpt(sample))];
  return element(
    "li",
    { id: `sample-${index}`, role: "option", title: sample.id, onclick: () => go({ sample: keyOf(sample) }) },
    ...name,
    element("div", { className: "quiet" }, outcomeDot(sample.outcome), about.join(" · ")),
  );
}

function excerpt({ prompt, messages }) {
  return (messages?.findLast(({ role }) => role === "user")?.content ?? prompt).slice(0, EXCERPT);
}

// Set the controls from `state`, and give the part of it that they could take.
function showFilters(state) {
  // A menu with one option needs no "All".
  const orAll = (options) => (options.length > 1 ? [["", "All"], ...options] : options);
  const menus = {
    model: orAll(MODELS.map((name) => [name, name])),
    task: orAll(Object.entries(DATA.tasks).map(([name, { title }]) => [name, title])),
    outcome: orAll(Object.keys(DATA.outcome_colours).map((name) => [name, outcomeName(name)])),
    having: [["", "Anything"], ...Object.entries(HAVING).map(([name, [text, has]]) => [name, text, !DATA.samples.some(has)])],
    within: Object.entries(WITHIN).map(([name, [text]]) => [name, text]),
  };
  for (const [name, options] of Object.entries(menus)) fill(byId(name), options, state[name]);
  offerDifficulty(state);
  byId("search").value = state.search ?? "";
  return readFilters();
}

// A level's value is its JSON, since a level may be the empty text.
function offerDifficulty(state) {
  const menus = (DATA.tasks[byId("task").value]?.dimensions ?? []).map(([name, levels]) => {
    const options = [["", "All"], ...levels.map((level) => [JSON.stringify(level), level])];
    return element("label", {}, name, fill(element("select", { id: LEVEL + name }), options, state[LEVEL + name]));
  });
  byId("difficulty").replaceChildren(...menus);
}

function readFilters() {
  const controls = [...byId("filters").querySelectorAll("select, input")];
  return Object.fromEntries(controls.map(({ id, value }) => [id, value.trim()]));
}

// The search as written, in any case, if it looks in `field`. It captures, for `marked`.
function searchIn(field, { search, within }) {
  const literal = search.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  return search && WITHIN[within].includes(field) ? new RegExp(`(${literal})`, "iu") : null;
}

function showList(filters) {
  const { model, task, outcome, having, search } = filters;
  const levels = (DATA.tasks[task]?.dimensions ?? []).map(([name]) => filters[LEVEL + name]);
  const [inId, inPrompt] = ["id", "prompt"].map((field) => searchIn(field, filters));
  const candidates = DATA.samples.filter((sample) =>
    (!model || sample.model === model) && (!task || sample.task === task)
    && levels.every((level, index) => !level || level === JSON.stringify(sample.levels[index]))
    && (!having || HAVING[having][1](sample))
    && (!search || inId?.test(sample.id) || inPrompt?.test(sample.prompt)));
  for (const option of [...byId("outcome").options].slice(1)) {
    const count = candidates.filter((sample) => sample.outcome === option.value).length;
    option.textContent = `${outcomeName(option.value)} (${number(count)})`;
  }
  const shown = candidates.filter((sample) => !outcome || sample.outcome === outcome);
  const ids = inId && inPrompt ? `, ${number(shown.filter(({ id }) => inId.test(id)).length)} by id` : "";
  byId("count").textContent = `${number(shown.length)} of ${number(DATA.samples.length)} match${ids}.`;
  byId("save-ids").disabled = !shown.length;
  const list = document.createDocumentFragment();
  for (const sample of shown) list.append(ITEMS.get(sample));
  byId("samples").replaceChildren(list);
  return shown;
}

// Only the list scrolls: scrollIntoView would move the window, or the notebook around it.
function markSelected(previous, sample) {
  const [list, item] = [byId("samples"), ITEMS.get(sample)];
  ITEMS.get(previous)?.removeAttribute("aria-selected");
  list.setAttribute("aria-activedescendant", item?.id ?? "");
  if (!item) return;
  item.setAttribute("aria-selected", "true");
  const lowest = item.offsetTop + item.offsetHeight - list.clientHeight;
  list.scrollTop = Math.min(Math.max(list.scrollTop, lowest), item.offsetTop);
}

function coverage() {
  const embedded = DATA.samples.length;
  const unlabelled = DATA.unlabelled ? ` Left out: ${number(DATA.unlabelled)} more, whose prompt is its own CSD target.` : "";
  if (embedded === DATA.total) return `All ${number(embedded)} samples of this run.${unlabelled}`;
  return `A subset: ${number(embedded)} of this run's ${number(DATA.total)} samples. It favours rare outcomes, so the counts here `
    + `are not the run's shares. The config key explorer.max_samples sets the size.${unlabelled}`;
}
