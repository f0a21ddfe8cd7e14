// The page's state, which the address holds, and the controls that change it.

const PAGE_STEP = 10;
let filters = {};
let view = {};
let shown = [];
let selected;
let typing = false;

// Show what an address asks for, and say what of it this page does not have.
function follow(state) {
  const { sample, beside, ...asked } = state;
  const taken = showFilters(asked);
  show(taken, { sample, beside }, false);
  const lacking = Object.keys(asked).filter((name) => taken[name] !== asked[name].trim());
  if (sample && sample !== view.sample) lacking.push("sample");
  const listed = lacking.map((name) => `${name} ${state[name]}`).join(", ");
  byId("notice").textContent = `The address asks for what is not on this page, or not in this list: ${listed}.`;
  byId("notice").hidden = !lacking.length;
  fitPlots();
}

// `step` makes the change one that Back undoes.
function go(change, step = true) {
  byId("notice").hidden = true;
  typing = false;
  show(readFilters(), { ...view, ...change }, step);
  fitPlots();
}

function show(wanted, { sample, beside }, step) {
  if (JSON.stringify(wanted) !== JSON.stringify(filters)) shown = showList(wanted);
  const next = shown.includes(BY_KEY.get(sample)) ? BY_KEY.get(sample) : shown[0];
  markSelected(selected, next);
  [filters, view, selected] = [wanted, { sample: next && keyOf(next), beside }, next];
  byId("sample").hidden = !selected;
  byId("nothing").hidden = Boolean(selected);
  document.title = selected ? `${selected.id} · brewlens explorer` : "brewlens explorer";
  writeAddress({ ...filters, ...view }, step);
  if (selected) showPanels(selected, beside, filters);
}

function move(by, event) {
  event.preventDefault();
  const next = shown[Math.min(Math.max(shown.indexOf(selected) + by, 0), shown.length - 1)];
  if (next !== selected) go({ sample: keyOf(next) }, !event.repeat);
}

function filtered({ target }) {
  if (target.id === "task") offerDifficulty({});
  // A word is one step, not one a letter.
  const search = target.id === "search";
  const bringsComparison = target.id === "having" && target.value in PAIR_PARTS;
  go(bringsComparison ? { beside: "" } : {}, !(search && typing));
  typing = search;
}

function listKey(event) {
  const by = { ArrowUp: -1, ArrowDown: 1, PageUp: -PAGE_STEP, PageDown: PAGE_STEP, Home: -Infinity, End: Infinity }[event.key];
  if (by && !event.altKey) move(by, event);
  if (event.key === "Enter") document.querySelector("main").focus();
}

function pageKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.closest("input, dialog")) return;
  if (event.key === "j" || event.key === "k") move(event.key === "j" ? 1 : -1, event);
  if (event.key === "?") showTerms();
  if (event.key === "/") {
    event.preventDefault();
    byId("search").select();
  }
}

function clearFilters() {
  showFilters({});
  go({});
}

function saveIds() {
  const columns = ["model", "task", "id", "outcome"];
  downloadCsv([columns, ...shown.map((sample) => columns.map((name) => sample[name]))], "samples.csv");
}

byId("coverage").textContent = coverage();
explainTerms(byId("coverage"), DATA.glossary);
definitions([...MEANINGS], byId("glossary"));
// In the report, in a notebook or saved under another name, the page has no results folder around it.
byId("pages").hidden = window.parent !== window || !location.pathname.endsWith(`/${DATA.file_name}`);
byId("filters").addEventListener("input", filtered);
byId("search").addEventListener("keydown", ({ key }) => key === "Enter" && byId("samples").focus());
byId("clear").addEventListener("click", clearFilters);
byId("save-ids").addEventListener("click", saveIds);
byId("samples").addEventListener("keydown", listKey);
byId("beside").addEventListener("input", ({ target }) => go({ beside: target.value }));
byId("pin").addEventListener("click", () => go({ beside: PINNED + view.sample }));
byId("explain").addEventListener("click", () => showTerms());
addEventListener("click", ({ target }) => target.matches("abbr") && !target.closest("summary") && showTerms(target.title));
byId("close").addEventListener("click", () => byId("terms").close());
addEventListener("keydown", pageKey);
addEventListener("hashchange", () => follow(readAddress()));
addEventListener("resize", fitPlots);
follow(readAddress());
