// Why a sample has its outcome, and what the page's terms mean.

const CUT = DATA.criteria.misresolved_confidence;
const SURE = DATA.criteria.probe_confidence;
const PROBE_RIGHT = `the probe's top answer is the true one${SURE ? `, with probability ${SURE} or more` : ""}`;
const TERMS = [
  ["Lens", "A way to read an answer from one layer's state at the prompt's last token. Layers count from 0."],
  ["Probe", "A linear classifier, trained on other samples. It shows whether the answer is there at all. (other) is its class for answers outside the task's."],
  ["CSD", "Context-Stripped Decoding: the state goes into a prompt that has only the question, and the model's later layers decode it. It shows whether the model can use what is there."],
  ["Logit lens", "The model's output head, applied straight to the state."],
  ["Tuned lens", "The output head, after a linear map that was trained on plain text to foresee the last layer. Only some runs have one."],
  ["Rank", "For an open answer: the place of its first token in the whole vocabulary, where 1 is best. log p is that of the whole answer."],
  ["FPCL", `First probe-correct layer: the first where ${PROBE_RIGHT}. One lucky layer is enough to set it.`],
  ["FJC", "First joint-correct layer: the first where probe and CSD are both right. Brewing is the layers from FPCL to FJC."],
  ["CSD onset", "The first layer where CSD is right. It stands in for FJC where answers recur too rarely to train a probe."],
  ["Tail confidence", "The tail window is the model's last layers. This is CSD's highest mean probability for one answer there."],
  ["Resolved", "Has an FJC, and the model's output is right."],
  ["Overprocessed", "Has an FJC, but the output is wrong. The answer need not have been lost: the verdict says."],
  ["Misresolved", `Has no FJC, and a tail confidence of ${CUT} or more.`],
  ["Unresolved", `Has no FJC, and a tail confidence under ${CUT}.`],
  ["No brewing", "Has no FPCL."],
  ["ρ, μ, ω, ŝ", "Scores that guess the outcome without the true answer. They are tried in this order, and the first to pass its cut decides. Cuts are fitted on this run, once a fold, so each has a range. The report's detection tables say how often the guess is right."],
  ["Twin", "The same computation written another way, such as a loop and its unrolled form."],
  ["Counterfactual", "The same prompt with one change that alters the answer: a literal changed, or two swapped."],
  ["Shift", "How far the change moves the model between the two answers, in logits. It counts if it is above the noise, which is what changes that leave the answer alone do."],
  ["Effect", "The model runs on the counterfactual, with one state taken from this sample. 0 is no change, and 1 is all the way back to this sample's answer."],
  ["Hand-over", "The layer from which the effect at the last token stays at 0.5 or more."],
];
const SCORES = {
  rho: ["ρ", "High if late CSD is sure and the probe agrees.", "above", "Resolved"],
  mu: ["μ", "High if it is sure and the probe disagrees.", "above", "Misresolved"],
  omega: ["ω", "High if CSD has sharpened and the probe agrees.", "above", "Overprocessed"],
  s_hat: ["ŝ", "How fast CSD sharpens, at most.", "below", "No brewing"],
};

function explanation(sample) {
  if (!sample.lenses.csd) return "The prompt is its own CSD target, so CSD says nothing. Give the row a question that does not state the problem.";
  const anyway = sample.correct ? " The model's output is right all the same." : "";
  if (sample.outcome === "no_brewing") return `There is no layer where ${PROBE_RIGHT}.${anyway}`;
  const [onset, right, never] = sample.no_probe
    ? [sample.csd_onset, "There is no probe. CSD is right", "There is no probe, and CSD is right at no layer."]
    : [sample.fjc, "Probe and CSD are both right", "Probe and CSD are never right at the same layer."];
  if (onset === null) return `${never} ${tailOf(sample)}${anyway}`;
  if (sample.correct) return `${right} at layer ${onset}, and so is the model's output.`;
  return `${right} at layer ${onset}, but the model's output is wrong. ${lossOf(sample)}`;
}

function lossOf(sample) {
  const { csd } = sample.lenses;
  const lastRight = csd.top.lastIndexOf(rowsOf(sample, csd).truth);
  const end = lastRight === csd.top.length - 1
    ? "CSD is right at the last layer"
    : `CSD is wrong from layer ${lastRight + 1} on`;
  return {
    lucky_layer: `${sample.no_probe ? "It is" : "They are both"} right at no other layer, so it may be luck, with nothing to lose. ${end}.`,
    outside_answers: `The model writes ${token(sample.output)}, which is none of the task's answers. ${end}.`,
    outvoted: `The answer is not lost: ${end}, where the model's prior for ${token(sample.output)} outvotes it.`,
    erased: `The answer is lost at layer ${sample.erased_layer}: ${end}.`,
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
  return Object.entries(SCORES).map(([name, [symbol, meaning, side, suggests]]) => {
    const ends = new Set(DATA.cuts[name]?.map((cut) => cut.toPrecision(2)));
    const rule = ends.size ? `Suggests ${suggests} ${side} ${[...ends].join(" to ")}.` : "This run gave it no cut.";
    return [symbol, sample.scores[name].toFixed(3), note(` ${meaning} ${rule}`, "span")];
  });
}
