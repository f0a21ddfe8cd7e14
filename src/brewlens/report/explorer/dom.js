// The run's data, and small pieces of the page.

const byId = (id) => document.getElementById(id);
const DATA = await unpack(byId("data").textContent).json();
const MODELS = Object.keys(DATA.tail_start);
const keyOf = ({ model, task, id }) => `${model}/${task}/${id}`;
const BY_KEY = new Map(DATA.samples.map((sample) => [keyOf(sample), sample]));

function outcomeName(outcome) {
  return outcome[0].toUpperCase() + outcome.slice(1).replace("_", " ");
}

// An id may wrap after a slash, unless a number follows: "chain/1/0/007" stays whole.
function breakable(id) {
  return id.split(/(?<=\/)(?!\d)/).flatMap((part) => [part, element("wbr", {})]);
}

function outcomeDot(outcome) {
  return element("span", { className: "dot", style: `background: ${DATA.outcome_colours[outcome]}` });
}

// Quotes and escapes appear only where a token would otherwise be invisible.
function token(text) {
  return /^\S+$/.test(text) ? text : JSON.stringify(text);
}

// What the rows of a lens's heat map are called, and which is the true answer.
function rowsOf(sample, lens) {
  const names = lens.labels ?? sample.choices ?? DATA.tasks[sample.task].answers;
  return { names: lens.per_mille.map((_, row) => names[row] ?? "(other)"), truth: names.indexOf(sample.answer) };
}

// The layers at which the lens `name` gives the true answer, as FPCL and FJC count them.
function layersRight(sample, name) {
  const lens = sample.lenses[name];
  const { truth } = rowsOf(sample, lens);
  const least = name === "probe" ? Math.floor(1000 * DATA.criteria.probe_confidence) : 0;
  return [...lens.top.keys()].filter((layer) => lens.top[layer] === truth && lens.per_mille[truth][layer] >= least);
}

function verdictOn(text, correct) {
  const className = correct ? "right" : "wrong";
  return element("span", { className }, correct ? "✓ " : "✗ ", element("code", {}, token(text)));
}

function note(text, tag = "p") {
  return element(tag, { className: "quiet" }, text);
}

function button(text, onclick) {
  return element("button", { type: "button", onclick }, text);
}

function number(count) {
  return count.toLocaleString("en");
}

// `rows` are [term, ...what it is].
function definitions(rows, list = element("dl", {})) {
  list.append(...rows.flatMap(([term, ...value]) => [element("dt", {}, term), element("dd", {}, ...value)]));
  return list;
}

function table(head, body) {
  const row = (tag, cells) => element("tr", {}, ...cells.map((cell) => element(tag, {}, cell)));
  const rows = body.map((cells) => row("td", cells));
  return element("table", {}, element("thead", {}, row("th", head)), element("tbody", {}, ...rows));
}

// `options` are [value, text, disabled]. A `value` that is not among them selects the first.
function fill(menu, options, value) {
  menu.replaceChildren(...options.map(([value, text, disabled]) => element("option", { value, disabled }, text)));
  menu.selectedIndex = Math.max(0, options.findIndex(([own]) => own === value));
  return menu;
}

// Every other piece is marked, starting with the second.
function marked(pieces) {
  return pieces.map((piece, index) => (index % 2 && piece ? element("mark", {}, piece) : piece));
}
