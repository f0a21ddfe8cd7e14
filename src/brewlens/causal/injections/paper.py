"""The paper's three experiments that move a sample's own state: to another prompt or layer."""

from collections.abc import Collection

from brewlens.causal.budget import PATCHED
from brewlens.causal.intervention import SELECTION, Injection, injection_modes
from brewlens.causal.samples import Sample
from brewlens.causal.trials import Condition
from brewlens.core.settings import Grids


class Patching(Injection):
    """Does the state near FJC carry the answer into a prompt without code (F.1, F.5)?"""

    name = "patching"
    title = "patching in the state at FJC"
    table = "patching_flips"
    table_title = "Patching by offset"
    why_empty = "No sample has an FJC, the layer that is patched"
    outcomes = ("all", "resolved", "overprocessed")
    decoding = "vocabulary"
    shams = ("none", "random_donor", SELECTION)
    cap = PATCHED

    def conditions(self, settings: Grids) -> list[Condition]:
        return [self._at(offset) for offset in settings["patching"]["offsets"]]

    def primary(self, settings: Grids, targets: Collection[str]) -> Condition:
        return self._at(0)

    def layers(self, sample: Sample, condition: Condition, n_layers: int) -> tuple[int, int]:
        assert sample.fjc is not None
        assert condition.offset is not None
        layer = sample.fjc + condition.offset
        return layer, layer

    def eligible(self, sample: Sample) -> bool:
        return sample.fjc is not None

    def is_control(self, sample: Sample) -> bool:
        return False

    def prompt(self, sample: Sample) -> str:
        assert sample.neutral_prompt is not None
        return sample.neutral_prompt

    @staticmethod
    def _at(offset: int) -> Condition:
        return Condition(f"FJC{offset:+d}", offset, "replace")


class Skipping(Injection):
    """Does the FJC state, put into a later layer, undo overprocessing (F.2, §3.3)?"""

    name = "skipping"
    title = "skipping layers after FJC"
    table = "skipping_rescue"
    table_title = "Layer skipping"
    paper = (19,)
    why_empty = "No sample is Overprocessed or Resolved with a layer left to skip"
    outcomes = ("overprocessed", "resolved")

    def conditions(self, settings: Grids) -> list[Condition]:
        offsets, alphas = settings["skipping"]["offsets"], settings["skipping"]["alphas"]
        later = (each for k in offsets for each in injection_modes(f"FJC{k:+d}", k, alphas))
        # The last is §3.3's direct replacement: the head reads the FJC state itself.
        return [*later, Condition("final", None, "replace")]

    def layers(self, sample: Sample, condition: Condition, n_layers: int) -> tuple[int, int]:
        assert sample.fjc is not None
        offset = condition.offset
        return sample.fjc, n_layers - 1 if offset is None else sample.fjc + offset


class Reinjection(Injection):
    """Does the FPCL state, put into a late layer, finish an Unresolved sample (F.4)?"""

    name = "reinjection"
    title = "re-injecting the state at FPCL"
    table = "reinjection_rescue"
    table_title = "Re-injection"
    paper = (21,)
    why_empty = "No sample is Unresolved or Resolved with a late layer to go to"
    outcomes = ("unresolved", "resolved")

    def conditions(self, settings: Grids) -> list[Condition]:
        offsets, alphas = settings["reinjection"]["offsets"], settings["reinjection"]["alphas"]
        return [each for k in offsets for each in injection_modes(f"L{k:+d}", k, alphas)]

    def layers(self, sample: Sample, condition: Condition, n_layers: int) -> tuple[int, int]:
        assert sample.fpcl is not None
        assert condition.offset is not None
        return sample.fpcl, n_layers + condition.offset


PATCHING, SKIPPING, REINJECTION = Patching(), Skipping(), Reinjection()
