"""The oracle: one plain forward pass per prompt, edited by ordinary hooks. No engine code."""

from contextlib import ExitStack
from types import SimpleNamespace

import numpy as np
import torch
from scipy.special import log_softmax
from torch import nn

PROMPT = 'x = 3\n# The value of x is "'
# Where a sublayer does not return what it adds to the stream, from reading transformers' code.
_NORMED = {"attention": "post_attention_layernorm", "mlp": "post_feedforward_layernorm"}
_ADDED = {
    "bloom": {"attention": "self_attention.dense", "mlp": "mlp.dense_4h_to_h"},
    "mpt": {"attention": "attn.out_proj", "mlp": "ffn.down_proj"},
    **dict.fromkeys(["gemma2", "gemma3_text", "olmo2"], _NORMED),
}


def blocks_of(module):
    layers = module.config.num_hidden_layers
    return next(m for m in module.modules() if isinstance(m, nn.ModuleList) and len(m) == layers)


def site_of(module, layer, site):
    block = blocks_of(module)[layer]
    names = {"attention": ["self_attn", "attn", "attention", "self_attention"], "mlp": ["mlp"]}
    if site == "block":
        return block
    if added := _ADDED.get(module.config.model_type):
        return block.get_submodule(added[site])
    return next(getattr(block, name) for name in names[site] if hasattr(block, name))


def _first(output):
    return output[0] if isinstance(output, tuple) else output


def _hook(edit):
    def hook(_module, _args, output):
        states = _first(output)
        h = states[0, edit.position].double()
        v = torch.as_tensor(edit.vector, device=h.device).double()
        if edit.mode == "replace":
            new = v
        elif edit.mode == "norm_match":
            new = v * h.norm() / v.norm()
        elif edit.mode == "add":
            new = h + edit.alpha * v
        elif edit.mode == "blend":
            new = h + edit.alpha * (v - h)
        else:
            new = h - v * (h @ v) / (v @ v)
        states[0, edit.position] = new

    return hook


@torch.no_grad()
def hooked_logits(module, ids, edits=()):
    """The last token's logits over the whole vocabulary."""
    with ExitStack() as hooks:
        for edit in edits:
            part = site_of(module, edit.layer, edit.site)
            hooks.enter_context(part.register_forward_hook(_hook(edit)))
        logits = module(torch.tensor([ids], device=module.device), use_cache=False).logits
    return logits[0, -1].float().cpu().numpy()


def hooked_states(module, ids, site="block", position=-1):
    """[L, d]: one token's output at `site` in every layer."""
    states = []

    def record(_module, _args, output):
        states.append(_first(output)[0, position].float().cpu().clone())

    with ExitStack() as hooks:
        for layer in range(module.config.num_hidden_layers):
            hooks.enter_context(site_of(module, layer, site).register_forward_hook(record))
        hooked_logits(module, ids)
    return torch.stack(states).numpy()


def next_log_probs(plain, ids, layer=None, into=None):
    """The model's own, or those of a layer's state under the logit lens or in the tokens `into`."""
    if layer is None:
        return log_softmax(hooked_logits(plain, ids))
    at = plain.config.num_hidden_layers - 1 if into is None else layer
    state = hooked_states(plain, ids)[layer]
    edit = SimpleNamespace(layer=at, mode="replace", vector=state, site="block", position=-1)
    return log_softmax(hooked_logits(plain, into or ids, [edit]))


def summed(plain, prompt, answer, layer=None, target=None):
    """An answer's log-probability, with a pass for each of its tokens."""
    steps = (
        next_log_probs(plain, prompt + answer[:n], layer, target and target + answer[:n])[token]
        for n, token in enumerate(answer)
    )
    return sum(steps)


def assert_same_logits(model, plain, prompts=(PROMPT,), bos=(), atol=1e-3):
    """What brewlens's `model` gives for the digits, against plain passes over each prompt alone."""
    digits = model.tokenizer.convert_tokens_to_ids(list("0123456789"))
    ids = model.tokenizer(list(prompts), add_special_tokens=False)["input_ids"]
    expected = [hooked_logits(plain, [*bos, *tokens])[digits] for tokens in ids]
    np.testing.assert_allclose(model.capture(prompts).output.logits, expected, atol=atol)
