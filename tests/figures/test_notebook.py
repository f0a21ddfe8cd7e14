"""What a notebook shows of each object that a public call returns."""

import re

import pytest
from legibility import assert_printable
from tiny import tiny_module, tiny_tokenizer

import brewlens
from brewlens.engine.generation.replies import Reply

ROWS = [{"prompt": f"<b>x={n % 10}+{n // 10};\nx=", "answer": str(n % 2)} for n in range(30)]
PROMPTS = [row["prompt"] for row in ROWS]
PAIRS = [
    {"prompt": f"x={n};y=x;y=", "counterfactual": f"x={n + 1};y=x;y="}
    | {"answer": str(n), "counterfactual_answer": str(n + 1)}
    for n in range(8)
]
STEPS = [
    row | {"reasoning": ["a first step that is long enough to be cut;", "x=1;"]} for row in ROWS
]
PICTURED = {
    "trace": lambda m: brewlens.trace(m, PROMPTS[0], answer=1),
    "tokens": lambda m: brewlens.trace(m, PROMPTS[0], answer="1", answers="open"),
    "patch_map": lambda m: brewlens.patch_map(m, PAIRS),
    "heads": lambda m: brewlens.patch_map(m, PAIRS, "head"),
    "attention": lambda m: brewlens.attention_pattern(m, PROMPTS[0], 1, 1),
    "probe": lambda m: brewlens.probe(m, ROWS, folds=2),
    "circuit": lambda m: brewlens.find_circuit(m, PAIRS, size=20),
    "check": lambda m: brewlens.check_circuit(m, PAIRS, nodes=["m0", "a1.h1"]),
    "steps": lambda m: brewlens.trace_steps(m, STEPS[:3], "x=", ["0", "1"]),
    "one reasoning": lambda m: brewlens.trace_steps(m, STEPS[:1], "x=", ["0", "1"]),
}


@pytest.fixture(scope="module")
def model():
    return brewlens.load(tiny_module(), tokenizer=tiny_tokenizer())


@pytest.mark.parametrize("name", PICTURED)
def test_a_result_shows_its_picture_first_and_that_fits_a_column_and_a_page(model, name):
    result = PICTURED[name](model)
    assert re.match("<div[^>]*><img ", result._repr_html_())
    assert "<b>" not in result._repr_html_()
    assert_printable(result.figure)


def test_a_result_without_a_picture_says_what_it_holds(model):
    states = model.capture(PROMPTS)
    shown = [
        (model, f"{model.n_layers} layers"),
        (states, str(list(states.hidden.shape))),
        (states.output, "[30, 10]"),
        (model.decode(states.hidden, "x="), f"[30, {model.n_layers}, 10]"),
        (brewlens.fit_probes(states.hidden, [n % 2 for n in range(30)]), "2 classes"),
        (brewlens.fit_readout(model, ROWS, ["0", "1"]), "`predict`"),
        (model.generate(PROMPTS * 2, max_new_tokens=1), "first 50 of 60"),
        (Reply("<b>$", [1], "stop"), "&lt;b&gt;$"),
    ]
    for result, words in shown:
        assert words in result._repr_html_()
