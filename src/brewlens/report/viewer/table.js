// Makes a table's page one that sorts, filters and downloads, with DataTables.

const MOST_CHOICES = 200;
const PAGE_ROWS = 100;

async function showTable() {
  const [{ js, css }, content] = await Promise.all(
    [LIBRARY, document.getElementById("rows").textContent].map((base64) => unpack(base64).json()),
  );
  const { default: DataTable } = await import(URL.createObjectURL(new Blob([js], { type: "text/javascript" })));
  document.head.prepend(element("style", {}, css));
  const { name, columns, rows, names } = content;
  const head = element("tr", {}, ...columns.map((column) => element("th", {}, column.name)));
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
  tools.append(...filters(table, content), element("button", { onclick: save }, "Download CSV"));
  addEventListener("resize", () => fitTable(table, names));
  fitTable(table, names);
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

// A menu for each column that names rows or has few words, and a search. The address holds them.
function filters(table, { columns, rows, names }) {
  const menus = columns.flatMap(({ name, kind }, index) => {
    if (index >= names && kind !== "text") return [];
    const values = [...new Set(rows.map((row) => row[index]))].filter(Boolean);
    const few = values.length <= (index < names ? MOST_CHOICES : 8) && values.every((text) => text.length <= 50);
    if (values.length < 2 || !few) return [];
    const options = ["", ...values].map((value) => element("option", { value }, value || "All"));
    return [{ name, index, control: element("select", {}, ...options) }];
  });
  const search = element("input", { type: "search" });
  const controls = [...menus, { name: "search", control: search }];
  const apply = () => {
    const chosen = menus.filter(({ control }) => control.value);
    const text = search.value.trim().toLowerCase();
    table.search((_, row) => chosen.every(({ index, control }) => row[index] === control.value)
      && (!text || row.some((cell) => cell?.toLowerCase().includes(text)))).draw();
    writeAddress(Object.fromEntries(controls.map(({ name, control }) => [name, control.value])), false);
  };
  const follow = () => {
    const asked = readAddress();
    for (const { name, control } of controls) {
      control.value = asked[name] ?? "";
      if (control.selectedIndex < 0) control.selectedIndex = 0;
    }
    apply();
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
