"""Fast patching: compute each pair once, then only what a patch can reach."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from brewlens.core.arrays import Bools, Floats, Ints
from brewlens.engine.edits import FEEDS, Site
from brewlens.engine.passes.fast import FastEngine
from brewlens.engine.passes.staircase import Staircase
from brewlens.engine.patching.experiment import Arms, Experiment, Passes
from brewlens.engine.patching.metrics import Metric, Scorer, metric_values, narrowed
from brewlens.engine.patching.pairs import Pair, answers_of, prompts_of
from brewlens.engine.patching.receivers import Rewired, Wiring

#: Passes whose whole vocabulary of logits is held at once.
_ROWS = 128


class FastPatcher:
    """A batch of pairs, with what the experiments need of their unpatched passes."""

    def __init__(
        self,
        engine: FastEngine,
        pairs: Sequence[Pair],
        experiments: Sequence[Experiment],
        metric: Metric = "logit_diff",
    ) -> None:
        self.engine, self.structure = engine, engine.structure
        self.scorer = Scorer(metric, answers_of(pairs), self.structure.dtype)
        sites = {experiment.site for experiment in experiments}
        if any(experiment.direct and experiment.receivers for experiment in experiments):
            sites.add("attention")
        reach = max(_reach(experiment, pair) for experiment in experiments for pair in pairs)
        self.prefix = engine.prefill(prompts_of(pairs), reach, sites)
        prompts = np.arange(2 * len(pairs))
        if metric == "logit_diff":
            self.unpatched = self._scored(self.final(prompts), prompts)
        else:
            self.unpatched = self.scorer.unpatched(engine.unembed(self.final(prompts)))

    def final(self, prompts: Ints) -> Tensor:
        """The last block's unpatched output at the last token of these prompts."""
        return self.prefix.last((len(self.structure.blocks) - 1, "block"), prompts)

    def cost(self, passes: Passes) -> int:
        """The most tokens that one of the passes computes."""
        tokens = int((self.prefix.lengths[passes.prompt] - passes.start).max(initial=1))
        # A CPU is quicker with batches of half the usual size, whose activations fit in its cache.
        return tokens * 2 if self.structure.device.type == "cpu" else tokens

    def run(self, experiment: Experiment, arms: Arms, passes: Passes) -> Floats:
        with self.engine.prepared():
            if experiment.receivers:
                states = self._through_receivers(experiment, arms, passes)
            elif experiment.direct:
                change = self._change(experiment, arms, passes, passes.start)
                states = self.final(passes.prompt).to(change) + change
            elif experiment.site == "block":
                states = self._after_blocks(passes)
            else:
                states = self._inside_blocks(experiment, arms, passes)
        return self._scored(states, passes.prompt)

    def _scored(self, states: Tensor, prompts: Ints) -> Floats:
        """The metric of the last block's outputs, from only the logits that it needs."""
        engine, scorer = self.engine, self.scorer
        if scorer.metric == "logit_diff":
            tokens, sets = narrowed(scorer.sets[prompts // 2])
            logits = engine.lens(states, tokens.tolist())
            return metric_values(scorer.metric, logits, sets).cpu().numpy()
        parts = (slice(start, start + _ROWS) for start in range(0, len(states), _ROWS))
        return np.concatenate(
            [scorer.of_logits(engine.unembed(states[part]), prompts[part]) for part in parts]
        )

    def _stairs(self, passes: Passes, entry: Ints) -> tuple[Staircase, Passes, Bools]:
        """The passes' staircase, and for each of its rows its pass and whether it is patched."""
        stairs = Staircase(self.structure, self.prefix, passes.prompt, passes.start, entry)
        rows = passes[stairs.owner]
        return stairs, rows, stairs.positions < rows.stop

    def _after_blocks(self, passes: Passes) -> Tensor:
        """Passes join at the next block, with the donor's states where they are patched."""
        stairs, rows, patched = self._stairs(passes, passes.layer + 1)
        donors = self._donors(rows, stairs.positions)
        return stairs.climb(np.where(patched, donors, stairs.unedited))

    def _inside_blocks(self, experiment: Experiment, arms: Arms, passes: Passes) -> Tensor:
        """Passes join at the first block that they patch, and hooks do the patching."""
        stairs, rows, patched = self._stairs(passes, passes.layer)
        donors, layers = self._donors(rows, stairs.positions), arms.layer[rows.arm]

        def patch(layer: int, site: Site, value: Tensor) -> None:
            here = np.flatnonzero(patched & (layers == layer).any(axis=1))
            donor = experiment.donated(layer, self.prefix.values[layer, site][donors[here]])
            value[0, here] = _mixed(arms.units_in(layer, rows.arm[here]), donor, value[0, here])

        places = [(layer, experiment.site) for layer in np.unique(layers[layers >= 0]).tolist()]
        with self.structure.hooked(places, patch):
            return stairs.climb()

    def _through_receivers(self, experiment: Experiment, arms: Arms, passes: Passes) -> Tensor:
        """Passes join at the first receiver after their site."""
        wiring = Wiring(experiment.receivers)
        layers = np.array(list(wiring.layers))
        entry = layers[layers.searchsorted(passes.layer, side="right")]
        stairs, rows, patched = self._stairs(passes, entry)
        change = self._change(experiment, arms, rows, stairs.positions)
        change[torch.from_numpy(~patched)] = 0
        rewired = Rewired(stairs.layout, wiring)

        def unpatched(layer: int) -> Tensor:
            return self.prefix.values[layer - 1, "block"][stairs.unedited[: stairs.active(layer)]]

        def step(layer: int, states: Tensor) -> Tensor:
            if layer in wiring.layers:
                sent = unpatched(layer)
                wiring.listening = True
                stairs.block(layer, sent.add_(change[: len(sent)].to(sent.device)), rewired)
                wiring.listening = False
            return stairs.block(layer, states, rewired)

        if not experiment.direct:
            return stairs.climb(step=step)

        final = self.final(passes.prompt).float()

        def add_to_final(layer: int, site: Site, value: Tensor) -> None:
            if not wiring.listening:
                last = stairs.last[stairs.last < value.shape[1]]
                before = self.prefix.values[layer, site][stairs.unedited[last]]
                final[: len(last)] += (value[0, last].float() - before).to(final.device)

        for layer in layers[layers >= entry[0]].tolist():
            with self.structure.hooked([(layer, "attention")], add_to_final):
                step(layer, unpatched(layer))
        return final

    def _change(self, experiment: Experiment, arms: Arms, rows: Passes, positions: Ints) -> Tensor:
        """[rows, d] in float32: what patching each row's site adds to its token's state."""
        site, tokens = experiment.site, self.prefix.index[rows.prompt, positions]
        donors, changes = self._donors(rows, positions), []
        for layer in np.unique(rows.layer).tolist():
            here, values = rows.layer == layer, self.prefix.values[layer, site]
            own, donor = values[tokens[here]], experiment.donated(layer, values[donors[here]])
            if site in FEEDS:
                units = arms.units_in(layer, rows.arm[here])
                change = self._of_units(layer, site, units, donor, own)
            else:
                change = donor.float() - own
            changes.append(change.to(self.structure.device))
        return torch.cat(changes)

    def _of_units(self, layer: int, site: Site, units: Bools, donor: Tensor, own: Tensor) -> Tensor:
        """What the attention or MLP adds with the donor's heads or neurons, less what it did."""
        project, adding = self.structure.site(layer, site), self.structure.site(layer, FEEDS[site])
        if project in adding.modules():
            change = _mixed(units, (donor.float() - own).to(own), torch.zeros_like(own))
            # The last row, of zeros, gives the projection's bias.
            projected: Tensor = project(pad(change, (0, 0, 0, 1))).float()
            return projected[:-1] - projected[-1]
        # A norm comes between, so the change is not linear in the units.
        after, before = (adding(project(z)).float() for z in (_mixed(units, donor, own), own))
        return torch.sub(after, before)

    def _donors(self, rows: Passes, positions: Ints) -> Ints:
        """In the prefix's values, each row's donor. A row that is not patched gets some token."""
        patched = np.minimum(positions, rows.stop - 1)
        return np.asarray(self.prefix.index[rows.prompt ^ 1, patched + rows.offset])


def _reach(experiment: Experiment, pair: Pair) -> int:
    """The most tokens that follow one which is patched, or one which gives its value."""
    both = len(pair.prompt) + len(pair.counterfactual)
    following = (
        max(span.length, both - span.length - span.offset) - 1 - span.start
        for span in experiment.spans(pair)
    )
    return max(following, default=0)


def _mixed(units: Bools, donor: Tensor, own: Tensor) -> Tensor:
    """`own` [rows, width], with the donor's slices for `units` [rows, units]."""
    where = torch.from_numpy(units).to(own.device)
    return torch.where(where.repeat_interleave(own.shape[1] // units.shape[1], dim=1), donor, own)
