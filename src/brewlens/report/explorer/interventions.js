// What the model said after each edit of a sample, beside the shams.

const EXPERIMENTS = {
  patching: ["Patching", "A state near FJC goes into a prompt that leaves out the problem. The result is the top token of the whole vocabulary."],
  skipping: ["Layer skipping", "The state at FJC goes into a later layer. The result is the top answer."],
  reinjection: ["Re-injection", "The state at FPCL goes into a late layer. The result is the top answer."],
};
const ARMS = { treatment: "Edited", none: "No edit", random_donor: "Random donor", scale_only: "Scaling only" };

function interventions(sample) {
  if (sample.unserved) return [note("None apply: they need one set of single-token answers.")];
  if (!DATA.causal_models.includes(sample.model)) {
    return [note("None were run on this model. The config key causal.models chooses the models. In a notebook, call study.intervene().")];
  }
  const tables = Object.entries(sample.trials).map(([name, conditions]) => {
    const [title, meaning] = EXPERIMENTS[name] ?? [name, ""];
    return element("div", {}, element("h4", {}, title), note(meaning), trialTable(conditions));
  });
  if (!tables.length) {
    const eligible = ["resolved", "overprocessed", "unresolved"].includes(sample.outcome);
    return [note(eligible
      ? "This sample was not drawn for any. The config's causal section sets how many are."
      : "None apply: they need a sample that is Resolved, Overprocessed or Unresolved.")];
  }
  return [
    note("What the model said after each edit. The columns after Edited are shams, which should not work: no edit, the state of a donor with another answer, and a blend that adds nothing."),
    element("div", { className: "experiments" }, ...tables),
  ];
}

function trialTable(conditions) {
  const arms = Object.keys(ARMS).filter((arm) => conditions.some((condition) => arm in condition.arms));
  const body = conditions.map(({ target, source_layer, layer, mode, alpha, arms: results }) => [
    target,
    source_layer === layer ? `${layer}` : `${source_layer} → ${layer}`,
    mode === "blend" ? `blend ${alpha}` : mode.replace("_", " "),
    ...arms.map((arm) => (arm in results ? verdictOn(...results[arm]) : "")),
  ]);
  return table(["Into", "Layer", "Mode", ...arms.map((arm) => ARMS[arm])], body);
}
