"""Both engines' patching against plain hooks."""

from functools import cache
from itertools import product

import numpy as np
import pytest
from patching_oracle import ALL, Oracle
from tiny import tiny_module, tiny_tokenizer

from brewlens.engine.model import Model
from brewlens.engine.patching.experiment import Experiment
from brewlens.engine.patching.pairs import Pair, prompts_of
from brewlens.engine.patching.run import mean_heads, patch_pairs

PLAIN = {"head_dim": ..., "num_key_value_heads": ...}
FAST = {
    "llama": {"attention_bias": True},
    "qwen2": {"use_sliding_window": True, "sliding_window": 2, "max_window_layers": 1},
    "qwen3": {"head_dim": 16},
    "mistral": {"sliding_window": 3},
    "gpt2": {"scale_attn_by_inverse_layer_idx": True},
    "gpt_neox": PLAIN,
    "gemma2": {"attn_logit_softcapping": 1.0, "sliding_window": 3, "query_pre_attn_scalar": 4},
    "gemma3_text": {"sliding_window": 3, "sliding_window_pattern": 2},
    "olmo2": {"num_key_value_heads": 4},
    "phi3": {"num_key_value_heads": 4},
    "mixtral": {"num_local_experts": 4},
}
OTHERS = {"bloom": PLAIN}
LAYERS = 3
ALIGNED = [
    Pair([5, 9, 30, 7, 8], [5, 9, 31, 7, 8], 40, 41),
    Pair([5, 60, 61], [6, 60, 62], 42, 40),
    Pair([5, 9, 30, 11], [5, 9, 30, 12], 41, 43),
]
UNEQUAL = [Pair([5, 9, 30, 7], [5, 9], 44, 45), Pair([8], [7, 6, 5, 4, 3], 45, 40)]
#: Two layers; heads that share keys; one head with two inputs.
RECEIVERS = [(1, 0, "k"), (1, 3, "v"), (2, 1, "q"), (2, 1, "v"), (2, 2, "k")]
SITES, POSITIONS = ["block", "attention", "mlp", "head"], ["last", "each", "all"]


def module(name):
    return tiny_module(name, LAYERS, **(FAST | OTHERS)[name])


@cache
def model(name, engine):
    return Model(module(name), tiny_tokenizer(), engine)


@cache
def oracle(name):
    return Oracle(module(name))


def assert_exact(name, engines, pairs, experiments, sample):
    """The engines agree on every cell, and the oracle on a seeded sample of each experiment's."""
    rng = np.random.default_rng(list(name.encode()))
    asked = [Experiment(*arguments) for arguments in experiments]
    results = [patch_pairs(model(name, engine), pairs, *asked) for engine in engines]
    for arguments, first, *others in zip(experiments, *results, strict=True):
        for other in others:
            np.testing.assert_allclose(first.by_row, other.by_row, atol=1e-4)
        found = first.padded(first.by_row)
        each = arguments[1] == "each"
        cells = [
            (row, layer, head, position)
            for row, layer, head, position in np.ndindex(found.shape)
            if not each or position < len(pairs[row].prompt)
        ]
        assert np.isfinite(found).sum() == len(cells)
        # Many cells are beyond the reach of any change, so half come from those that changed.
        same = first.prompt if "corrupt" in arguments else first.counterfactual
        changed = [cell for cell in cells if found[cell] != same[cell[0]]]
        for row, *cell in [*rng.permutation(cells)[:sample], *rng.permutation(changed)[:sample]]:
            expected = oracle(name).patched(pairs[row], cell, *arguments)
            assert found[row, *cell] == pytest.approx(expected, abs=1e-4), arguments


@pytest.mark.parametrize("name", [*FAST, *OTHERS])
def test_every_combination_of_arguments(name):
    engines = ["fast"] * (name in FAST) + ["nnsight"] * (name in ("llama", "gemma2", *OTHERS))
    wirings = [()] if name == "bloom" else [(), RECEIVERS]
    combinations = list(product(SITES, POSITIONS, [False, True], ["restore", "corrupt"], wirings))
    if name not in ("llama", "gpt2", "gpt_neox"):  # The others differ from these in little.
        combinations = combinations[:: 5 if "nnsight" in engines else 3]
    last = [arguments for arguments in combinations if arguments[1] == "last"]
    by_position = [arguments for arguments in combinations if arguments[1] != "last"]
    many = name in FAST and len(engines) == 1  # A traced pass costs as much as the oracle's.
    assert_exact(name, engines, UNEQUAL + ALIGNED * many, last, 1)
    assert_exact(name, engines, ALIGNED if many else ALIGNED[:2], by_position, 1)


@pytest.mark.parametrize("tokens", [1, 40, 2048])
def test_random_pairs_in_batches_of_any_size(tokens, monkeypatch):
    rng = np.random.default_rng(tokens)
    pairs = []
    for length in rng.integers(1, 22, 5):
        prompt, twin = rng.integers(1, 400, (2, length))
        twin = np.where(rng.random(length) < 0.2, twin, prompt)
        pairs.append(Pair(prompt.tolist(), twin.tolist(), *rng.choice(400, 2, False).tolist()))
    monkeypatch.setattr(model("qwen2", "fast").batcher, "tokens", tokens)
    experiments = [("block", "each"), ("head", "all"), ("mlp", "each", False, "corrupt", RECEIVERS)]
    assert_exact("qwen2", ["fast", "nnsight"], pairs, experiments, 10)


@pytest.mark.parametrize(
    ("name", "engine"), [("llama", "fast"), ("gpt2", "fast"), ("gpt_neox", "nnsight")]
)
def test_sets_of_heads_patched_and_mean_ablated_together(name, engine):
    sets = [[(2, 0)], [], [(0, 1), (0, 2), (2, 3)], [(1, 1), (2, 1)]]
    plain, ours = oracle(name), model(name, engine)
    seen = [plain.values(*tokens) for tokens in prompts_of(ALIGNED)]
    means = [sum(own[i, "head"][-1] for own in seen) / len(seen) for i in range(LAYERS)]
    found_means = mean_heads(ours, ALIGNED)
    np.testing.assert_allclose(found_means, np.stack(means), atol=1e-4)
    restored, ablated = patch_pairs(
        ours,
        ALIGNED,
        Experiment("head", "all", sets=sets),
        Experiment("head", direction="corrupt", sets=sets, values=found_means),
    )
    for (row, pair), (arm, heads) in product(enumerate(ALIGNED), enumerate(sets)):
        answers, donor = (pair.answer, pair.counterfactual_answer), seen[2 * row]
        writes = [(i, "head", (ALL, h), donor[i, "head"][:, h]) for i, h in heads]
        expected = plain.run(pair.counterfactual, answers, writes)[0]
        assert restored.by_row[row, arm].item() == pytest.approx(expected, abs=1e-4)
        expected = plain.run(
            pair.prompt, answers, [(i, "head", (-1, h), means[i][h]) for i, h in heads]
        )[0]
        assert ablated.by_row[row, arm].item() == pytest.approx(expected, abs=1e-4)
    expected = [
        [plain.run(ids, (p.answer, p.counterfactual_answer))[0] for ids in prompts_of([p])]
        for p in ALIGNED
    ]
    np.testing.assert_allclose(np.c_[restored.prompt, restored.counterfactual], expected, atol=1e-4)
