// One figure: the true answer's probability, then a layer × answer heatmap for each lens.

const PIXELS = { top: 44, bottom: 42, curve: 110, gap: 30, row: 13, minimumMap: 70, maximumMap: 420 };
const TRUE_ANSWER = "#e8384f";

// Plotly reads a few HTML tags in labels.
function plain(text) {
  return text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
}

function drawLenses(sample) {
  const { answers } = DATA.tasks[sample.task];
  const truth = answers.indexOf(sample.answer);
  const lenses = Object.entries(sample.lenses);
  const layers = [...sample.lenses.probe.top.keys()];
  const heights = [PIXELS.curve, ...lenses.map(([, lens]) => mapHeight(lens.per_mille.length))];
  const inner = heights.reduce((sum, height) => sum + height + PIXELS.gap, -PIXELS.gap);
  const domain = (panel) => {
    const above = heights.slice(0, panel).reduce((sum, height) => sum + height + PIXELS.gap, 0);
    return [Math.max(0, 1 - (above + heights[panel]) / inner), 1 - above / inner];
  };
  const traces = [];
  const layout = baseLayout(layers, inner, domain, lenses.length);
  lenses.forEach(([name, lens], index) => {
    const yaxis = `y${index + 2}`;
    const probabilities = lens.per_mille.map((row) => row.map((value) => value / 1000));
    const labels = probabilities.map((_, row) => plain(answers[row] ?? "(other)"));
    traces.push(curve(name, probabilities[truth]), ...heatmap(name, probabilities, lens.top, labels, yaxis));
    layout[`yaxis${index + 2}`] = {
      domain: domain(index + 1), range: [labels.length - 0.5, -0.5], fixedrange: true,
      tickvals: [...labels.keys()], ticktext: labels, tickfont: { size: 10 }, automargin: true,
      showgrid: false, zeroline: false,
    };
    layout.annotations.push(panelTitle(DATA.lens_names[name], domain(index + 1)[1]));
    layout.shapes.push({
      type: "rect", xref: "paper", x0: 0, x1: 1, yref: yaxis, y0: truth - 0.5, y1: truth + 0.5,
      line: { color: TRUE_ANSWER, width: 1.5 },
    });
  });
  traces.push({
    name: "Chance", x: [-0.5, layers.length - 0.5], y: Array(2).fill(1 / answers.length),
    mode: "lines", line: { color: "#777", dash: "dot", width: 1 }, hoverinfo: "skip",
  });
  addMarks(layout, sample, layers.length);
  Plotly.react(byId("plot"), traces, layout, { responsive: true, displayModeBar: false, typesetMath: false });
}

function mapHeight(rows) {
  return Math.min(Math.max(rows * PIXELS.row, PIXELS.minimumMap), PIXELS.maximumMap);
}

function baseLayout(layers, inner, domain, maps) {
  return {
    height: inner + PIXELS.top + PIXELS.bottom,
    margin: { t: PIXELS.top, b: PIXELS.bottom, l: 56, r: 100 },
    font: { family: "system-ui, sans-serif", size: 12, color: "#222" },
    xaxis: {
      title: { text: "Layer", standoff: 4 }, anchor: `y${maps + 1}`, range: [-0.5, layers.length - 0.5],
      tick0: 0, dtick: Math.ceil(layers.length / 16), fixedrange: true, showgrid: false, zeroline: false,
    },
    yaxis: { domain: domain(0), range: [-0.03, 1.03], dtick: 0.5, fixedrange: true, zeroline: false },
    coloraxis: {
      colorscale: "Viridis", cmin: 0, cmax: 1,
      colorbar: {
        title: { text: "Probability", side: "right" }, thickness: 12, outlinewidth: 0,
        y: 0, yanchor: "bottom", len: domain(1)[1], ypad: 0,
      },
    },
    legend: { x: 1.01, y: 1, yanchor: "top", font: { size: 11 }, itemclick: false, itemdoubleclick: false },
    annotations: [{ ...panelTitle("Probability of the true answer", 1), yshift: 20 }],
    shapes: [],
  };
}

function panelTitle(text, y) {
  const place = { xref: "paper", x: 0, xanchor: "left", yref: "paper", y, yanchor: "bottom" };
  return { text: `<b>${text}</b>`, ...place, showarrow: false };
}

function curve(name, y) {
  return {
    name: DATA.lens_names[name], y, mode: "lines",
    line: { color: DATA.lens_colours[name], width: name === "logit_lens" ? 1 : 2 },
    hovertemplate: "layer %{x}: %{y:.3f}",
  };
}

function heatmap(name, z, top, labels, yaxis) {
  return [
    {
      type: "heatmap", name: DATA.lens_names[name], z, yaxis, coloraxis: "coloraxis",
      text: z.map((row, index) => row.map(() => labels[index])),
      hovertemplate: "layer %{x}, answer %{text}: %{z:.3f}",
    },
    {
      y: top, yaxis, mode: "markers", showlegend: false, hoverinfo: "skip",
      marker: { size: 5, color: "#fff", line: { color: "#222", width: 0.7 } },
    },
  ];
}

function addMarks(layout, sample, layerCount) {
  layout.shapes.push({
    name: "Tail window", showlegend: true, type: "rect", layer: "below", fillcolor: "#ececec",
    x0: DATA.tail_start[sample.model] - 0.5, x1: layerCount - 0.5, yref: "y domain", y0: 0, y1: 1,
    line: { width: 0 },
  });
  // The labels point away from each other, so they stay apart even when FPCL equals FJC.
  for (const [name, layer, xanchor, dash] of [["FPCL", sample.fpcl, "right", "dash"], ["FJC", sample.fjc, "left", "solid"]]) {
    if (layer === null) continue;
    layout.annotations.push({
      text: `${name} ${layer}`, x: layer, xanchor, yref: "paper", y: 1, yanchor: "bottom", showarrow: false,
    });
    for (let panel = 1; panel <= Object.keys(sample.lenses).length + 1; panel++) {
      layout.shapes.push({
        type: "line", x0: layer, x1: layer, yref: `y${panel > 1 ? panel : ""} domain`, y0: 0, y1: 1,
        line: { color: panel > 1 ? "#fff" : "#444", width: 1.2, dash },
      });
    }
  }
}
