"""Which outcomes each score is meant to tell apart."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from brewlens.outcomes.taxonomy import OUTCOMES


@dataclass(frozen=True)
class Distinction:
    positive: str
    negative: tuple[str, ...]
    #: -1 where lower values point to the positive class. Fixed beforehand, never fitted.
    direction: int = 1

    @property
    def against(self) -> str:
        return "rest" if len(self.negative) == len(OUTCOMES) - 1 else "+".join(self.negative)

    def sides(self, outcomes: NDArray[np.int8]) -> NDArray[np.int8]:
        """1 for the positive class, -1 for the negative one and 0 for other outcomes."""
        side = [(name == self.positive) - (name in self.negative) for name in OUTCOMES]
        return np.array(side, dtype=np.int8)[outcomes]

    def lacking(self, sides: NDArray[np.int8]) -> str | None:
        """Why these samples cannot be scored, if they cannot."""
        if not (sides > 0).any():
            return f"no {self.positive} samples"
        if not (sides < 0).any():
            return f"no {' or '.join(self.negative)} samples"
        return None


RESOLVED_HIGH = Distinction("resolved", OUTCOMES[1:])
_RESOLVED_LOW = Distinction("resolved", OUTCOMES[1:], direction=-1)
_OVERPROCESSED = Distinction("overprocessed", ("resolved",))

#: Tables 29-31 and §3.4. `output_confidence` is a baseline that needs neither lens.
DETECTORS = {
    "rho": RESOLVED_HIGH,
    "rho_path": RESOLVED_HIGH,
    "rho_geo": RESOLVED_HIGH,
    "output_confidence": RESOLVED_HIGH,
    "mu": Distinction("misresolved", ("resolved", "overprocessed")),
    "omega": Distinction("overprocessed", ("unresolved",)),
    "s_hat": Distinction("no_brewing", ("unresolved",), direction=-1),
    "entropy_rise": _OVERPROCESSED,
    "confidence_drop": _OVERPROCESSED,
    "overprocessing": _OVERPROCESSED,
}


def _one_lens(lens: str) -> dict[str, Distinction]:
    return {
        f"{lens}_entropy": _RESOLVED_LOW,
        f"{lens}_confidence": RESOLVED_HIGH,
        f"{lens}_flux_peak": RESOLVED_HIGH,
        f"{lens}_flux_integral": RESOLVED_HIGH,
        f"{lens}_fluctuation": RESOLVED_HIGH,
        f"{lens}_stability": _RESOLVED_LOW,
    }


# The directions are Table 28's, and a probe feature takes that of its CSD counterpart.
PROBE_FEATURES = _one_lens("probe")
CSD_FEATURES = _one_lens("csd") | {"entropy_rise": _RESOLVED_LOW}
FEATURES = {
    "agreement": RESOLVED_HIGH,
    "divergence": _RESOLVED_LOW,
    **CSD_FEATURES,
    **PROBE_FEATURES,
}
