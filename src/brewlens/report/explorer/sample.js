// The selected sample: its verdict, prompt, scores and interventions.

const SCORES = {
  rho: ["ρ", "high suggests Resolved"],
  mu: ["μ", "else high suggests Misresolved"],
  omega: ["ω", "else high suggests Overprocessed"],
  s_hat: ["ŝ", "else low suggests No brewing"],
};
const EXPERIMENTS = {
  patching: ["Patching", "A state near FJC goes into a prompt without the code. The result is the top token of the whole vocabulary."],
  skipping: ["Layer skipping", "The state at FJC goes into a later layer. The result is the top answer."],
  reinjection: ["Re-injection", "The state at FPCL goes into a late layer. The result is the top answer."],
};
const ARMS = { treatment: "Edited", none: "No edit", random_donor: "Random donor", scale_only: "Scaling only" };

function showSample(sample) {
  const task = DATA.tasks[sample.task];
  const levels = task.dimensions.map(([name], index) => `${name} ${sample.levels[index]}`);
  byId("title").textContent = sample.id;
  byId("where").textContent = [sample.model, task.title, ...levels].join(" · ");
  const outcome = element("strong", {}, `${outcomeName(sample.outcome)}. `);
  byId("verdict").replaceChildren(outcomeDot(sample.outcome), outcome, explanation(sample));
  byId("prompt").textContent = sample.prompt;
  define(byId("facts"), facts(sample));
  define(byId("scores"), Object.entries(SCORES).map(([name, [symbol, hint]]) => [
    symbol, sample.scores[name].toFixed(3), element("span", { className: "quiet" }, ` (${hint})`),
  ]));
  byId("interventions").replaceChildren(element("h3", {}, "Interventions"), ...interventions(sample));
  drawLenses(sample);
}

function explanation({ outcome, fjc, correct }) {
  const joint = `Probe and CSD are both right at layer ${fjc}`;
  const never = "Probe and CSD are never right at the same layer, and in the tail window CSD";
  const anyway = correct ? " The model's output is right all the same." : "";
  return {
    resolved: `${joint}, and so is the model's output.`,
    overprocessed: `${joint}, but the model's output is wrong.`,
    misresolved: `${never} settles on one answer.${anyway}`,
    unresolved: `${never} settles on no answer.${anyway}`,
    no_brewing: `The probe is right at no layer.${anyway}`,
  }[outcome];
}

function facts({ answer, output, correct, fpcl, fjc, tail_confidence }) {
  const layer = (index) => (index === null ? "none" : `layer ${index}`);
  const cut = element("span", { className: "quiet" }, ` (the cut is ${DATA.misresolved_confidence})`);
  return [
    ["True answer", element("code", {}, token(answer))],
    ["Model's output", verdictOn(output, correct)],
    ["FPCL", layer(fpcl)],
    ["FJC", layer(fjc)],
    ["Brewing", fjc === null ? "undefined without FJC" : `${fjc - fpcl} layer${fjc - fpcl === 1 ? "" : "s"}`],
    ["Tail confidence", tail_confidence.toFixed(3), cut],
  ];
}

function define(list, rows) {
  const terms = rows.flatMap(([term, ...value]) => [element("dt", {}, term), element("dd", {}, ...value)]);
  list.replaceChildren(...terms);
}

function interventions(sample) {
  const note = (text) => element("p", { className: "quiet" }, text);
  if (!DATA.causal_models.includes(sample.model)) {
    return [note("None were run on this model. The config key causal.models chooses the models.")];
  }
  const tables = Object.entries(sample.trials).map(([name, conditions]) => {
    const [title, meaning] = EXPERIMENTS[name];
    return element("div", {}, element("h4", {}, title), note(meaning), trialTable(conditions));
  });
  if (!tables.length) {
    const eligible = ["resolved", "overprocessed", "unresolved"].includes(sample.outcome);
    return [note(eligible
      ? "This sample was not drawn for any. The config's causal section sets how many are."
      : "None apply: they need a sample that is Resolved, Overprocessed or Unresolved.")];
  }
  return [
    note("What the model said after each edit. The columns after Edited are sham controls: no edit, the state of a sample with another answer, and the blend's scaling alone."),
    element("div", { className: "experiments" }, ...tables),
  ];
}

function trialTable(conditions) {
  const arms = Object.keys(ARMS).filter((arm) => conditions.some((condition) => arm in condition.arms));
  const row = (tag, cells) => element("tr", {}, ...cells.map((cell) => element(tag, {}, cell)));
  const body = conditions.map(({ target, source_layer, layer, mode, alpha, arms: results }) => row("td", [
    target,
    source_layer === layer ? `${layer}` : `${source_layer} → ${layer}`,
    mode === "blend" ? `blend ${alpha}` : mode.replace("_", " "),
    ...arms.map((arm) => (arm in results ? verdictOn(...results[arm]) : "")),
  ]));
  const head = row("th", ["Into", "Layer", "Mode", ...arms.map((arm) => ARMS[arm])]);
  return element("table", {}, element("thead", {}, head), element("tbody", {}, ...body));
}
