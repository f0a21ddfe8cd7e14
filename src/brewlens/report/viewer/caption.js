// A result's caption with its terms explained, which is the same on every kind of page.

const CAPTION_STYLE = `
.result a { color: #0062a0; text-decoration: underline }
.result p { margin: .3rem 0 }
.result summary { cursor: pointer; color: #555 }
.result dl { display: block; margin: .3rem 0 }
.result dt { float: left; margin-right: .4em; font-weight: 600 }
.result dt::after { content: ":" }
.result dd { margin: 0 }
.result abbr { text-decoration: underline dotted #888; cursor: help }
.result .literal { font-family: ui-monospace, monospace; font-size: .92em }
dialog.result { box-sizing: border-box; width: 75rem; max-width: 96vw; border: 1px solid #888; font: 14px/1.45 system-ui, sans-serif }
dialog.result h1 { font-size: 1.15rem; margin: 0; overflow-wrap: anywhere }
dialog.result button { float: right; font: inherit }
dialog.result img { display: block; max-width: 100%; margin-top: .5rem }
dialog.result::backdrop { background: #0008 }`;

const parsed = (html) => new DOMParser().parseFromString(html, "text/html").body;
const fileOf = (path) => path.split("/").at(-1);
const nameOf = (path) => fileOf(path).replace(/\.\w+$/, "");

// `up` leads from the page to the results folder, where the caption's links start.
function captionOf(path, texts, up = "") {
  const text = element("div", { innerHTML: texts.captions[nameOf(path)] ?? "" });
  for (const link of text.querySelectorAll("a")) link.setAttribute("href", up + link.getAttribute("href"));
  const items = paperItems(texts, path);
  if (items.length) text.append(element("p", {}, `In the paper: ${items.join(", ")}.`));
  const words = element("p", {}, [text.textContent, ...texts.task_titles].join("; "));
  explainTerms(text, texts.glossary, "a");
  // A table lists its own terms, with those of its columns.
  if (path.endsWith(".png")) text.append(termList(explainTerms(words, texts.glossary)));
  return text;
}

// The figures and tables of the paper that a result answers. Any model's figure does.
function paperItems({ paper_items }, path) {
  return Object.keys(paper_items).filter((item) => paper_items[item].map(fileOf).includes(fileOf(path)));
}

// Outside the report, a link to a figure would open a bare picture. This shows it under its caption.
function captionFigures(texts, up) {
  document.head.append(element("style", {}, CAPTION_STYLE));
  addEventListener("click", (event) => {
    const link = event.target.closest("a[href$='.png']");
    if (!link || link.closest("dialog") || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    const title = decodeURIComponent(link.getAttribute("href").replace(/^.*?figures\//, ""));
    const dialog = element(
      "dialog", { className: "result", onclose: () => dialog.remove() },
      element("button", { onclick: () => dialog.close() }, "Close"),
      element("h1", {}, title),
      captionOf(link.pathname, texts, up),
      element("a", { href: link.href, title: "Open at full size" }, element("img", { src: link.href, alt: title })),
    );
    document.body.append(dialog);
    dialog.showModal();
  });
}
