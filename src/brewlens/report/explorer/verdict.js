// Why a sample has its outcome, and what its scores suggest.

const CUT = DATA.criteria.misresolved_confidence;
const SURE = DATA.criteria.probe_confidence;
const PROBE_RIGHT = `the probe's top answer is the true one${SURE ? `, with probability ${SURE} or more` : ""}`;
// A score's symbol, and the outcome that it suggests on one side of its cut.
const SCORES = {
  rho: ["ρ", "above", "Resolved"],
  mu: ["μ", "above", "Misresolved"],
  omega: ["ω", "above", "Overprocessed"],
  s_hat: ["ŝ", "below", "No brewing"],
};

function explanation(sample) {
  if (!sample.lenses.csd) return "The prompt is its own CSD target, so CSD says nothing. Give the row a question that leaves out the problem.";
  const anyway = sample.correct ? " The model's output is right all the same." : "";
  if (sample.outcome === "no_brewing") return `There is no layer where ${PROBE_RIGHT}.${anyway}`;
  const [onset, right, never] = sample.no_probe
    ? [sample.csd_onset, "There is no probe. CSD is right", "There is no probe, and CSD is right at no layer."]
    : [sample.fjc, "Probe and CSD are both right", "Probe and CSD are never right at the same layer."];
  if (onset === null) return `${never} ${tailOf(sample)}${anyway}`;
  if (!sample.correct) return `${right} at layer ${onset}, but the model's output is wrong. ${lossOf(sample)}`;
  const wrong = wrongFrom(sample, "csd");
  return `${right} at layer ${onset}, and so is the model's output.${wrong ? ` Yet CSD is wrong from layer ${wrong} on.` : ""}`;
}

// For a lens that is right somewhere: the layer from which it stays wrong, or null if it ends right.
function wrongFrom(sample, name) {
  const next = layersRight(sample, name).at(-1) + 1;
  return next < sample.lenses[name].top.length ? next : null;
}

// The stored cause looks at CSD, and at where both lenses agree. This also says what each does alone.
function lossOf(sample) {
  const [csd, probe] = ["csd", "probe"].map((name) => sample.lenses[name] && wrongFrom(sample, name));
  const decoded = layersRight(sample, "csd").length;
  const end = csd ? `CSD is wrong from layer ${csd} on` : "CSD is right at the last layer";
  return {
    lucky_layer: decoded > 1
      ? `They agree at no other layer, but CSD alone is right at ${decoded} of ${sample.lenses.csd.top.length} layers. ${end}.`
      : `CSD is right at no other layer, so it may be luck, with nothing to lose. ${end}.`,
    outside_answers: `The model writes ${token(sample.output)}, which is none of the task's answers. ${end}.`,
    outvoted: `The answer is not lost: ${end}, where the model's prior for ${token(sample.output)} outvotes it.`,
    erased: probe === null
      ? `${end}, but the probe reads the answer at the last layer: it is still there, and the model no longer uses it.`
      : `The answer is lost at layer ${Math.max(csd, probe ?? 0)}: ${end}${probe ? `, and the probe from layer ${probe} on` : ""}.`,
  }[sample.cause];
}

function tailOf(sample) {
  const start = DATA.tail_start[sample.model];
  const { csd } = sample.lenses;
  const { names } = rowsOf(sample, csd);
  const tail = (csd.tokens?.map(([text]) => text) ?? csd.top.map((row) => names[row])).slice(start);
  const favourite = sample.tail_answer;
  const leads = tail.filter((text) => text === favourite).length;
  const side = sample.outcome === "misresolved" ? "which reaches" : "which is under";
  return `From layer ${start} on, CSD favours ${token(favourite)}${favourite === sample.answer ? ", the true answer" : ""}. `
    + `That is its top answer at ${leads} of ${tail.length} layers, with a mean probability of `
    + `${confidence(sample)}, ${side} the cut of ${CUT}.`;
}

// Rounded down, so that it never seems to reach a cut that it misses.
function confidence(sample) {
  return (Math.floor(sample.tail_confidence * 1000) / 1000).toFixed(3);
}

function scoreRows(sample) {
  return Object.entries(SCORES).map(([name, [symbol, side, outcome]]) => {
    const value = sample.scores[name];
    return [symbol, value.toPrecision(3), note(` ${suggestion(value, DATA.cuts[name], side, outcome)}`, "span")];
  });
}

// `cuts` are the lowest and the highest of the folds' cuts.
function suggestion(value, cuts, side, outcome) {
  if (!cuts) return "has no cut in this run.";
  const cut = `its cut of ${[...new Set(cuts.map((end) => end.toPrecision(2)))].join(" to ")}`;
  if (value >= cuts[0] && value <= cuts[1]) return `is at ${cut}, so it may or may not suggest ${outcome}.`;
  const found = value > cuts[1] ? "above" : "below";
  return `is ${found} ${cut}, so it ${found === side ? "suggests" : "does not suggest"} ${outcome}.`;
}
