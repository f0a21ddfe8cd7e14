// Mends Snakemake's viewer, whose globals these are: app, results, e, workflow_desc and its classes.
//
// Each result gets an address, links lead to results, and a result is shown under its own caption.

const SOURCE = document.currentScript.text;
const REPORT_STYLE = `
.result { display: flex; flex-direction: column; width: 100%; height: 100vh; font: 14px/1.45 system-ui, sans-serif }
.result header { flex: none; padding: .7rem 1.5rem 0; max-height: 45vh; overflow: auto }
.result h1 { font-size: 1.15rem; font-weight: 600 }
.result header > * { max-width: 70rem }
.result a { color: #0062a0; text-decoration: underline }
.result summary { cursor: pointer; color: #555 }
.result dt { float: left; margin-right: .4em; font-weight: 600 }
.result iframe { flex: 1; min-height: 0 }
.result figure { flex: 1; overflow: auto; padding: 1rem 1.5rem }
.result .literal { font-family: ui-monospace, monospace; font-size: .92em }
nav tbody tr:has(a) { cursor: pointer }
nav td { white-space: normal !important }
nav.h-screen:not(.w-0) { flex: none; min-width: 0 !important; width: max(23vw, 14rem) !important }
nav li { overflow-wrap: anywhere }
nav.w-0 + div .result h1 { margin-left: 1.5rem }
nav nav { min-width: 0 !important; white-space: normal !important }
nav ol { flex-wrap: wrap }
.terms dt { float: left; margin: 0 .5em 0 0; font-weight: 600 }
.terms dd { margin: 0 0 .3em; padding: 0 }
nav td:last-child { white-space: nowrap !important }
.h-screen.items-center { align-items: safe center; justify-content: safe center; min-width: 0 }`;

const parsed = (html) => new DOMParser().parseFromString(html, "text/html").body;

function mendReport() {
  const folder = document.querySelector("[data-folder]").dataset.folder;
  const setView = app.setView;
  const addresses = new Map();
  let current = "";

  // `address` is a path in the output folder, perhaps with that page's own state after a #.
  async function show(address, view = {}) {
    const [path, state = ""] = address.split(/(?=#)/);
    const resultPath = `${folder}/${path}`;
    current = resultPath in results && path !== "summary.html" ? path : "";
    if (!current) {
      const navbarMode = app.state.navbarMode === "resultinfo" ? "menu" : undefined;
      return setView({ navbarMode, ...view, content: "rulegraph" });
    }
    if (!addresses.has(path)) addresses.set(path, await frameAddress(results[resultPath]));
    if (current === path) setView({ ...view, content: "result", resultPath, contentPath: addresses.get(path) + state });
  }

  function go(address, view) {
    setHash(`#${address}`, true);
    show(address, view);
  }

  app.setView = (view) => {
    if (view.resultPath) return go(view.resultPath.slice(folder.length + 1), view);
    // The home button asks for a page of metadata, which is empty.
    if (["metadata", "rulegraph"].includes(view.content)) return go("", view);
    setView(view);
  };
  const { renderContent } = ContentDisplay.prototype;
  ContentDisplay.prototype.renderContent = function () {
    return app.state.content === "result" ? captioned(app.state) : renderContent.call(this);
  };
  SearchResults.prototype.getResults = function () {
    return hits(this.props.searchTerm);
  };
  // A list keeps its first results, so a second search needs a new one.
  const { renderContent: renderList } = Navbar.prototype;
  Navbar.prototype.renderContent = function () {
    return e(React.Fragment, { key: app.state.searchTerm }, renderList.call(this));
  };

  addEventListener("click", (event) => {
    const href = event.target.closest("a")?.getAttribute("href");
    if (href === undefined) return event.target.closest("nav tbody tr")?.querySelector("a")?.click();
    // Snakemake's buttons link to #, which would replace the address.
    if (href === "#") return event.preventDefault();
    if (!(`${folder}/${href.split("#")[0]}` in results)) return;
    event.preventDefault();
    go(href);
  });
  addEventListener("message", ({ source, data }) => {
    if (source !== document.querySelector(".result iframe")?.contentWindow) return;
    if (data.wants === "viewer") source.postMessage({ viewer: SOURCE }, "*");
    if (data.hash) setHash(`#${current}${data.hash.replace(/^#$/, "")}`, data.step);
    if (data.open) go(data.open);
  });
  addEventListener("hashchange", () => show(location.hash.slice(1)));
  document.head.append(element("style", {}, REPORT_STYLE));
  show(location.hash.slice(1));
}

// Chromium leaves a frame blank if its data: address exceeds 2 MB.
async function frameAddress({ data_uri }) {
  return data_uri.startsWith("data:text/html") ? URL.createObjectURL(await (await fetch(data_uri)).blob()) : data_uri;
}

function captioned({ resultPath, contentPath, renderTrigger }) {
  const { labels, caption, mime_type, name } = results[resultPath];
  const frame = e("iframe", { name: REPORT_FRAME, title: labels.result, src: contentPath, key: renderTrigger });
  // The explorer explains itself, and needs the room.
  if (name === "explorer.html") return e("div", { className: "result" }, frame);
  const terms = termsIn(`${labels.result} ${parsed(caption).textContent}`);
  const glossary = terms.map(([term, meaning]) => e("div", { key: term }, e("dt", {}, `${term}:`), e("dd", {}, meaning)));
  const save = e("a", { href: contentPath, download: name }, "Save PNG");
  return e(
    "div", { className: "result", key: resultPath },
    e(
      "header", {},
      e("h1", {}, labels.result),
      e("div", { dangerouslySetInnerHTML: { __html: caption } }),
      terms.length > 0 && e("details", {}, e("summary", {}, `Terms: ${terms.map(([term]) => term).join(", ")}`), e("dl", {}, glossary)),
    ),
    mime_type === "text/html" ? frame : e("figure", {}, e("img", { src: contentPath, alt: labels.result }), save),
  );
}

// The entries of the first page's glossary that `text` uses.
function termsIn(text) {
  const words = ` ${text.replace(/[^\p{L}-]+/gu, " ")} `;
  return [...parsed(workflow_desc).querySelectorAll(".terms dt")]
    .map((term) => [term.textContent, term.nextElementSibling.textContent])
    .filter(([term]) => new RegExp(` ${term}(e?s)? `, "i").test(words));
}

// Snakemake's own search reads only paths, and minds the case.
function hits(search) {
  const matches = matcher(search.trim());
  return Object.entries(results).filter(([path, { labels, caption }]) =>
    matches(`${path} ${labels.result} ${parsed(caption).textContent}`));
}

function matcher(search) {
  const words = search.toLowerCase().split(/\s+/);
  if (!search.startsWith("re:")) return (text) => words.every((word) => text.toLowerCase().includes(word));
  try {
    const pattern = new RegExp(search.slice(3), "i");
    return (text) => pattern.test(text);
  } catch {
    return () => false; // An unfinished pattern finds nothing. Thrown, it would blank the report.
  }
}
