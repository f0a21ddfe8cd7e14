"""One block, run with a separate input for each head's query, key and value.

The block's own norms, attention and MLP do the work, so rotary angles, windows, caps and sinks are
the model's. Only the attention's projections are replaced, by each head's slice of their weights.
"""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from transformers.pytorch_utils import Conv1D

from brewlens.core.errors import BrewlensError
from brewlens.engine.anatomy.structure import Structure
from brewlens.engine.anatomy.watching import forwards_replaced, stream

_SEPARATE = ("q_proj", "k_proj", "v_proj")
_FUSED = ("c_attn", "qkv_proj", "query_key_value", "Wqkv")


class Call(NamedTuple):
    """What a module was given in one pass, and what it returned."""

    args: tuple[Any, ...]
    options: dict[str, Any]
    output: Any

    @property
    def given(self) -> list[Any]:
        return [*self.args, *self.options.values()]

    @property
    def states(self) -> Tensor:
        return self.args[0] if self.args else self.options["hidden_states"]


class Baseline(NamedTuple):
    """What a block reads and writes where no edge reaches it, each [tokens, ...]."""

    attention_input: Tensor
    heads: Tensor
    mlp_input: Tensor
    mlp_output: Tensor


@dataclass(frozen=True)
class Context:
    """A block's attention on whole sequences, of which only some tokens will change."""

    call: Call
    #: Each projection's output, [sequences, length, its width].
    projected: Sequence[Tensor]


class NoCircuits(BrewlensError):
    """The architecture is no graph of heads and MLPs that add to one stream."""

    def __init__(self, structure: Structure, reason: str) -> None:
        super().__init__(
            f"Cannot run {type(structure.module).__name__} as a circuit: {reason}. Use "
            "`brewlens.patch`, or another model."
        )
        self.reason = reason


def calls_of(
    structure: Structure, ids: Tensor, parts: Sequence[nn.Module], copied: bool = False
) -> dict[Any, Call]:
    """Run the decoder on `ids`, and keep what these of its modules were given and returned.

    Outputs must be `copied` if their values matter, since some blocks go on to add to them.
    """
    calls = {}

    def record(part: nn.Module, args: Any, options: Any, output: Any) -> None:
        calls[part] = Call(args, options, stream(output).clone() if copied else output)

    with ExitStack() as hooks:
        for part in parts:
            hooks.enter_context(part.register_forward_hook(record, with_kwargs=True))
        structure.decoder(input_ids=ids, attention_mask=torch.ones_like(ids), use_cache=False)
    return calls


class Block:
    """The parts of one block, found from a `trial` in which all of its modules were watched."""

    def __init__(self, structure: Structure, layer: int, trial: dict[Any, Call]) -> None:
        if structure.parts is None or structure.added is None:
            reason = "its blocks are not the sum of their input, an attention and an MLP"
            raise NoCircuits(structure, reason)
        self._structure, self._block = structure, structure.blocks[layer]
        self._attention, self._mlp = map(self._block.get_submodule, structure.parts.values())
        self._projections = self._find_projections(layer)
        self._out = structure.site(layer, "head")
        self._attention_norm = self._norm_before(self._projections[0], trial)
        self._mlp_norm = self._norm_before(self._mlp, trial)
        self._mlp_added = structure.site(layer, "mlp")
        self._attention_after = _after(self._attention, structure.site(layer, "attention"))
        self._mlp_after = _after(self._mlp, self._mlp_added)
        #: BLOOM's and MPT's MLPs also take the stream, to add to.
        self._mlp_extras = len(trial[self._mlp].given) - 1
        inputs = (trial[norm].states for norm in (self._attention_norm, self._mlp_norm))
        self.parallel = torch.equal(*inputs)

        self._out_weight = _affine(self._out, trial)[0].T.unflatten(0, (structure.n_heads, -1))
        self._sizes = [trial[part].output.shape[-1] for part in self._projections]
        heads, head_width, _ = self._out_weight.shape
        self._key_heads, rest = divmod(sum(self._sizes) - heads * head_width, 2 * head_width)
        if rest or self._key_heads < 1 or heads % self._key_heads:
            raise NoCircuits(structure, "its projections hold more than queries, keys and values")
        self._sharing = heads // self._key_heads
        self._stacks = self._find_stacks(self.context(trial))
        weights, biases = zip(*(_affine(part, trial) for part in self._projections), strict=True)
        self._bias = torch.cat(biases)
        fused = len(weights) == 1
        self._weights = self._split(weights[0]) if fused else [self._by_head(w) for w in weights]
        self._gain = self._gain_after_attention(trial[self._out].output)

    @property
    def watched(self) -> list[nn.Module]:
        """The modules whose calls `context` and `baseline` read."""
        norms = self._attention_norm, self._mlp_norm
        return [self._attention, *self._projections, self._out, *norms, self._mlp_added]

    def context(self, calls: dict[Any, Call]) -> Context:
        call = calls[self._attention]._replace(output=None)
        return Context(call, [calls[part].output for part in self._projections])

    def baseline(self, calls: dict[Any, Call], running: Tensor) -> Baseline:
        """The block in that pass, at the tokens `running`, which count through all sequences."""
        attention, heads, mlp, output = (
            states.flatten(0, 1)[running.to(states.device)]
            for states in (
                calls[self._attention_norm].states,
                calls[self._out].states,
                calls[self._mlp_norm].states,
                stream(calls[self._mlp_added].output),
            )
        )
        return Baseline(attention, self._as_added(heads), mlp, output)

    def head_changes(
        self, arriving: Tensor, baseline: Baseline, context: Context, running: Tensor
    ) -> Tensor:
        """How far each head's output is from the baseline, [heads, tokens, d].

        `arriving` [3 × heads, tokens, d] is what the edges add to each of their inputs.
        """
        device, usual = self._out_weight.device, baseline.attention_input
        normed = self._attention_norm((arriving.to(device) + usual).to(usual.dtype))
        changed = self._as_added(self._heads(normed, context, running.to(device))) - baseline.heads
        by_head = changed.unflatten(1, (len(self._out_weight), -1)).transpose(0, 1)
        heads = torch.bmm(by_head.to(self._out_weight), self._out_weight).float()
        return (heads if self._gain is None else heads * self._gain).to(arriving.device)

    def mlp_change(self, arriving: Tensor, baseline: Baseline) -> Tensor:
        """How far the MLP's output is from the baseline. It and `arriving` are [1, tokens, d]."""
        usual = baseline.mlp_input
        normed = self._mlp_norm((arriving.to(usual.device) + usual).to(usual.dtype))
        output = stream(self._mlp(normed, *[torch.zeros_like(normed)] * self._mlp_extras))
        if self._mlp_after is not None:
            output = self._mlp_after(output)
        return (output.float() - baseline.mlp_output).to(arriving.device)

    def _heads(self, normed: Tensor, context: Context, running: Tensor) -> Tensor:
        """The output projection's input, [tokens, heads × their width].

        Query heads that share a key head each have keys and values of their own here. So the
        attention runs once for each member of the groups, and only that member's output is kept.
        """
        query, key, value = self._weights
        inputs = normed.to(query.dtype).unflatten(0, (3, self._key_heads, self._sharing)).unbind()
        queries = torch.einsum("kgnd,kged->nkge", inputs[0], query)
        keys = torch.einsum("kgnd,ked->gnke", inputs[1], key[:, 0])
        values = torch.einsum("kgnd,ked->gnke", inputs[2], value[:, 0])
        members = []
        for member, own in enumerate(zip(keys, values, strict=True)):
            stacks = [part.reshape(len(running), self._stacks, -1) for part in (queries, *own)]
            changed = (torch.cat(stacks, dim=2).flatten(1) + self._bias).split(self._sizes, dim=1)
            projected = [
                whole.flatten(0, 1).index_copy(0, running, rows).view(whole.shape)
                for whole, rows in zip(context.projected, changed, strict=True)
            ]
            mixed = self._attend(context.call, projected).flatten(0, 1).index_select(0, running)
            members.append(mixed.view(queries.shape)[:, :, member])
        return torch.stack(members, dim=2).flatten(1)

    def _attend(self, call: Call, projected: Sequence[Tensor]) -> Tensor:
        """What the attention hands its output projection when its projections give `projected`."""
        heard = []

        def listen(heads: Tensor) -> Tensor:
            heard.append(heads)
            return torch.zeros_like(call.states)

        stand_ins = {
            part: partial(lambda output, _: output, output)
            for part, output in zip(self._projections, projected, strict=True)
        }
        with forwards_replaced({**stand_ins, self._out: listen}):
            self._attention(*call.args, **call.options)
        return heard[0]

    def _as_added(self, heads: Tensor) -> Tensor:
        """Where the heads' sum is normalised before it is added, each head takes that scale."""
        if self._attention_after is None:
            return heads.float()
        total = self._out(heads)
        scale = self._attention_after(total).float().norm(dim=1) / (total * self._gain).norm(dim=1)
        return heads * scale[:, None]

    def _gain_after_attention(self, like: Tensor) -> Tensor | None:
        if self._attention_after is None:
            return None
        # Norms store their gain in different ways, so measure it on a vector of equal entries.
        return self._attention_after(torch.full_like(like[0, 0], 128)).float()

    def _find_projections(self, layer: int) -> list[nn.Module]:
        named = {name.rpartition(".")[2]: part for name, part in self._attention.named_modules()}
        for names in (_SEPARATE, *((name,) for name in _FUSED)):
            if (layer, "head") in self._structure.projections and set(names) <= set(named):
                return [named[name] for name in names]
        reason = f"layer {layer} has no plain projections to queries, keys and values"
        raise NoCircuits(self._structure, reason)

    def _norm_before(self, reader: nn.Module, trial: dict[Any, Call]) -> nn.Module:
        for part in self._block.children():
            if part in trial and trial[part].output is trial[reader].states:
                return part
        reason = "its blocks do not normalise the inputs of their attention and their MLP"
        raise NoCircuits(self._structure, reason)

    def _find_stacks(self, context: Context) -> int:
        """Projections hold queries, keys and values in one stack, or in one for each key head."""
        generator = torch.Generator().manual_seed(0)
        like = torch.cat(list(context.projected), dim=2)[0].T
        usual = torch.randn(like.shape, generator=generator).to(like)

        def heads(stacks: int, letter: int, index: Any, factor: float) -> Tensor:
            """[key heads, sharing, tokens, width], with some of one kind of input scaled."""
            rows = usual.clone()
            self._split(rows, stacks)[letter][index] *= factor
            mixed = self._attend(context.call, rows.T[None].contiguous().split(self._sizes, dim=2))
            return mixed[0].unflatten(1, (self._key_heads, self._sharing, -1)).movedim(0, 2)

        for stacks in (1, self._key_heads):
            plain = heads(stacks, 0, ..., 1)
            values_found = not heads(stacks, 2, ..., 0).any()
            # The first token's query is of no concern to later tokens, and its key is.
            queries_found = torch.equal(heads(stacks, 0, (..., 0), -2)[:, :, 1:], plain[:, :, 1:])
            apart = all(torch.equal(heads(stacks, i, 0, -2)[1:], plain[1:]) for i in range(3))
            if values_found and queries_found and apart:
                return stacks
        reason = "its heads do not each have their own slice of the queries, keys and values"
        raise NoCircuits(self._structure, reason)

    def _split(self, rows: Tensor, stacks: int | None = None) -> list[Tensor]:
        """Views of the queries', keys' and values' rows, each as `_by_head` arranges them."""
        stacked = rows.unflatten(0, (stacks or self._stacks, -1))
        unit = stacked.shape[1] // (self._sharing + 2)
        parts = stacked.split([self._sharing * unit, unit, unit], dim=1)
        shape = self._key_heads, -1, self._out_weight.shape[1], rows.shape[1]
        return [part.view(shape) for part in parts]

    def _by_head(self, rows: Tensor) -> Tensor:
        """A weight's rows as [key heads, heads for each, head width, columns]."""
        return rows.unflatten(0, (self._key_heads, -1, self._out_weight.shape[1]))


def is_plain_linear(part: nn.Module) -> bool:
    return type(part) in (nn.Linear, Conv1D) and type(part.weight) is nn.Parameter


def _after(sublayer: nn.Module, added: nn.Module) -> nn.Module | None:
    """The norm that a sublayer's output goes through before it is added, if there is one."""
    return None if added in set(sublayer.modules()) else added


def _affine(part: Any, trial: dict[Any, Call]) -> tuple[Tensor, Tensor]:
    """A projection's weight [outputs, inputs] and its bias."""
    states = trial[part].states
    bias = part(torch.zeros_like(states[0, :1]))[0]
    if is_plain_linear(part):
        weight = part.weight.detach()
        return weight.T if type(part) is Conv1D else weight, bias
    # With an adapter, or quantised, `weight` is not what it multiplies by.
    basis = torch.eye(states.shape[-1], dtype=states.dtype, device=states.device)
    return (part(basis) - bias).T, bias
