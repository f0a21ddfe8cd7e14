"""The search finds a circuit that is there, and no verdict supports one that is not."""

import json
from functools import cache

import numpy as np
import polars as pl
import pytest
from circuit_cases import MIXED, WIRES, digit_pairs, pair, tiny_model, wired_model
from legibility import assert_printable
from polars.testing import assert_frame_equal

import brewlens
from brewlens import BrewlensError
from brewlens.causal.circuits import numbered, split
from brewlens.engine.circuits import search
from brewlens.engine.circuits.batch import taken_apart
from brewlens.engine.circuits.graph import Graph
from brewlens.engine.patching.pairs import Pair, encode_pairs

PAIRS = digit_pairs()
EVERY_EDGE = Graph(2, 4, 32, False).names(np.arange(Graph(2, 4, 32, False).n_edges))


@cache
def found():
    return brewlens.find_circuit(wired_model(), PAIRS[:32], size=3)


def verdicts(checked):
    return checked.findings["verdict"].to_list()


def test_the_wired_circuit_is_found_and_supported():
    circuit = found()
    assert set(circuit.edges["sender", "receiver"].rows()) == set(WIRES)
    assert circuit.edges["frequency"].to_list() == [1, 1, 1]
    # Three edges in a row share the effect equally.
    assert circuit.edges["score"].to_list() == pytest.approx([1 / 3] * 3, abs=0.05)
    assert circuit.findings["claim"].to_list() == ["sufficient", "necessary"]
    assert verdicts(circuit) == ["supported", "supported"]
    assert circuit.findings["n"].to_list() == [8, 8]
    reached = dict(circuit.checked.table["arm", "faithfulness"].rows())
    expected = {"circuit": 1, "mean_ablation": 1, "random": 0, "cut": 0, "random_cut": 1}
    assert {arm: reached[arm] for arm in expected} == pytest.approx(expected, abs=0.1)
    assert_printable(circuit.curve_figure)
    assert_printable(circuit.checked.figure)
    assert circuit.curve_figure().axes[0].lines[0].get_xdata().tolist() == [1, 2, 3, 6, 12]


@pytest.mark.parametrize("metric", ["logit_diff", "prob_diff", "kl"])
def test_the_smallest_faithful_circuit_is_the_wired_one(metric):
    pairs = pl.DataFrame(PAIRS[:6])
    if metric == "kl":
        pairs = pairs.select("prompt", "counterfactual")
    circuit = brewlens.find_circuit(wired_model(), pairs, None, 0.8, metric=metric, held_out=0)
    assert set(circuit.edges["sender", "receiver"].rows()) == set(WIRES)
    assert verdicts(circuit) == ["cannot_tell", "cannot_tell"]


def test_another_circuit_is_denied():
    edges = [("input", "a0.h1<v>"), ("a0.h1", "m1"), ("m1", "logits")]
    checked = brewlens.check_circuit(wired_model(), PAIRS[:12], edges=edges)
    assert verdicts(checked) == ["not_supported", "not_supported"]


def test_the_mask_makes_smaller_errors_than_the_ranking():
    model = tiny_model("llama", 3)
    pairs = encode_pairs(model, PAIRS[:8])
    with taken_apart(model) as network:
        own = search.Search(network, pairs, np.arange(8), "kl", 0)
        ranked, learned = (
            own.faithfulness(network.graph.connected(order, 25))
            for order in (own.screened.order, own.of_size(25))
        )
    assert learned > ranked + 0.02


def test_frequency_tells_steady_edges_from_those_that_one_pair_brings():
    parts = np.array([[1.0, 0, 0.5]] * 15 + [[1, 12, 0.5]], np.float32)
    steady, lucky = search.Screened(parts).frequency(np.array([0, 1]), 0)
    # A resample holds a given one of 16 pairs with a chance of 1 - (15/16)**16.
    assert steady > 0.95
    assert lucky == pytest.approx(0.64, abs=0.15)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("answers", ["many", "two"])
def test_a_random_model_supports_not_even_all_of_its_edges(seed, answers):
    # With two answers it moves them alike in every pair, which is no sign that it does a task.
    pairs = PAIRS if answers == "many" else [pair(1, 2, f"{n} x={{}} y=") for n in range(10, 30)]
    checked = brewlens.check_circuit(tiny_model("llama", seed=seed), pairs, edges=EVERY_EDGE)
    assert checked.faithfulness == pytest.approx(1, abs=1e-3)
    assert verdicts(checked) == ["cannot_tell", "cannot_tell"]
    assert "do not show that the model does the task" in checked.findings["sentence"][0]


@pytest.mark.parametrize("seed", range(3))
def test_answers_that_are_noise_support_no_circuit(seed):
    swapped = np.random.default_rng(seed).random(len(PAIRS)) < 0.5
    pairs = [
        row | {"answer": row["counterfactual_answer"], "counterfactual_answer": row["answer"]}
        if swap
        else row
        for row, swap in zip(PAIRS, swapped, strict=True)
    ]
    assert "supported" not in verdicts(brewlens.check_circuit(wired_model(), pairs, edges=WIRES))


def test_pairs_that_chose_a_circuit_never_judge_it(tmp_path, caplog):
    found().save(path := tmp_path / "circuit.json")
    checked = brewlens.check_circuit(wired_model(), PAIRS, path)
    held = found().checked.pairs["pair"].to_list()
    assert checked.pairs.filter("judges")["pair"].to_list() == [*held, *range(32, 45)]
    assert checked.findings["n"].to_list() == [21, 21]
    assert "24 of 45 pairs chose this circuit" in caplog.text
    mirrored = [pair(row["counterfactual_answer"], row["answer"]) for row in PAIRS[:32]]
    seen = [row for index, row in enumerate(mirrored) if index not in held]
    assert verdicts(brewlens.check_circuit(wired_model(), seen, found())) == ["cannot_tell"] * 2


def test_copies_and_groups_stay_on_one_side():
    pairs = [Pair([i], [i + 100], 0, 1) for i in range(8)] + [Pair([100], [0], 1, 0)]
    grouped = numbered(pairs, [None, "a", "a", None, None, None, None, "b", "b"])
    for seed in range(10):
        _, held = ({each.place for each in side} for side in split(grouped, 0.5, seed))
        assert 3 <= len(held) <= 6
        assert all(len(held & group) in (0, len(group)) for group in ({1, 2}, {0, 7, 8}))


def test_a_saved_circuit_is_mibs_json_and_loads_again(tmp_path):
    path = tmp_path / "circuit.json"
    for _ in range(2):
        found().save(path)
    saved = json.loads(path.read_text())
    assert saved["cfg"] == {"n_layers": 2, "n_heads": 4, "d_model": 64, "parallel_attn_mlp": False}
    assert set(saved["edges"]) == set(map("->".join, EVERY_EDGE))
    inside = {
        kind: {n for n, e in saved[kind].items() if e["in_graph"]} for kind in ("nodes", "edges")
    }
    assert inside["edges"] == set(map("->".join, WIRES))
    assert inside["nodes"] == {"input", "a0.h1", "a1.h2", "logits"}
    assert_frame_equal(brewlens.load_circuit(path).edges, found().edges)
    with pytest.raises(BrewlensError, match=r"width 64, and this one has .* width 32"):
        brewlens.check_circuit(tiny_model("gpt2"), MIXED, path)


def test_unequal_pairs_are_left_out_and_counted(caplog):
    pairs = [*PAIRS[:2], PAIRS[2] | {"counterfactual": "x=3 yy="}, *PAIRS[3:6]]
    checked = brewlens.check_circuit(wired_model(), pairs, edges=found().edges)
    assert (checked.left_out, checked.pairs["pair"].to_list()) == (1, [0, 1, 3, 4, 5])
    assert "1 of the pairs had unequal lengths" in checked.findings["sentence"][0]
    assert "Leaving out 1 of 6 pairs" in caplog.text


def test_batches_and_kept_baselines_change_nothing(monkeypatch):
    model = tiny_model("gpt2")
    monkeypatch.setattr(search, "_STEPS", 3)
    usual = brewlens.find_circuit(model, [*MIXED, *PAIRS[2:6]], size=9)
    monkeypatch.setattr(model.batcher, "tokens", 1)
    monkeypatch.setattr(search, "_KEPT_PAIRS", 0)
    singly = brewlens.find_circuit(model, [*MIXED, *PAIRS[2:6]], size=9)
    assert_frame_equal(singly.edges, usual.edges, abs_tol=1e-4)
    assert_frame_equal(singly.checked.table, usual.checked.table, abs_tol=1e-3)


@pytest.mark.parametrize(
    ("call", "options", "message"),
    [
        ("check", {}, "exactly one of"),
        ("check", {"circuit": WIRES}, "Give a list as `edges"),
        ("check", {"nodes": "m0"}, "Give a list, even of one"),
        ("check", {"nodes": ["a2.h0"]}, "no node 'a2.h0'. It has 2 layers of 4 heads"),
        ("check", {"edges": [("input", "a0.h1")]}, "receivers are named like 'a1.h3<q>'"),
        ("check", {"edges": [("m1", "m0")]}, "no edge from m1 to m0"),
        ("check", {"edges": ("input", "m0")}, "'input' is not an edge"),
        ("check", {"nodes": [], "metric": "loss"}, "Unknown metric"),
        ("find", {"size": 0}, "whole number from 1 on"),
        ("find", {"size": 10**6}, "This model has 110 edges"),
        ("find", {"size": 3, "faithfulness": 0.9}, "not both"),
        ("find", {"faithfulness": 90}, "between 0 and 1"),
        ("find", {"held_out": 8}, "between 0 and 1"),
        ("find", {"pairs": [pair(1, 2) | {"counterfactual": "x=1 y="}]}, "the same as its"),
        ("find", {"pairs": [pair(1, 2) | {"counterfactual": "y="}]}, "and none is: pair 0"),
    ],
)
def test_bad_arguments_are_refused_with_the_fix(call, options, message):
    with pytest.raises(BrewlensError, match=message):
        getattr(brewlens, f"{call}_circuit")(wired_model(), **{"pairs": MIXED} | options)
