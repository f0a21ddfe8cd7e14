// A sample's counterfactual, and the map of patching one into the other.

const KINDS = { literal: "one literal changed", swap: "two literals swapped", given: "as the data set gives it" };
// What a pair must have, for the filters that ask for one.
const PAIR_PARTS = { handover: "effects", patching: "map" };

function counterfactualsOf(sample) {
  const { counterfactuals } = DATA.tasks[sample.task];
  return Object.hasOwn(counterfactuals, sample.id) ? counterfactuals[sample.id] : {};
}

function counterfactualPanels(sample, kind) {
  const twin = { task: sample.task, ...counterfactualsOf(sample)[kind] };
  const patched = sample.patched[kind];
  const title = `Counterfactual: ${KINDS[kind]}`;
  const against = (other) => (text, turn) => differences(text, turnsOf(other)[turn]?.content ?? "");
  const other = panel({
    title,
    where: [verbatim(`Its answer is ${token(twin.answer)}, not ${token(sample.answer)}. `), "The differences between a sample and its counterfactual are marked."],
    verdict: [handoverOf(patched)],
    plot: patched?.effects ? patchFigure(patched, `${sample.id} · ${sample.model} · ${title}`) : element("section", {}),
    program: [...promptOf(twin, against(sample)), definitions([["True answer", element("code", {}, token(twin.answer))]])],
    more: [],
  });
  const both = [samplePanel(sample, against(twin)), other];
  // Without a map, the prompts are what there is to compare.
  if (!patched?.effects) for (const own of both) own.children[1].before(own.children[2]);
  return both;
}

function handoverOf(patched) {
  if (!patched) return "This pair was not run in this model. The config's counterfactuals section sets which are.";
  const { shift, noise, handover } = patched;
  const moved = `The change shifts the model ${Math.abs(shift).toFixed(2)} logits ${shift < 0 ? "away from" : "towards"} the new answer`;
  const floor = noise === null ? "" : ` of ${noise.toFixed(2)}`;
  if (handover !== null) return `${moved}, above the noise${floor}. The last token holds the answer from layer ${handover} on: the hand-over.`;
  if (shift < 0) return `${moved}. That is the wrong way, so there is nothing to locate.`;
  if (noise !== null && shift > noise) {
    return `${moved}, above the noise${floor}. This pair was not drawn for patching, so its hand-over is not known. `
      + "The config's counterfactuals.max_samples sets how many are.";
  }
  return `${moved}, which does not clear the noise${floor}, so there is nothing to locate.`;
}

// The pieces of `text` for `marked`. Words are matched one to one if both have as many.
function differences(text, other) {
  const [own, others] = [text, other].map((each) => each.match(/\w+|\W/gu) ?? []);
  if (own.length === others.length) return own.flatMap((word, at) => (word === others[at] ? [word, ""] : ["", word]));
  const shared = (left, right) => left.concat([null]).findIndex((word, at) => word !== right[at]);
  const start = shared(own, others);
  const end = own.length - shared(own.slice(start).toReversed(), others.slice(start).toReversed());
  return [own.slice(0, start), own.slice(start, end), own.slice(end)].map((words) => words.join(""));
}

function patchFigure({ effects, handover, tokens, map }, title) {
  const labels = (tokens ?? []).map((text) => plain(token(text)));
  const mapHeight = map ? 18 * labels.length + 30 : 0;
  const split = mapHeight / (mapHeight + 140);
  const make = () => {
    const data = [{ y: effects, mode: "lines+markers", name: "", marker: { size: 4 }, hovertemplate: "layer %{x}: %{y:.3f}" }];
    const layout = {
      margin: { t: 44, b: 38, l: 44, r: 92 }, showlegend: false,
      xaxis: layerAxis(effects.length, map ? "y2" : "y"),
      yaxis: { domain: [split, 1], fixedrange: true, dtick: 0.5 },
      annotations: [
        { ...panelTitle("Effect of patching the last token", 1), yshift: 20 },
        { text: `Hand-over ${handover}`, x: handover, yref: "paper", y: 1, yanchor: "bottom", showarrow: false },
      ],
      shapes: (map ? ["y", "y2"] : ["y"]).map((axis) => (
        { type: "line", x0: handover, x1: handover, yref: `${axis} domain`, y0: 0, y1: 1, line: { color: "#444", width: 1.2 } })),
    };
    if (!map) return { data, layout };
    const top = split * (1 - 30 / mapHeight);
    data.push({
      type: "heatmap", name: "", z: map, yaxis: "y2", zmin: -1, zmax: 1,
      colorscale: DATA.effect_colours,
      colorbar: { title: { text: "Effect", side: "right" }, thickness: 12, outlinewidth: 0, y: 0, yanchor: "bottom", len: top, ypad: 0 },
      text: map.map((row, index) => row.map(() => labels[index])),
      hovertemplate: "layer %{x}, token %{text}: %{z:.3f}",
    });
    layout.yaxis2 = {
      domain: [0, top], range: [labels.length - 0.5, -0.5], fixedrange: true, automargin: true,
      tickvals: [...labels.keys()], ticktext: labels, tickfont: { size: 10 }, showgrid: false, zeroline: false,
    };
    layout.annotations.push(panelTitle("Each token, from the change on", top));
    return { data, layout };
  };
  const caption = "The model runs on the counterfactual, with one layer's output at one token patched in from the sample. An effect of 1 restores the sample's answer."
    + (map ? "" : " The config's counterfactuals.map sets which pairs also get a map over tokens.");
  const drawn = figure({ title, natural: mapHeight + 220, make, caption });
  drawn.classList.add("patching");
  return drawn;
}
