"""Find a Hugging Face decoder's blocks and read-out by watching it run."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.hooks import RemovableHandle

from brewlens.core.errors import BrewlensError
from brewlens.engine.anatomy.sites import Projection, added_outputs, projections, sublayers
from brewlens.engine.anatomy.watching import once_each, stream, watch
from brewlens.engine.edits import FEEDS, SITES, Place, Site

#: Reads a site's value, [batch, tokens, width], or changes it in place; given its layer and site.
Visit = Callable[[int, Site, Tensor], None]


class NotDecomposable(BrewlensError):
    """The architecture's blocks are not a sum of their input, an attention and an MLP."""


@dataclass(frozen=True)
class Structure:
    module: Any
    blocks_path: str
    blocks: nn.ModuleList
    #: The names of every block's attention and MLP, if all blocks run the two in that order.
    parts: dict[str, str] | None
    #: For each of the two, the module in the block whose output is added to the stream as it is.
    #: None unless every block's output is its input plus those two.
    added: dict[str, str] | None
    #: By layer and by the site "head" or "neuron", where that layer has any.
    projections: dict[tuple[int, str], Projection]
    #: The modules that run after the last block, in order: usually a norm and the head.
    tail: list[nn.Module]
    width: int
    #: The coarsest dtype that the blocks compute in.
    dtype: torch.dtype
    #: The model computes a token differently once its sequence is longer than one of these.
    switches: Sequence[int]

    @property
    def device(self) -> torch.device:
        """Where inputs go. With several GPUs, later blocks are elsewhere."""
        return torch.device(self.module.get_input_embeddings().weight.device)

    @property
    def decoder(self) -> Any:
        """What runs the blocks: the text part of a vision-language model."""
        return self.module.get_submodule(self.blocks_path.rpartition(".")[0])

    @property
    def has_final_norm(self) -> bool:
        return len(self.tail) > 1

    @cached_property
    def n_heads(self) -> int:
        """Query heads in a layer that has attention."""
        return int(getattr(self.module.config.get_text_config(), "num_attention_heads", 1))

    def shape(self, layer: int, site: Site) -> tuple[int, int]:
        """How many units the site has in that layer, which may be none, and the width of each."""
        if site not in FEEDS:
            return 1, self.width
        if (projection := self.projections.get((layer, site))) is None:
            return 0, 0
        units = self.n_heads if site == "head" else projection.width
        return units, projection.width // units

    def widest(self, site: Site) -> tuple[int, int]:
        """The most units that the site has in any layer, and the largest width of one."""
        units, widths = zip(*(self.shape(*place) for place in self.places(site)), strict=True)
        return max(units), max(widths)

    def layers_with(self, site: Site) -> list[int]:
        """The layers that have this site. It is an error if none has."""
        layers = [layer for layer in range(len(self.blocks)) if self.shape(layer, site)[0]]
        if not layers:
            what = "attention heads" if site == "head" else "the neurons of a plain MLP"
            raise BrewlensError(
                f"Cannot find {what} in the blocks of {type(self.module).__name__}. Use the site "
                "'block', or another model."
            )
        return layers

    def places(self, *sites: Site) -> list[Place]:
        """These sites, by default "block", in all layers that have them, as a pass meets them."""
        found = {(layer, site) for site in sites or SITES[-1:] for layer in self.layers_with(site)}
        return sorted(found, key=lambda place: (place[0], SITES.index(place[1])))

    def by_unit(self, site: Site, values: Mapping[Place, Tensor]) -> Tensor:
        """The site's `values`, each [n, width], as [n, L, units, their width] in float32.

        It is NaN where a layer has no units, or fewer or narrower ones than another.
        """
        places = self.places(site)
        stacked = torch.full(
            (len(values[places[0]]), len(self.blocks), *self.widest(site)), torch.nan
        )
        for place in places:
            units, width = self.shape(*place)
            stacked[:, place[0], :units, :width] = values[place].unflatten(1, (units, width)).cpu()
        return stacked

    def require(self, layer: Any, site: Site, unit: Any = 0) -> None:
        """Refuse a layer, a head or a neuron that the model does not have."""
        if layer not in range(len(self.blocks)):
            raise BrewlensError(
                f"There is no layer {layer!r}. This model has layers 0 to {len(self.blocks) - 1}."
            )
        if not (units := self.shape(layer, site)[0]):
            raise BrewlensError(
                f"Layer {layer} has no {site}s. Use one of the layers {self.layers_with(site)}."
            )
        if unit not in range(units):
            raise BrewlensError(
                f"There is no {site} {unit!r} in layer {layer}. It has {site}s 0 to {units - 1}."
            )

    def path(self, layer: int, site: Site) -> str:
        """The module that has the site's value as its output or, if `is_input`, as its input."""
        block = f"{self.blocks_path}.{max(layer, 0)}"
        if site == "block":
            return block
        if site in FEEDS:
            self.require(layer, site)
            return f"{block}.{self.projections[layer, site].name}"
        if self.added is None:
            raise NotDecomposable(
                f"The blocks of {type(self.module).__name__} are not the sum of their input, an "
                f"attention and an MLP, so they have no site '{site}'. Use the site 'block'."
            )
        return f"{block}.{self.added[site]}"

    @staticmethod
    def is_input(layer: int, site: Site) -> bool:
        """Heads and neurons are a projection's input, and the embeddings the first block's."""
        return site in FEEDS or layer < 0

    def site(self, layer: int, site: Site) -> nn.Module:
        """The module at `path`."""
        return self.module.get_submodule(self.path(layer, site))

    @contextmanager
    def hooked(self, places: Iterable[Place], visit: Visit) -> Iterator[None]:
        """While this is active, `visit` gets the value of each of these places in every pass."""

        def hook(layer: int, site: Site) -> RemovableHandle:
            part = self.site(layer, site)
            if self.is_input(layer, site):
                return part.register_forward_pre_hook(lambda _, args: visit(layer, site, args[0]))
            return part.register_forward_hook(lambda _, __, out: visit(layer, site, stream(out)))

        with ExitStack() as hooks:
            for place in places:
                hooks.enter_context(hook(*place))
            yield

    def last_logits_only(self) -> RemovableHandle:
        """Until the handle is removed, the head reads only each sequence's last token.

        Not `logits_to_keep`, with which Gemma 4 also drops the other tokens from its last blocks.
        """
        head: nn.Module = self.module.get_output_embeddings()
        return head.register_forward_pre_hook(lambda _, args: (args[0][..., -1:, :], *args[1:]))

    def forward(self, ids: Tensor, start: int = 0, use_cache: bool = False, **options: Any) -> Any:
        """The module's own pass over `ids` [batch, tokens], with the last token's logits only.

        The tokens before `start` must be in a cache among the `options`.
        """
        mask = torch.ones_like(ids)
        with self.last_logits_only():
            return self.module(
                input_ids=ids[:, start:], attention_mask=mask, use_cache=use_cache, **options
            )

    def regime(self, length: int) -> int:
        """How many `switches` a length exceeds. Only texts of one regime share a pass or keys."""
        return bisect_left(self.switches, length)


def inspect(module: Any, tokens: list[int]) -> Structure:
    """Run two sequences that differ in the last token, and check what the method relies on."""
    name = type(module).__name__
    n_layers = module.config.get_text_config().num_hidden_layers
    stacks = {
        path: stack
        for path, stack in module.named_modules()
        if isinstance(stack, nn.ModuleList) and len(stack) == n_layers
    }
    other = next(token for token in tokens if token != tokens[-1])
    device = module.get_input_embeddings().weight.device
    ids = torch.tensor([tokens, [*tokens[:-1], other]], device=device)
    calls, logits = watch(module, ids)
    order = [called for called, _ in calls]
    # Of nested lists of equal length (such as experts), the outermost comes first.
    path = next((path for path, stack in stacks.items() if once_each(stack, order)), None)
    if path is None:
        raise BrewlensError(
            f"{name} does not run one list of {n_layers} blocks in order, so it has no layers "
            "that brewlens can read. Use a standard decoder."
        )
    blocks = stacks[path]
    end = order.index(blocks[-1])
    hidden = stream(calls[end][1])
    if hidden.ndim != 3 or hidden.shape[:2] != ids.shape:
        raise BrewlensError(
            f"The blocks of {name} return shape {tuple(hidden.shape)}, not one residual stream "
            "[batch, tokens, width]. Use a standard decoder."
        )
    # Some models keep their stream in float32 and compute in less.
    inner = (states for _, states in calls[: end + 1] if states is not None)
    dtype = max(
        (states.dtype for states in inner if states.is_floating_point() and states.itemsize > 1),
        key=lambda dtype: torch.finfo(dtype).eps,
    )
    earlier, last = (logits[0] - logits[1]).float().abs().split([len(tokens) - 1, 1])
    # Mixtures of experts round differently with other rows in the batch.
    noise = max(1e-5, 4 * torch.finfo(dtype).eps) * logits.abs().max()
    if earlier.max() > min(noise, last.max() / 2):
        raise BrewlensError(
            f"{name} is not a causal decoder: its earlier positions see later tokens. "
            "Use a left-to-right language model."
        )
    tail = [called for called in order[end + 1 :] if not list(called.children())]
    parts = sublayers(blocks, dict(calls), hidden.shape)
    added = added_outputs(module, ids[:1, :3], blocks, parts) if parts else None
    width, switches = hidden.shape[2], _switches(module.config.get_text_config())
    inputs = projections(module, ids[:1, :3], blocks)
    return Structure(module, path, blocks, parts, added, inputs, tail, width, dtype, switches)


def _switches(config: Any) -> Sequence[int]:
    """The switches of sparse attention and LongRoPE. Dynamic RoPE has none within the context."""
    if budget := getattr(config, "index_topk", None):
        # Each token keeps its best keys. `topk` breaks ties by the length of the whole sequence,
        # so even padding after a token can change it: beyond the budget, every length is a switch.
        return range(budget, 2**31)
    rope = getattr(config, "rope_parameters", None) or {}
    kinds = [rope, *(of_layers for of_layers in rope.values() if isinstance(of_layers, dict))]
    switching = (kind for kind in kinds if "long_factor" in kind or "long_mscale" in kind)
    return tuple(sorted({kind["original_max_position_embeddings"] for kind in switching}))
