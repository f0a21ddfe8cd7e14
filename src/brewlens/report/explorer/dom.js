// Users' text enters the page only through `element` and `append`, which never parse HTML.

const byId = (id) => document.getElementById(id);

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function outcomeName(outcome) {
  return outcome[0].toUpperCase() + outcome.slice(1).replace("_", " ");
}

function outcomeDot(outcome) {
  const dot = element("span", { className: "dot" });
  dot.style.background = DATA.outcome_colours[outcome];
  return dot;
}

// Quotes and escapes appear only where a token would otherwise be invisible.
function token(text) {
  return /^\S+$/.test(text) ? text : JSON.stringify(text);
}

function verdictOn(text, correct) {
  const className = correct ? "right" : "wrong";
  return element("span", { className }, correct ? "✓ " : "✗ ", element("code", {}, token(text)));
}

async function unpack(base64) {
  const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return new Response(stream).json();
}
