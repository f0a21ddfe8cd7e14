// Plots that fit the window, and can be saved.

const SMALLEST_SHARE = 0.62;
const FONT = { family: "system-ui, sans-serif", size: 12, color: "#222" };

// Plotly reads a few HTML tags in labels.
function plain(text) {
  return text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
}

function layerAxis(count, anchor) {
  return {
    title: { text: "Layer", standoff: 4 }, anchor, range: [-0.5, count - 0.5],
    tick0: 0, dtick: Math.ceil(count / 12), fixedrange: true, showgrid: false, zeroline: false,
  };
}

function panelTitle(text, y) {
  const place = { xref: "paper", x: 0, xanchor: "left", yref: "paper", y, yanchor: "bottom" };
  return { text: `<b>${text}</b>`, ...place, showarrow: false };
}

// `make(height)` gives Plotly's data and layout, and looks best at the height `natural`.
function figure({ title, natural, make, caption }) {
  const plot = element("div", { className: "plot", role: "img", ariaLabel: title });
  plot.fit = () => {
    const top = plot.getBoundingClientRect().top + document.querySelector("main").scrollTop + scrollY;
    const room = innerHeight - top - 4;
    // A plot that starts far down is scrolled to, and then has the whole window.
    const wanted = room > innerHeight / 2 ? room : innerHeight;
    const height = Math.round(Math.min(natural, Math.max(wanted, natural * SMALLEST_SHARE)));
    const { data, layout } = make(height);
    const size = { height, width: plot.clientWidth, font: FONT };
    Plotly.react(plot, data, { ...layout, ...size }, { displayModeBar: false, typesetMath: false });
  };
  const save = async (format) => {
    const { data, layout } = make(natural);
    const heading = { text: plain(title), x: 0.01, y: 1, yanchor: "top", pad: { t: 10 }, font: { size: 13 } };
    const titled = { ...layout, font: FONT, title: heading, margin: { ...layout.margin, t: layout.margin.t + 30 } };
    const size = { format, width: 900, height: natural + 30, scale: format === "png" ? 2 : 1 };
    const image = await Plotly.toImage({ data, layout: titled, config: { typesetMath: false } }, size);
    download(image, `${title.replace(/[^\p{L}\p{N}_-]+/gu, "_")}.${format}`);
  };
  const savers = ["png", "svg"].map((format) => button(`Save ${format.toUpperCase()}`, () => save(format)));
  const below = element("p", { className: "quiet actions" }, element("span", {}, caption), ...savers);
  return element("section", { className: "figure" }, plot, below);
}

function fitPlots() {
  for (const plot of document.querySelectorAll(".plot")) plot.fit();
}
