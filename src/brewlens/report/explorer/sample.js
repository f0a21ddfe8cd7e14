// One sample: its verdict, plot, prompt, scores and interventions.

// Every panel has these four parts, so that two can stand level with each other.
function panel({ title, where, verdict, plot, program, more }) {
  const header = element("header", {}, element("h2", {}, title), note(where));
  header.append(element("p", { className: "verdict" }, ...verdict));
  return element(
    "article", {}, header, plot,
    element("section", {}, ...program),
    element("section", { className: "more" }, ...more),
  );
}

// `pieces` are those of the prompt, for `marked`.
function samplePanel(sample, pieces = [sample.prompt]) {
  const task = DATA.tasks[sample.task];
  const levels = task.dimensions.map(([name], index) => `${name} ${sample.levels[index]}`);
  const outcome = element("strong", {}, `${outcomeName(sample.outcome)}. `);
  return panel({
    title: sample.id,
    where: [sample.model, task.title, ...levels].join(" · "),
    verdict: [outcomeDot(sample.outcome), outcome, explanation(sample)],
    plot: lensFigure(sample),
    program: [
      ...promptOf(pieces), definitions(facts(sample)),
      element("h3", {}, "Scores that need no answer"), definitions(scoreRows(sample)),
    ],
    more: [topAnswers(sample), element("h3", {}, "Interventions"), ...interventions(sample)],
  });
}

function promptOf(pieces) {
  return [element("h3", {}, "Prompt"), element("pre", {}, ...marked(pieces))];
}

function facts(sample) {
  const { answer, output, correct, fpcl, fjc } = sample;
  const layer = (index) => (index === null ? "none" : `layer ${index}`);
  const hint = (text) => note(` (${text})`, "span");
  const brewing = fjc === null ? "none" : `${fjc - fpcl} layer${fjc - fpcl === 1 ? "" : "s"}`;
  return [
    ["True answer", element("code", {}, token(answer))],
    ["Model's output", verdictOn(output, correct)],
    ["FPCL", layer(fpcl), hint("first right: the probe")],
    ["FJC", layer(fjc), hint("first right: probe and CSD")],
    ["Brewing", brewing, hint("from FPCL to FJC")],
    ["Tail confidence", confidence(sample), hint(`the cut is ${CUT}`)],
  ];
}

// The plot's dots, for those who cannot hover over it.
function topAnswers(sample) {
  const cell = ({ top, per_mille }, layer) => {
    const answer = answerName(sample, top[layer]);
    const probability = (per_mille[top[layer]][layer] / 1000).toFixed(3);
    return element("span", {}, verdictOn(answer, answer === sample.answer), ` (${probability})`);
  };
  const lenses = Object.values(sample.lenses);
  const body = lenses[0].top.map((_, layer) => [`${layer}`, ...lenses.map((lens) => cell(lens, layer))]);
  const head = ["Layer", ...Object.keys(sample.lenses).map((name) => DATA.lens_names[name])];
  const summary = element("summary", {}, "Each layer's top answer, as a table");
  return element("details", { className: "experiments" }, summary, element("div", {}, table(head, body)));
}
