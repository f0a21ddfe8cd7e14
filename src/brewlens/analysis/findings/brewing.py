"""Is the answer readable before it is decodable? A question about two curves, not about samples."""

from dataclasses import dataclass

import numpy as np

from brewlens.analysis.findings.bands import Band
from brewlens.analysis.findings.claims import (
    BLANK,
    CANNOT_TELL,
    NOT_SUPPORTED,
    Finding,
    Standard,
    Wording,
    samples_needed,
    verdict,
)
from brewlens.analysis.findings.onsets import Curve
from brewlens.analysis.intervals import Estimate

BREWING = Wording(
    "brewing",
    "the answer is readable before it is decodable",
    "the answer is not readable before it is decodable",
)


@dataclass(frozen=True)
class Brewing:
    probe: Curve
    csd: Curve
    #: [L, controls]: the probe's lead over what needs no model.
    over_text: Band
    remark: str = ""

    def gap(self, standard: Standard, growth: float = 1.0) -> Estimate | None:
        """CSD's onset minus the probe's, if both have one.

        A stronger lens clears its band sooner even where both rise together. So the lower end
        counts only layers at which CSD surely has a smaller share of its peak than the probe.
        """
        probe, csd = (curve.onset(standard, growth) for curve in (self.probe, self.csd))
        if probe.value is None or csd.value is None:
            return None
        ours, theirs = (c.excess.at(standard.critical, growth) for c in (self.probe, self.csd))
        ahead = ours.low / ours.high.max() > np.maximum(theirs.high, 0) / theirs.low.max()
        low = int(ahead[probe.value : csd.value].sum()) or min(csd.low - probe.high, 0)
        return Estimate(csd.value - probe.value, low, csd.high - probe.low)

    def verdict(self, standard: Standard, growth: float = 1.0) -> str:
        if gap := self.gap(standard, growth):
            return verdict(gap.low, gap.high, standard.smallest_gap)
        best = (c.excess.at(standard.critical, growth).high.max() for c in (self.probe, self.csd))
        return NOT_SUPPORTED if min(best) < standard.smallest else CANNOT_TELL

    def judged(self, standard: Standard) -> Finding:
        probe, csd = (curve.onset(standard).value for curve in (self.probe, self.csd))
        starts = [
            f"from layer {layer}" if layer is not None else "at no layer" for layer in (probe, csd)
        ]
        grounds = f"the probe beats its null {starts[0]} and CSD {starts[1]}"
        control = "the probe's onset"
        if gap := self.gap(standard):
            layers = "layer" if abs(gap.value) == 1 else "layers"
            grounds += f", a gap of {gap.value} {layers} [{gap.low}, {gap.high}]"
            lead = self.over_text.at(standard.critical).low[probe:csd]
            if gap.value > 0 and not (lead.min(axis=1) > 0).any():
                grounds += ", but in between the probe at best matches the text baseline"
                control += ", where it is no better than the text"  # Short views show only this.
        n = int(min(self.probe.excess.n[0], self.csd.excess.n[0]))
        return Finding(
            BREWING,
            self.verdict(standard),
            grounds + self.remark,
            n,
            gap or BLANK,
            "layers",
            control,
            samples_needed(n, lambda growth: self.verdict(standard, growth)),
        )
