// What a sample can be put beside. A choice other than a pin carries over to the next sample.

const PINNED = "sample/";
// The address leaves out an empty value, so this turns off the comparison that a filter brings.
const NOTHING = "nothing";

// By the value that the address holds: a name, and the other sample or the kind of counterfactual.
function comparisons(sample, beside) {
  const found = new Map();
  if (sample.pair !== null) {
    const other = DATA.samples.find((each) => each !== sample && each.model === sample.model && each.pair === sample.pair);
    found.set("twin", { name: other ? `Its twin in ${DATA.tasks[other.task].title}` : "Its twin", other });
  }
  for (const kind of Object.keys(counterfactualsOf(sample))) {
    const name = `Its counterfactual, ${KINDS[kind]}${sample.patched[kind]?.effects ? " (patched)" : ""}`;
    found.set(`counterfactual/${kind}`, { name, kind });
  }
  for (const model of MODELS.filter((name) => name !== sample.model)) {
    found.set(`model/${model}`, { name: `Itself in ${model}`, other: BY_KEY.get(keyOf({ ...sample, model })) });
  }
  const pinned = beside?.startsWith(PINNED) && BY_KEY.get(beside.slice(PINNED.length));
  if (pinned) found.set(beside, { name: `Pinned: ${pinned.id}`, other: pinned });
  return found;
}

// A filter for hand-overs or patching maps shows what it found, unless the reader chose otherwise.
function broughtBy(having, sample) {
  const part = PAIR_PARTS[having];
  const kind = part && Object.keys(counterfactualsOf(sample)).find((name) => sample.patched[name]?.[part]);
  return kind && `counterfactual/${kind}`;
}

function showPanels(sample, asked, filters) {
  const brought = broughtBy(filters.having, sample);
  const beside = asked === NOTHING ? "" : asked || brought;
  const pattern = searchIn("prompt", filters);
  const choices = comparisons(sample, beside);
  const options = [...choices].map(([value, { name, other, kind }]) =>
    (other || kind ? [value, name] : [value, `${name} (not on this page)`, true]));
  const { other, kind } = choices.get(beside) ?? {};
  if (beside && !choices.has(beside)) options.push([beside, `${beside} (not for this sample)`, true]);
  fill(byId("beside"), [[brought ? NOTHING : "", "Nothing"], ...options], beside);
  const panels = kind
    ? counterfactualPanels(sample, kind)
    : [samplePanel(sample, pattern ? (text) => text.split(pattern) : undefined), ...(other ? [samplePanel(other)] : [])];
  for (const [id, part] of Object.entries({ title: "h2", verdict: ".verdict", prompt: "pre", plot: ".plot" })) {
    panels[0].querySelector(part).id = id;
  }
  panels.forEach(explainPanel);
  byId("panels").querySelectorAll(".plot").forEach((plot) => Plotly.purge(plot));
  byId("panels").replaceChildren(...panels);
}
