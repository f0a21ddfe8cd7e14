// What the explorer and the tables share.
// Users' text enters a page only through `element` and `append`, which never parse HTML.

const REPORT_FRAME = "brewlens-result";

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// The reverse of `packed` in assets.py.
function unpack(base64) {
  const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip")));
}

function download(href, name) {
  element("a", { href, download: name }).click();
}

// Cells are text or null. As in the stored CSV files, a spreadsheet runs none as a formula.
function downloadCsv(rows, name) {
  const cell = (text) => {
    if (text === null) return "";
    const runs = /^\s*[=+\-@]/.test(text) && !/^[+-]?(\d+(\.\d+)?(e[+-]?\d+)?|inf)$/.test(text);
    const inert = runs ? `'${text}` : text;
    return /^$|[",\r\n]/.test(inert) ? `"${inert.replaceAll('"', '""')}"` : inert;
  };
  const lines = rows.map((row) => `${row.map(cell).join(",")}\n`);
  download(URL.createObjectURL(new Blob(lines, { type: "text/csv" })), name);
}

// A page's state is in its address, as a query after the #.
function readAddress() {
  return Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
}

// `step` makes it a step that Back undoes.
function writeAddress(state, step) {
  const hash = `#${new URLSearchParams(Object.entries(state).filter(([, value]) => value))}`;
  // The report keeps the state of the page in its frame. A notebook's frame has no address.
  if (window.name === REPORT_FRAME) parent.postMessage({ hash, step }, "*");
  else if (location.protocol !== "about:") setHash(hash, step);
}

function setHash(hash, step) {
  if (hash === (location.hash || "#")) return;
  history[step ? "pushState" : "replaceState"](null, "", location.href.split("#")[0] + hash);
}
