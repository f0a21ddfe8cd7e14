// One sample: its verdict, plot, prompt, scores and interventions.

// Every panel has these four parts, so that two can stand level with each other.
function panel({ title, label, where, verdict, plot, program, more }) {
  const heading = element("h2", {}, ...breakable(/^\d+$/.test(title) ? `Sample ${title}` : title));
  const header = element("header", {}, heading, element("p", { className: "quiet" }, ...where));
  header.append(element("p", { className: "verdict" }, ...verdict));
  const parts = [plot, element("section", {}, ...program), element("section", { className: "more" }, ...more)];
  // In a narrow window two panels' parts alternate, and each then says whose it is.
  for (const part of parts) part.dataset.of = label ?? title;
  return element("article", {}, header, ...parts);
}

// `split(text, turn)` cuts a text of the prompt into pieces for `marked`.
function samplePanel(sample, split = (text) => [text]) {
  const { title, dimensions } = DATA.tasks[sample.task];
  const levels = dimensions.map(([name], index) => `${name}:\u00a0${sample.levels[index]}`);
  const outcome = element("strong", {}, `${outcomeName(sample.outcome)}. `);
  const task = [title, ...levels].join(" · ");
  const lenses = Object.keys(sample.lenses).map((name) => DATA.lens_names[name]);
  return panel({
    title: sample.id,
    label: `${sample.id} · ${sample.model}`,
    // The glossary describes the built-in tasks. A user's "depth" may be anything.
    where: [element(MODELS.length > 1 ? "b" : "span", {}, verbatim(sample.model)), " · ", MEANINGS.has(title) ? task : verbatim(task)],
    verdict: [outcomeDot(sample.outcome), outcome, explanation(sample)],
    plot: lensFigure(sample),
    program: [
      ...promptOf(sample, split), ...reasoningOf(sample), definitions(facts(sample)),
      element("div", { className: "lenses verbatim" }, element("h3", {}, "The lenses in the plot"),
        definitions(lenses.map((name) => [name, note(MEANINGS.get(name), "span")]))),
    ],
    more: [
      topAnswers(sample), element("h3", {}, "Interventions"), ...interventions(sample),
      element("h3", {}, "Scores that guess the outcome without the true answer"), ...scoresOf(sample),
    ],
  });
}

function scoresOf(sample) {
  if (sample.no_scores) return [note(`None: ${sample.no_scores === sample.no_probe ? "they need a probe" : sample.no_scores}.`)];
  return [note("The scores may disagree. Each fold of the samples has its own cut, so a cut may be a range."), definitions(scoreRows(sample))];
}

// A chat's messages, without the template that each model puts around them. A plain prompt has no role.
function turnsOf({ task, prompt, messages }) {
  const { chat } = DATA.tasks[task];
  if (!chat && !messages) return [{ content: prompt }];
  const turns = [...messages ?? [{ role: "user", content: prompt }]];
  if (chat?.system && turns[0].role !== "system") turns.unshift({ role: "system", content: chat.system });
  if (chat?.reply && turns.at(-1).role !== "assistant") turns.push({ role: "assistant", content: chat.reply });
  return turns;
}

function promptOf(sample, split) {
  const turns = turnsOf(sample);
  const texts = turns.map(({ role, content }, turn) => {
    const text = element("pre", {}, ...marked(split(content, turn)));
    return role ? element("div", { className: "message" }, note(role), text) : text;
  });
  return [element("h3", {}, turns[0].role ? "Chat" : "Prompt"), ...texts];
}

// What the model wrote before its answer was read, in a task that lets it.
function reasoningOf({ task, reasoning, cut_off }) {
  const settings = DATA.tasks[task].reasoning;
  if (!settings) return [];
  const limit = `Cut off at the limit of ${number(settings.max_tokens)} tokens, so the answer is read in mid-thought.`;
  return [
    element("h3", {}, "The model's reasoning"),
    reasoning.trim() ? element("pre", { className: "reasoning", tabIndex: 0 }, reasoning) : note("It wrote nothing."),
    ...(cut_off ? [element("p", { className: "wrong" }, limit)] : []),
    element("p", { className: "quiet" }, "The lenses read after the cue ", element("code", {}, token(settings.cue)), "."),
  ];
}

function facts(sample) {
  const { answer, output, correct, fpcl, fjc, choices } = sample;
  const hint = (text) => note(` (${text})`, "span");
  const given = [
    ...(choices ? [["Choices", ...choices.map((choice) => element("code", { className: "choice" }, choice))]] : []),
    ["True answer", element("code", {}, token(answer))],
    ["Model's output", verdictOn(output, correct)],
  ];
  if (!sample.lenses.csd) return given;
  // One lucky layer can set an onset, so each says how many more layers bear it out.
  const onset = (first, who, ...names) => {
    if (first === null) return ["none", hint(`${who} right at no layer`)];
    const count = 1 + names.map((name) => layersRight(sample, name))
      .reduce((all, own) => all.filter((layer) => own.includes(layer))).filter((layer) => layer > first).length;
    return [`layer ${first}`, hint(`${count > 1 ? `the first of ${count}` : "the only one"} at which ${who} right`)];
  };
  const onsets = sample.no_probe
    ? [["CSD onset", ...onset(sample.csd_onset, "CSD is", "csd")], ["Probe", "none", hint(sample.no_probe)]]
    : [
      ["FPCL", ...onset(fpcl, "the probe is", "probe")],
      ["FJC", ...onset(fjc, "both probe and CSD are", "probe", "csd")],
      ["Brewing", fjc === null ? "none" : `${fjc - fpcl} layer${fjc - fpcl === 1 ? "" : "s"}`, hint("from FPCL to FJC")],
    ];
  return [...given, ...onsets, ["Tail confidence", confidence(sample), hint(`CSD counts as sure from ${CUT}`)]];
}

// The plot's dots, for those who cannot hover over it. Open answers get their rank and top tokens.
function topAnswers(sample) {
  const { open } = DATA.tasks[sample.task];
  const share = (perMille) => ` (${(perMille / 1000).toFixed(3)})`;
  const cell = (lens, layer) => {
    const { names, truth } = rowsOf(sample, lens);
    const top = lens.top[layer];
    if (!lens.rank) return element("span", {}, verdictOn(names[top], top === truth), share(lens.per_mille[top][layer]));
    const tokens = lens.tokens[layer].map((text, at) =>
      element("code", { className: "choice", title: share(lens.token_per_mille[layer][at]).trim() }, token(text)));
    const rank = element("span", { className: top === truth ? "right" : "" }, `${top === truth ? "✓ " : ""}rank ${number(lens.rank[layer])}`);
    return element("span", {}, rank, note(` log p ${lens.log_prob[layer].toFixed(2)}`, "span"), element("div", {}, ...tokens));
  };
  const lenses = Object.values(sample.lenses);
  const body = lenses[0].top.map((_, layer) => [`${layer}`, ...lenses.map((lens) => cell(lens, layer))]);
  const head = ["Layer", ...Object.keys(sample.lenses).map((name) => DATA.lens_names[name])];
  const summary = element("summary", {}, open ? "The answer's rank and the top tokens, by layer" : "Each layer's top answer, as a table");
  return element("details", { className: open ? "tokens" : "experiments", open }, summary, element("div", {}, table(head, body)));
}
