// Mends Snakemake's viewer, whose globals these are: app, results, e, workflow_desc and its classes.
//
// Each result gets an address, links lead to results, and a result is shown under its own caption.

const SOURCE = document.currentScript.text;
// A window that is narrower than this has no room for the menu beside a result.
const NARROW = 900;
const REPORT_STYLE = `
div.result { display: flex; flex-direction: column; width: 100%; height: 100vh; font: 14px/1.45 system-ui, sans-serif }
.result header { flex: none; padding: .7rem 1.5rem 0; max-height: 45vh; overflow: auto }
.result h1 { font-size: 1.15rem; font-weight: 600 }
.result header > * { max-width: 70rem }
.result iframe { flex: 1; min-height: 0 }
.result figure { flex: 1; overflow: auto; padding: 1rem 1.5rem }
nav tbody tr:has(a) { cursor: pointer }
nav td { white-space: normal !important }
nav.h-screen:not(.w-0) { flex: none; min-width: 0 !important; width: max(23vw, 14rem) !important }
nav li { overflow-wrap: anywhere }
nav.w-0 + div .result h1 { margin-left: 1.5rem }
nav.w-0 + div .run-summary h1 { margin-left: 1.5rem }
nav nav { min-width: 0 !important; white-space: normal !important }
nav ol { flex-wrap: wrap }
nav td:last-child { white-space: nowrap !important }
.h-screen.items-center { align-items: safe center; justify-content: safe center; min-width: 0 }`;

function mendReport(texts) {
  const folder = document.querySelector("[data-folder]").dataset.folder;
  const setView = app.setView;
  const addresses = new Map();
  let current = "";

  // `address` is a path in the output folder, perhaps with that page's own state after a #.
  async function show(address, view = {}) {
    const [path, state = ""] = address.split(/(?=#)/);
    const resultPath = `${folder}/${path}`;
    const hideNavbar = view.navbarMode !== "resultinfo" && (app.state.hideNavbar || innerWidth < NARROW);
    current = resultPath in results && path !== "summary.html" ? path : "";
    if (!current) {
      const navbarMode = app.state.navbarMode === "resultinfo" ? "menu" : undefined;
      setView({ navbarMode, hideNavbar, ...view, content: "rulegraph" });
      return requestAnimationFrame(restorePlace);
    }
    if (!addresses.has(path)) addresses.set(path, await frameAddress(results[resultPath]));
    if (current === path) setView({ hideNavbar, ...view, content: "result", resultPath, contentPath: addresses.get(path) + state });
  }

  function go(address, view) {
    rememberPlace();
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
    return app.state.content === "result" ? captioned(app.state, texts) : renderContent.call(this);
  };
  SearchResults.prototype.getResults = function () {
    return hits(this.props.searchTerm.trim(), texts);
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
    const part = href.startsWith("#");
    if (!part && !(`${folder}/${href.split("#")[0]}` in results)) return;
    event.preventDefault();
    go(part ? href.slice(1) : href);
  });
  addEventListener("message", ({ source, data }) => {
    if (source !== document.querySelector(".result iframe")?.contentWindow) return;
    if (data.wants === "viewer") source.postMessage({ viewer: SOURCE }, "*");
    if (data.hash) setHash(`#${current}${data.hash.replace(/^#$/, "")}`, data.step);
    if (data.open) go(data.open);
  });
  addEventListener("hashchange", () => show(location.hash.slice(1)));
  document.head.append(element("style", {}, CAPTION_STYLE + REPORT_STYLE));
  show(location.hash.slice(1));
}

// Chromium leaves a frame blank if its data: address exceeds 2 MB.
async function frameAddress({ data_uri }) {
  return data_uri.startsWith("data:text/html") ? URL.createObjectURL(await (await fetch(data_uri)).blob()) : data_uri;
}

function captioned({ resultPath, contentPath, renderTrigger }, texts) {
  const { labels, mime_type, name } = results[resultPath];
  const frame = e("iframe", { name: REPORT_FRAME, title: labels.result, src: contentPath, key: renderTrigger });
  // The explorer explains itself, and needs the room.
  if (name === "explorer.html") return e("div", { className: "result" }, frame);
  const text = captionOf(resultPath, texts);
  const save = e("a", { href: contentPath, download: name }, "Save PNG");
  return e(
    "div", { className: "result", key: resultPath },
    e("header", {}, e("h1", {}, labels.result), e("div", { dangerouslySetInnerHTML: { __html: text.innerHTML } })),
    mime_type === "text/html" ? frame : e("figure", {}, e("img", { src: contentPath, alt: labels.result }), save),
  );
}

// Snakemake's own search reads only paths, and minds the case.
function hits(search, texts) {
  const [, kind, number] = search.match(/^(fig|tab)[a-z.]*\s*(\d+)$/i) ?? [];
  const item = kind && `${kind.toLowerCase() === "fig" ? "Figure" : "Table"} ${number}`;
  const matches = matcher(search);
  const provenance = parsed(workflow_desc).querySelector(".provenance").textContent;
  return Object.entries(results).filter(([path, { name, labels, caption }]) => {
    // The index says why this run has nothing for an item.
    if (item) return item in texts.paper_items ? paperItems(texts, path).includes(item) : name === "paper_index.html";
    return matches(`${path} ${labels.result} ${parsed(caption).textContent} ${name === "summary.html" ? provenance : ""}`);
  });
}

// The summary's open folds and its scroll go into the history, so that Back finds them again.
function rememberPlace() {
  if (!document.querySelector(".run-summary")) return;
  const { folds, scrollers } = placeHolders();
  history.replaceState({ open: folds.map((fold) => fold.open), tops: scrollers.map((each) => each.scrollTop) }, "");
}

function restorePlace() {
  if (!document.querySelector(".run-summary")) return;
  const { folds, scrollers } = placeHolders();
  const { open, tops } = history.state ?? {};
  // With no place to go back to, the address may name a fold, such as #glossary.
  const named = folds.find((fold) => fold.id && location.hash === `#${fold.id}`);
  folds.forEach((fold, at) => { fold.open = open?.[at] ?? (fold.open || fold === named); });
  const scroll = () => (tops ? scrollers.forEach((each, at) => { each.scrollTop = tops[at]; }) : named?.scrollIntoView());
  // The picture takes its room only once it is decoded.
  document.querySelector(".run-summary img").decode().then(scroll);
}

function placeHolders() {
  const scrollers = [];
  for (let each = document.querySelector(".run-summary"); each; each = each.parentElement) scrollers.push(each);
  return { folds: [...document.querySelectorAll(".run-summary details")], scrollers };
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
