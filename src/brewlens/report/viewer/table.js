// Makes a table's page one that sorts, filters and downloads, with DataTables.

const MOST_CHOICES = 200;
const PAGE_ROWS = 100;
// More verdicts than this start folded.
const FEW_VERDICTS = 3;

async function showTable(texts) {
  const [{ js, css }, content] = await Promise.all(
    [LIBRARY, document.getElementById("rows").textContent].map((base64) => unpack(base64).json()),
  );
  const { default: DataTable } = await import(URL.createObjectURL(new Blob([js], { type: "text/javascript" })));
  document.head.prepend(element("style", {}, css));
  const { name, columns, rows, names } = content;
  const head = element("tr", {}, ...columns.map((column) => element("th", {}, column.name)));
  for (const cell of head.children) explainTerms(cell, texts.glossary);
  const verdicts = element("details", { className: "verdicts" });
  introduce(content, texts, verdicts);
  const grid = element("table", { className: "compact hover row-border" }, element("thead", {}, head));
  const tools = element("p", { className: "tools" });
  document.getElementById("plain").replaceChildren(tools, grid);
  const table = new DataTable(grid, {
    data: rows,
    columns: columns.map(columnOptions),
    order: [],
    pageLength: PAGE_ROWS,
    scrollX: true,
    scrollY: "50vh",
    scrollCollapse: true,
    fixedColumns: { start: names },
    layout: { topStart: null, topEnd: null },
    language: { zeroRecords: "No row matches these filters.", entries: { _: "rows", 1: "row" } },
  });
  const save = () => {
    const shown = table.rows({ search: "applied", order: "applied" }).data().toArray();
    downloadCsv([columns.map((column) => column.name), ...shown], `${name}.csv`);
  };
  const filtered = (chosen) => {
    showVerdicts(verdicts, texts.verdicts[name] ?? [], chosen);
    explainTerms(verdicts, texts.glossary);
  };
  tools.append(...filters(table, content, filtered), element("button", { onclick: save }, "Download CSV"));
  const fit = () => fitTable(table, names);
  addEventListener("resize", fit);
  addEventListener("toggle", fit, true);
  fit();
}

// Above the rows stand the place for `verdicts`, and the terms of caption and rows.
function introduce({ name, columns, rows }, { captions, glossary }, verdicts) {
  const caption = parsed(captions[name] ?? "");
  const levels = columns.flatMap(({ kind }, index) => (kind === "text" ? fewValues(rows, index, MOST_CHOICES) : []));
  const words = [caption.textContent, ...columns.map((column) => column.name), ...levels];
  document.getElementById("plain").before(verdicts, termList(explainTerms(element("p", {}, words.join("; ")), glossary)));
}

// The findings that this table bears on, for the model and task that its filters have `chosen`.
function showVerdicts(fold, findings, chosen) {
  const own = findings.filter((finding) => ["model", "task"].every((key) => !chosen[key] || chosen[key] === finding[key]));
  const entries = own.map(({ model, task, verdict, sentence }) =>
    element("p", {}, element("b", {}, verdict.replace("_", " ")), ` ${model} on ${task}. ${sentence}`));
  fold.replaceChildren(element("summary", {}, own.length > 1 ? `The ${own.length} verdicts` : "The verdict"), ...entries);
  Object.assign(fold, { hidden: !own.length, open: own.length <= FEW_VERDICTS });
}

// A column's values, if it has at most `most` and they are short.
function fewValues(rows, index, most) {
  const values = [...new Set(rows.map((row) => row[index]))].filter(Boolean);
  return values.length <= most && values.every((text) => text.length <= 50) ? values : [];
}

// Cells arrive as the text that the CSV has. Those shown are nodes, which are never parsed.
function columnOptions({ kind }) {
  const numeric = kind === "float" || kind === "integer";
  const shown = {
    float: (text) => rounded(valueOf(text)),
    integer: (text) => text,
    text: (text) => element("div", { className: text.length > 50 ? "long" : "" }, text),
    links: (text) => element("div", {}, ...text.split(" ").map(linkTo)),
  }[kind];
  return {
    type: numeric ? "num" : "string",
    render: (text, use) => {
      if (text === null) return "";
      if (use === "display") return shown(text);
      return numeric && use === "sort" ? valueOf(text) : text;
    },
  };
}

function valueOf(text) {
  return Number(text.replace("inf", "Infinity"));
}

function rounded(value) {
  return value && Math.abs(value) < 0.001 ? value.toExponential(2) : value.toFixed(3);
}

function linkTo(path) {
  const page = path.replace(/\.csv$/, ".html");
  const link = element("a", { href: `../${page}` }, path);
  if (window.name === REPORT_FRAME) {
    link.onclick = (event) => {
      event.preventDefault();
      parent.postMessage({ open: page }, "*");
    };
  }
  return element("div", {}, link);
}

// A search finds a number as it is shown or as it is stored, and not_supported by its two words.
function searched(row, columns) {
  const shown = row.flatMap((cell, index) => (cell !== null && columns[index].kind === "float" ? [rounded(valueOf(cell))] : []));
  return plainly([...row, ...shown].join("\n"));
}

function plainly(text) {
  return text.toLowerCase().replaceAll("_", " ").replaceAll("−", "-");
}

// A menu for each column that names rows or has few words, and a search. The address holds them,
// with the order and the page. `filtered` hears of each change.
function filters(table, { columns, rows, names }, filtered) {
  const menus = columns.flatMap(({ name, kind }, index) => {
    if (index >= names && kind !== "text") return [];
    const values = fewValues(rows, index, index < names ? MOST_CHOICES : 8);
    if (values.length < 2) return [];
    const options = ["", ...values].map((value) => element("option", { value }, value || "All"));
    return [{ name, index, control: element("select", {}, ...options) }];
  });
  const search = element("input", { type: "search" });
  const controls = [...menus, { name: "search", control: search }];
  const state = () => Object.fromEntries(controls.map(({ name, control }) => [name, control.value]));
  const apply = () => {
    const chosen = menus.filter(({ control }) => control.value);
    const text = plainly(search.value.trim());
    table.search((_, row) => chosen.every(({ index, control }) => row[index] === control.value)
      && (!text || searched(row, columns).includes(text))).draw();
    filtered(state());
  };
  table.on("draw", () => writeAddress({ ...state(), _order: table.order()[0]?.join(), _page: table.page() }, false));
  const follow = () => {
    const asked = readAddress();
    for (const { name, control } of controls) {
      control.value = asked[name] ?? "";
      if (control.selectedIndex < 0) control.selectedIndex = 0;
    }
    const [index, direction] = asked._order?.split(",") ?? [];
    table.order(index in columns && ["asc", "desc"].includes(direction) ? [[Number(index), direction]] : []);
    apply();
    if (asked._page) table.page(Number(asked._page)).draw("page");
  };
  for (const { control } of controls) control.oninput = apply;
  addEventListener("hashchange", follow);
  follow();
  return controls.map(({ name, control }) => element("label", {}, `${name} `, control));
}

// The rows fill the window, and the row names at most half of its width.
function fitTable(table, names) {
  const body = document.querySelector(".dt-scroll-body");
  body.style.maxHeight = `${Math.max(200, innerHeight - body.getBoundingClientRect().top - scrollY - 70)}px`;
  table.columns.adjust();
  let width = 0;
  const fitting = table.columns().header().toArray().filter((cell) => (width += cell.offsetWidth) < innerWidth / 2);
  table.fixedColumns().start(Math.max(1, Math.min(names, fitting.length)));
}
