// One figure: the true answer's probability, any rank, then a layer × answer heatmap for each lens.

const PIXELS = { top: 44, bottom: 38, curve: 110, gap: 22, row: 13, minimumMap: 70, maximumMap: 420, label: 10 };
const TRUE_ANSWER = "#e8384f";
const LONGEST_LABEL = 22;
// A narrower scale would draw the rounding.
const LEAST_RANGE = 0.02;

function lensFigure(sample) {
  const lenses = Object.values(sample.lenses);
  const { open } = DATA.tasks[sample.task];
  const maps = lenses.map(({ per_mille }) =>
    Math.min(Math.max(per_mille.length * PIXELS.row, PIXELS.minimumMap), PIXELS.maximumMap));
  const best = [...Array(open ? 2 : 1).fill(PIXELS.curve), ...maps];
  const panels = best.reduce((sum, height) => sum + height);
  const around = PIXELS.top + PIXELS.bottom + PIXELS.gap * (best.length - 1);
  return figure({
    title: `${sample.id} · ${sample.model} · ${outcomeName(sample.outcome)}`,
    natural: panels + around,
    make: (height) => lensPlot(sample, best.map((own) => (own * (height - around)) / panels)),
    caption: "In the heat maps a row is an answer, and colour is its probability on that lens's own scale. A dot marks each layer's top answer, and the red frame the true one. The grey band is the tail window."
      + (sample.lenses.probe && rowsOf(sample, sample.lenses.probe).names.includes("(other)") ? " The row (other) is the probe's residual class." : "")
      + (lenses.some(({ labels }) => labels) ? " The other rows are those that lead at some layer." : "")
      + (lenses.some(({ first }) => first) ? " Dashed curves follow only the first token that tells the choices apart." : ""),
  });
}

function lensPlot(sample, heights) {
  const { answers, open } = DATA.tasks[sample.task];
  const lenses = Object.entries(sample.lenses);
  const layers = sample.lenses.logit_lens.top.length;
  const curves = heights.length - lenses.length;
  const above = (panel) => heights.slice(0, panel).reduce((sum, height) => sum + height + PIXELS.gap, 0);
  const inner = above(heights.length) - PIXELS.gap;
  const domain = (panel) => [Math.max(0, 1 - (above(panel) + heights[panel]) / inner), 1 - above(panel) / inner];
  const fractions = (row) => row.map((value) => value / 1000);
  const data = [];
  const layout = lensLayout(layers, domain, heights.length);
  lenses.forEach(([name, lens], index) => {
    const panel = curves + index;
    const yaxis = `y${panel + 1}`;
    const probabilities = lens.per_mille.map(fractions);
    const { names, truth } = rowsOf(sample, lens);
    const labels = names.map((text) => (lens.rank && text !== sample.answer ? token(text) : text));
    // Where rows are too low for a label each, the true answer keeps its own.
    const every = Math.ceil((PIXELS.label * 0.9 * labels.length) / heights[panel]);
    const tickvals = [...labels.keys()].filter((row) => (row - truth) % every === 0);
    data.push(curve(name, probabilities[truth]), ...heatmap(name, probabilities, lens.top, labels.map(plain), yaxis, domain(panel)));
    if (lens.first) data.push({ ...curve(name, fractions(lens.first), "dash"), showlegend: false });
    if (lens.rank) data.push({ ...curve(name, lens.rank), yaxis: "y2", showlegend: false, hovertemplate: "layer %{x}: rank %{y:,}" });
    layout[`yaxis${panel + 1}`] = {
      domain: domain(panel), range: [labels.length - 0.5, -0.5], fixedrange: true,
      tickvals, ticktext: tickvals.map((row) => plain(shortened(labels[row]))), tickfont: { size: PIXELS.label }, automargin: true,
      showgrid: false, zeroline: false,
    };
    layout.annotations.push(panelTitle(DATA.lens_names[name], domain(panel)[1]));
    layout.shapes.push({
      type: "rect", xref: "paper", x0: 0, x1: 1, yref: yaxis, y0: truth - 0.5, y1: truth + 0.5,
      line: { color: TRUE_ANSWER, width: 1.5 },
    });
  });
  if (open) {
    const worst = Math.max(10, ...lenses.flatMap(([, { rank }]) => rank ?? []));
    layout.yaxis2 = { domain: domain(1), type: "log", range: [Math.log10(worst) + 0.1, -0.15], dtick: 1, fixedrange: true };
    layout.annotations.push(panelTitle("Rank of its first token in the vocabulary", domain(1)[1]));
  } else {
    data.push({
      name: "Chance", x: [-0.5, layers - 0.5], y: Array(2).fill(1 / (sample.choices ?? answers).length),
      mode: "lines", line: { color: "#777", dash: "dot", width: 1 }, hoverinfo: "skip",
    });
  }
  addMarks(layout, sample, layers, curves, heights.length);
  return { data, layout };
}

function shortened(text) {
  const letters = [...text];
  return letters.length > LONGEST_LABEL ? `${letters.slice(0, LONGEST_LABEL - 1).join("")}…` : text;
}

function lensLayout(layers, domain, panels) {
  return {
    margin: { t: PIXELS.top, b: PIXELS.bottom, l: 44, r: 92 },
    xaxis: layerAxis(layers, `y${panels}`),
    yaxis: { domain: domain(0), range: [-0.03, 1.03], dtick: 0.5, fixedrange: true, zeroline: false },
    legend: {
      x: 1, y: 1.05, yanchor: "top", font: { size: 10 }, bgcolor: "rgba(0,0,0,0)",
      itemclick: false, itemdoubleclick: false,
    },
    annotations: [{ ...panelTitle("Probability of the true answer", 1), yshift: 20 }],
    shapes: [],
  };
}

function curve(name, y, dash = "solid") {
  return {
    name: DATA.lens_names[name], y, mode: "lines",
    line: { color: DATA.lens_colours[name], width: name.endsWith("_lens") || dash !== "solid" ? 1 : 2, dash },
    hovertemplate: "layer %{x}: %{y:.3f}",
  };
}

// Each lens has its own scale. CSD stays near chance, and would be one colour from 0 to 1.
function heatmap(name, z, top, labels, yaxis, [bottom, ceiling]) {
  const all = z.flat();
  const [zmin, zmax] = [Math.min(...all), Math.max(...all, Math.min(...all) + LEAST_RANGE)];
  const colorbar = {
    thickness: 10, outlinewidth: 0, y: bottom, yanchor: "bottom", len: ceiling - bottom, ypad: 4,
    tickvals: [zmin, (zmin + zmax) / 2, zmax], tickformat: ".2f", tickfont: { size: PIXELS.label },
  };
  return [
    {
      type: "heatmap", name: DATA.lens_names[name], z, yaxis, zmin, zmax, colorscale: "Viridis", colorbar,
      text: z.map((row, index) => row.map(() => labels[index])),
      hovertemplate: "layer %{x}, answer %{text}: %{z:.3f}",
    },
    {
      y: top, yaxis, mode: "markers", showlegend: false, hoverinfo: "skip",
      marker: { size: 5, color: "#fff", line: { color: "#222", width: 0.7 } },
    },
  ];
}

function addMarks(layout, sample, layerCount, curves, panels) {
  layout.shapes.push({
    type: "rect", layer: "below", fillcolor: "#ececec",
    x0: DATA.tail_start[sample.model] - 0.5, x1: layerCount - 0.5, yref: "y domain", y0: 0, y1: 1,
    line: { width: 0 },
  });
  // The labels point away from each other, so they stay apart even when FPCL equals FJC.
  const onsets = sample.no_probe
    ? [["CSD onset", sample.csd_onset, "left", "solid"]]
    : [["FPCL", sample.fpcl, "right", "dash"], ["FJC", sample.fjc, "left", "solid"]];
  for (const [name, layer, xanchor, dash] of onsets) {
    if (layer === null) continue;
    layout.annotations.push({
      text: `${name} ${layer}`, x: layer, xanchor, xshift: xanchor === "left" ? 2 : -2, yref: "paper", y: 1, yanchor: "bottom", showarrow: false,
    });
    for (let panel = 1; panel <= panels; panel++) {
      layout.shapes.push({
        type: "line", x0: layer, x1: layer, yref: `y${panel > 1 ? panel : ""} domain`, y0: 0, y1: 1,
        line: { color: panel > curves ? "#fff" : "#444", width: 1.2, dash },
      });
    }
  }
}
