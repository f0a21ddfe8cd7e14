"""The graph's edges, random circuits, MIB's JSON and the picture's layout."""

import json
from collections import Counter

import numpy as np
import polars as pl
import pytest

import brewlens
from brewlens.engine.circuits.graph import Graph
from brewlens.figures.circuits import NodePlaces, graph_figure

GPT2 = Graph(12, 12, 768, parallel=False)
FOREIGN = {
    "cfg": {"n_layers": 2, "n_heads": 4, "d_model": 32, "parallel_attn_mlp": False},
    "nodes": {},
    "edges": {
        "input->a0.h1<v>": {"score": 1, "in_graph": True},
        "a0.h1->logits": {"score": -2.5, "in_graph": True},
        "m0->logits": {"score": 0.1, "in_graph": False},
        "input->m0": {"in_graph": True},
    },
}


def test_graphs_have_the_known_numbers_of_edges():
    for graph, count in [(GPT2, 32_491), (Graph(30, 9, 576, False), 123_211)]:
        assert graph.n_edges == graph.allowed.sum() == count
    parallel = Graph(6, 8, 512, parallel=True)
    assert parallel.n_edges == parallel.allowed.sum() == Graph(6, 8, 512, False).n_edges - 6 * 8
    assert GPT2.edges_named(GPT2.names(edges := np.arange(0, 32_491, 7))).tolist() == list(edges)


@pytest.mark.parametrize("seed", range(3))
def test_a_random_circuit_keeps_the_embeddings_and_the_layers(seed):
    rng = np.random.default_rng(seed)
    edges = rng.choice(GPT2.n_edges, 300, replace=False)
    drawn = GPT2.redrawn(edges, rng)

    def spans(of):
        return Counter(map(tuple, GPT2.layers[GPT2.ends[:, of]].T))

    assert len(set(drawn)) == 300
    assert spans(drawn) == spans(edges)
    kept = {edge for edge in GPT2.names(edges) if edge[0] in ("input", "m0")}
    assert set(GPT2.names(drawn)) & set(GPT2.names(edges)) == kept != set()


def test_a_circuit_of_a_size_skips_edges_that_lead_nowhere():
    order = [("m3", "m4"), ("input", "m0"), ("m5", "logits"), ("m0", "logits"), ("m0", "m1")]
    order += [("m1", "m2"), ("m2", "logits"), ("input", "logits")]

    def chosen(size):
        return set(GPT2.names(GPT2.connected(GPT2.edges_named(order), size)))

    assert chosen(2) == {("input", "m0"), ("m0", "logits")}
    assert chosen(3) == chosen(2) | {("input", "logits")}
    assert chosen(5) == chosen(2) | set(order[4:7])


def test_another_tools_file_loads_and_is_never_overwritten(tmp_path):
    path = tmp_path / "circuit.json"
    path.write_text(json.dumps(FOREIGN), encoding="utf-8-sig")
    circuit = brewlens.load_circuit(path)
    expected = [("a0.h1", "logits", -2.5), ("input", "a0.h1<v>", 1.0), ("input", "m0", None)]
    assert circuit.edges.drop("frequency").rows() == expected
    assert circuit.nodes == ["a0.h1", "m0"]
    with pytest.raises(brewlens.BrewlensError, match="has not been tested"):
        _ = circuit.findings
    with pytest.raises(brewlens.BrewlensError, match="no circuit that brewlens saved"):
        circuit.save(path)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no circuit in MIB's JSON format"),
        ("[" * 100_000, "no circuit in MIB's JSON format"),
        ([], "needs `cfg`"),
        (FOREIGN | {"cfg": {"n_layers": "2"}}, "needs `n_layers`, as a whole number"),
        (FOREIGN | {"cfg": FOREIGN["cfg"] | {"n_heads": 10**9}}, "the limit is 10,000,000"),
        (FOREIGN | {"edges": {"m1->m0": {"in_graph": True}}}, "no edge from m1 to m0"),
        (FOREIGN | {"edges": {"m0": {"in_graph": True}}}, "is not an edge"),
        (FOREIGN | {"edges": {"m0->m1": {"in_graph": "no"}}}, "needs `in_graph`"),
        (FOREIGN | {"edges": {"m0->m1": {"in_graph": False}}}, "no edge has `in_graph` true"),
        (FOREIGN | {"edges": {"m0->m1": {"in_graph": True, "score": "1"}}}, "no usable number"),
    ],
    ids=lambda value: str(value)[-20:],
)
def test_a_broken_file_is_refused_with_the_reason(content, message, tmp_path):
    path = tmp_path / "circuit.json"
    path.write_text(content if isinstance(content, str) else json.dumps(content))
    with pytest.raises(brewlens.BrewlensError, match=message):
        brewlens.load_circuit(path)


def test_edges_go_upwards_and_around_the_boxes():
    edges = np.random.default_rng(0).choice(GPT2.n_edges, 60, replace=False)
    links = [(sender, receiver.partition("<")[0]) for sender, receiver in GPT2.names(edges)]
    layout = NodePlaces(links)
    for route in layout.routes.values():
        assert set(np.diff([layout.level[name] for name in route])) == {1}
        for name in route:
            boxes = [box for box in layout.rows[layout.level[name]] if box != name]
            assert all(abs(layout.x[box] - layout.x[name]) > 0.4 for box in boxes)


def test_the_picture_shows_strength_sign_and_kind_of_input():
    rows = [("m0", "a1.h0<q>", 0.9), ("m0", "a1.h0<k>", -0.1), ("a1.h0", "logits", 0.05)]
    edges = pl.DataFrame(
        [*rows, ("input", "m0", 0.01)], ["sender", "receiver", "score"], orient="row"
    )
    (axes,) = graph_figure(edges, max_edges=3).axes
    logits, key, query = axes.patches
    assert query.get_linewidth() > key.get_linewidth() > logits.get_linewidth()
    assert query.get_edgecolor()[:3] == logits.get_edgecolor()[:3] != key.get_edgecolor()[:3]
    assert len({line.get_linestyle() for line in axes.patches}) == 3
    assert axes.get_title() == "The 3 strongest of 4 edges"
