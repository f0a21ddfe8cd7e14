"""Circuits give what a pass written out from the weights gives, and so do their gradients."""

import numpy as np
import pytest
import torch
from circuit_cases import MIXED, PLAIN, SETTINGS, WrittenOut, tiny_model
from tiny import tiny_module, tiny_tokenizer

import brewlens
from brewlens.engine.circuits.batch import Batch, taken_apart
from brewlens.engine.circuits.graph import Graph
from brewlens.engine.circuits.measure import EdgeChoice, under_means
from brewlens.engine.passes import products
from brewlens.engine.patching.pairs import encode_pairs


def graph_of(name):
    return Graph(2, 4, 32, parallel=name == "gpt_neox")


def written_value(oracle, pair, mask, metric="logit_diff", baseline=None):
    logits, _ = oracle.run(pair.prompt, mask, baseline or oracle.run(pair.counterfactual)[1])
    if metric == "kl":
        own = oracle.run(pair.prompt)[0].log_softmax(0)
        return float((own.exp() * (own - logits.log_softmax(0))).sum())
    scores = logits.softmax(0) if metric == "prob_diff" else logits
    return float(scores[pair.answer] - scores[pair.counterfactual_answer])


@pytest.mark.parametrize("name", SETTINGS)
@pytest.mark.parametrize(
    ("share", "metric"), [(0.2, "logit_diff"), (0.7, "logit_diff"), (0.5, "kl")]
)
def test_any_edges_give_the_written_out_values(name, share, metric):
    model, graph = tiny_model(name), graph_of(name)
    oracle, rng = WrittenOut(model.module), np.random.default_rng(1)
    drawn = graph.names(np.flatnonzero(rng.random(graph.n_edges) < share))
    edges = [*drawn, ("input", "a0.h2<v>"), ("a0.h2", "logits")]
    found = brewlens.check_circuit(model, MIXED, edges=edges, metric=metric).pairs
    masks = {"value": dict.fromkeys(edges, 1), "prompt_value": None, "counterfactual_value": {}}
    pairs = encode_pairs(model, MIXED)
    for column, mask in masks.items():
        expected = [written_value(oracle, pair, mask, metric) for pair in pairs]
        np.testing.assert_allclose(found[column], expected, atol=1e-4)
    kl = [written_value(oracle, pair, masks["value"], "kl") for pair in pairs]
    np.testing.assert_allclose(found["kl"], kl, atol=1e-4)
    for end in ("prompt_value", "counterfactual_value"):
        assert (found["value"] - found[end]).abs().max() > 0.01


def test_nodes_stand_for_all_edges_among_them():
    model = tiny_model("llama")
    edges = [("input", "m0"), ("input", "logits"), ("m0", "logits"), ("a1.h3", "logits")]
    edges += [(sender, f"a1.h3<{letter}>") for sender in ("input", "m0") for letter in "qkv"]
    checked = brewlens.check_circuit(model, MIXED, nodes=["a1.h3", "m0"], metric="prob_diff")
    oracle, mask = WrittenOut(model.module), dict.fromkeys(edges, 1)
    expected = [written_value(oracle, p, mask, "prob_diff") for p in encode_pairs(model, MIXED)]
    np.testing.assert_allclose(checked.pairs["value"], expected, atol=1e-6)
    assert checked.table["edges"][0] == len(edges)


def test_mean_ablation_takes_each_senders_mean_by_place_from_the_end():
    model, graph = tiny_model("gpt2"), graph_of("gpt2")
    oracle, pairs = WrittenOut(model.module), encode_pairs(model, MIXED)
    # Nothing reaches m0, which then runs on its mean input.
    edges = [("input", "a1.h0<v>"), ("a1.h0", "logits"), ("m0", "a1.h0<q>"), ("m0", "logits")]
    every = [oracle.run(ids)[1] for pair in pairs for ids in (pair.prompt, pair.counterfactual)]

    def means(name, length):
        later = (
            [sent[name][-back] for sent in every if len(sent[name]) > back]
            for back in range(length - 1, 0, -1)
        )
        places = [[sent[name][0] for sent in every], *later]
        return torch.stack([torch.stack(states).mean(0) for states in places])

    with taken_apart(model) as network:
        found = under_means(network, pairs, [EdgeChoice(graph.edges_named(edges))], "logit_diff")
    for row, pair in enumerate(pairs):
        baseline = {name: means(name, len(pair.prompt)) for name in every[0]}
        masks = dict.fromkeys(edges, 1), {}, None
        expected = [written_value(oracle, pair, mask, baseline=baseline) for mask in masks]
        own = found.value[0, row], found.baseline[row], found.prompt[row]
        np.testing.assert_allclose(own, expected, atol=1e-4)


@pytest.mark.parametrize("onednn", [False, True])
@pytest.mark.parametrize(
    ("name", "metric"), [("gpt2", "logit_diff"), ("llama", "kl"), ("gpt_neox", "prob_diff")]
)
def test_gradients_are_finite_differences(name, metric, onednn, monkeypatch):
    if onednn and not hasattr(torch.ops.mkldnn, "_linear_pointwise"):
        pytest.skip("This torch has no oneDNN.")
    model, graph, rng = tiny_model(name), graph_of(name), np.random.default_rng(0)
    monkeypatch.setattr(products, "ONEDNN", onednn)
    oracle, pairs = WrittenOut(model.module), encode_pairs(model, MIXED[:2])
    names, few = (
        graph.names(np.arange(graph.n_edges)),
        np.flatnonzero(rng.random(graph.n_edges) < 0.3),
    )
    few = np.union1d(few, graph.edges_named([("input", "a0.h2<v>"), ("a0.h2", "logits")]))
    weights = rng.random(graph.n_edges, np.float32)
    with taken_apart(model) as network:
        batch = Batch(network, pairs)
        cases = [
            (weights, np.arange(graph.n_edges), batch.gradients(weights, metric)[1]),
            (sparse := weights * graph.mask(few), few, batch.gradients(sparse, metric, few)[1]),
        ]
    for mask, edges, gradients in cases:
        # A random direction tests every edge at once.
        direction = np.zeros(graph.n_edges)
        direction[edges] = rng.standard_normal(len(edges))
        for pair, own in zip(pairs, gradients, strict=True):
            up, down = (
                written_value(oracle, pair, dict(zip(names, moved.tolist(), strict=True)), metric)
                for moved in (mask + 1e-5 * direction, mask - 1e-5 * direction)
            )
            assert abs(up - down) > 1e-11
            assert own @ direction[edges] == pytest.approx((up - down) / 2e-5, rel=5e-3)


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        *((name, {}) for name in ("qwen2", "qwen3", "phi3")),
        ("mistral", {"sliding_window": 3}),
        ("gemma2", {"sliding_window": 3}),
        *((name, PLAIN) for name in ("bloom", "falcon", "phi")),
    ],
)
def test_to_cut_a_senders_edges_is_to_patch_it(name, settings):
    model = tiny_model(name, **settings)
    with taken_apart(model) as network:
        names = network.graph.names(np.arange(network.graph.n_edges))
    # Gemma 2 normalises its heads' sum, so to patch one head there changes the others' parts.
    cases = [("m0", "mlp", {}), *[("a0.h3", "head", {"head": 3})] * (name != "gemma2")]
    for sender, site, unit in cases:
        edges = [edge for edge in names if edge[0] != sender]
        found = brewlens.check_circuit(model, MIXED, edges=edges).pairs
        patched = brewlens.patch(model, MIXED, site, "all", direction="corrupt")
        expected = patched.filter(layer=0, **unit)["logit_diff"]
        np.testing.assert_allclose(found["value"], expected, atol=1e-4)
        assert found["error"].abs().max() > 0.01


@pytest.mark.parametrize(
    ("name", "settings", "reason"),
    [
        ("olmo2", {}, "Olmo2ForCausalLM as a circuit: its blocks do not normalise"),
        (
            "granite",
            {"residual_multiplier": 0.5},
            "GraniteForCausalLM as a circuit: .* not the sum",
        ),
    ],
)
def test_other_architectures_are_refused_by_name(name, settings, reason):
    with pytest.raises(brewlens.BrewlensError, match=reason):
        brewlens.check_circuit(tiny_model(name, **settings), MIXED, nodes=["m0"])


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_a_search_leaves_the_users_module_as_it_was(mode):
    module = tiny_module(layers=2).to(torch.bfloat16).train()
    model = brewlens.load(module, tokenizer=tiny_tokenizer())
    with mode():
        circuit = brewlens.find_circuit(model, MIXED, size=5)
    assert circuit.edges["score"].abs().min() > 0
    assert module.training
    assert all(weight.requires_grad and weight.grad is None for weight in module.parameters())
    assert not any("forward" in vars(part) or part._forward_hooks for part in module.modules())
