// The viewer serves three kinds of page: a table, the report, and the summary on its own.

unpack(TEXTS).json().then((texts) => {
  if (document.querySelector("[data-folder]")) return mendReport(texts);
  if (document.querySelector(".run-summary")) {
    captionFigures(texts, "");
    addEventListener("click", rememberPlace);
    addEventListener("hashchange", restorePlace);
    return restorePlace();
  }
  // The report puts the caption above its frame.
  if (window.name !== REPORT_FRAME) {
    document.getElementById("caption")?.append(captionOf(location.pathname, texts, "../"));
    captionFigures(texts, "../");
  }
  if (document.getElementById("rows")) showTable(texts);
});
