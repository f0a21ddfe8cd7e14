"""Patching as it is defined: a whole nnsight pass for each patch."""

from collections.abc import Collection, Sequence

import numpy as np
import torch
from torch import Tensor

from brewlens.core.arrays import Floats, Ints
from brewlens.core.errors import BrewlensError
from brewlens.engine.anatomy.structure import Visit
from brewlens.engine.edits import FEEDS, Site
from brewlens.engine.passes.reference import ReferenceEngine, equal_lengths
from brewlens.engine.patching.experiment import Arms, Experiment, Passes
from brewlens.engine.patching.metrics import Metric, Scorer
from brewlens.engine.patching.pairs import Pair, answers_of, prompts_of
from brewlens.engine.patching.receivers import Wiring, wired

_SUBLAYERS: tuple[Site, ...] = ("attention", "mlp")


class ReferencePatcher:
    """A batch of pairs, with what the experiments need of their unpatched passes."""

    def __init__(
        self,
        engine: ReferenceEngine,
        pairs: Sequence[Pair],
        experiments: Sequence[Experiment],
        metric: Metric = "logit_diff",
    ) -> None:
        self.engine, self.prompts = engine, prompts_of(pairs)
        self.scorer = Scorer(metric, answers_of(pairs), engine.structure.dtype)
        sites = {site for experiment in experiments for site in _sites(experiment)}
        #: By prompt, layer and site: [tokens, width].
        self.values: dict[tuple[int, int, Site], Tensor] = {}
        logits: dict[int, Tensor] = {}
        for rows in equal_lengths(self.prompts):

            def record(layer: int, site: Site, value: Tensor, rows: Ints = rows) -> None:
                for prompt, own in zip(rows.tolist(), value.clone(), strict=True):
                    self.values[prompt, layer, site] = own

            logits.update(zip(rows.tolist(), self._trace(rows, sites, record), strict=True))
        self.unpatched = self.scorer.unpatched(torch.stack([logits[i] for i in sorted(logits)]))

    def cost(self, passes: Passes) -> int:
        return max(map(len, self.prompts))

    def run(self, experiment: Experiment, arms: Arms, passes: Passes) -> Floats:
        found = np.empty(len(passes), np.float32)
        for prompt in np.unique(passes.prompt).tolist():
            own = passes.prompt == prompt
            logits = self._run(prompt, experiment, arms, passes[own])
            found[own] = self.scorer.of_logits(logits, passes.prompt[own])
        return found

    def _run(self, prompt: int, experiment: Experiment, arms: Arms, passes: Passes) -> Tensor:
        steps = np.arange(len(self.prompts[prompt]))
        within = (passes.start[:, None] <= steps) & (steps < passes.stop[:, None])
        donors = np.where(within, steps + passes.offset[:, None], 0)
        sender = FEEDS.get(experiment.site, experiment.site)

        def patch(layer: int, site: Site, value: Tensor) -> None:
            chosen = arms.units_in(layer, passes.arm)
            if experiment.frozen and site in _SUBLAYERS:
                others = ~torch.tensor(chosen.any(axis=1) & (site == sender))
                value[others] = self.values[prompt, layer, site]
            if site == experiment.site:
                donor = self.values[prompt ^ 1, layer, site][donors.ravel()]
                donor = experiment.donated(layer, donor).expand_as(donor).reshape(value.shape)
                where = torch.from_numpy(within[..., None] & chosen[:, None])
                where = where.to(value.device).repeat_interleave(
                    value.shape[2] // where.shape[2], 2
                )
                value.copy_(torch.where(where, donor, value))

        if not experiment.receivers:
            return self._trace(passes.prompt, _sites(experiment), patch)

        wiring = Wiring(experiment.receivers)

        def freeze(layer: int, site: Site, value: Tensor) -> None:
            if site == "mlp" or layer not in wiring.layers:
                value[:] = self.values[prompt, layer, site]

        if experiment.direct:
            self._trace(passes.prompt, (), freeze, wiring)
            wiring.frozen, wiring.heard = wiring.heard, {}
        self._trace(passes.prompt, _sites(experiment), patch, wiring)
        wiring.listening = False
        return self._trace(passes.prompt, _SUBLAYERS if experiment.direct else (), freeze, wiring)

    def _trace(
        self, rows: Ints, sites: Collection[Site], visit: Visit, wiring: Wiring | None = None
    ) -> Tensor:
        """The last token's logits in one pass over these prompts, which have equal lengths."""
        structure, prompts = self.engine.structure, [self.prompts[row] for row in rows]
        module, places = structure.module, structure.places(*sites) if sites else []
        if wiring is None:
            logits = self.engine.trace(prompts, places, visit)
        elif module.is_backend_compatible():
            with wired(module.config.get_text_config()):
                logits = self.engine.trace(prompts, places, visit, wiring=wiring)
        else:
            raise BrewlensError(
                f"{type(module).__name__} does not attend through transformers' attention "
                "interface, so its queries, keys and values are out of reach. Leave receivers out."
            )
        return logits


def _sites(experiment: Experiment) -> set[Site]:
    return {experiment.site, *(_SUBLAYERS if experiment.frozen else ())}
