// The glossary's terms, explained where the page uses them.

const MEANINGS = new Map(DATA.glossary.terms.toSorted(([one], [other]) => one.localeCompare(other)));

// Text in which no term is looked for.
function verbatim(text) {
  return element("span", { className: "verbatim" }, text);
}

// Each part of a panel is read on its own, so each marks its first use of a term.
function explainPanel(article) {
  for (const part of article.querySelectorAll(":scope > :not(.more), .more > *")) {
    explainTerms(part, DATA.glossary, "h2, pre, code, .message, .verbatim");
  }
}

// Opens the glossary, at the term with this `meaning` if one is given. A finger cannot point.
function showTerms(meaning) {
  const dialog = byId("terms");
  dialog.querySelector(".asked")?.classList.remove("asked");
  const entry = [...dialog.querySelectorAll("dd")].find(({ textContent }) => textContent === meaning);
  entry?.classList.add("asked");
  dialog.showModal();
  dialog.scrollTop = entry ? entry.offsetTop - dialog.clientHeight / 3 : 0;
}
