"""Each intervention, in the paper's own condition, against its strongest sham."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from brewlens.analysis.findings.bands import Contrast, Programs, stacked
from brewlens.analysis.findings.claims import Beats, Claim, Untestable, Wording
from brewlens.analysis.findings.evidence import Evidence
from brewlens.causal.catalogue import INTERVENTIONS
from brewlens.causal.intervention import SELECTION, SHAM_TITLES

_NAMED = {each.name: each for each in INTERVENTIONS}
_NO_SAMPLE = (
    "The data are too few, or of an earlier release: run it again on more examples, so that the "
    "experiment and each of its shams find some that they can use."
)


def causal_claims(evidence: Evidence, programs: Programs) -> Iterator[Claim | Untestable]:
    for name, rows in evidence.interventions.items():
        title, shams = _NAMED[name].title, _NAMED[name].shams
        wording = Wording(name, f"{title} beats its shams", f"{title} does not beat its shams")
        if evidence.skipped and rows.is_empty():
            yield Untestable(wording, evidence.skipped)
        elif rows.is_empty():
            yield Untestable(wording, "it was run on no sample", _NO_SAMPLE)
        elif lacking := sorted(set(shams) - set(rows["sham"])):
            yield Untestable(wording, f"it was not run beside the sham `{lacking[0]}`", _NO_SAMPLE)
        else:
            where = f"in the paper's condition ({rows['condition'][0]})"
            gain = f"{where} its gain over a random donor differs from that of"
            yield Beats(
                wording,
                stacked(_over(sham, rows, programs) for sham in shams),
                np.array([_rate(sham, rows) for sham in shams]),
                [gain if sham == SELECTION else f"{where} {{rate}} are right" for sham in shams],
                [SHAM_TITLES[sham] for sham in shams],
            )


def _rate(sham: str, rows: pl.DataFrame) -> float:
    """The treatment's, on the samples of this sham. A difference of two gains has none."""
    return np.nan if sham == SELECTION else float(rows.filter(sham=sham)["right"].to_numpy().mean())


def _over(sham: str, rows: pl.DataFrame, programs: Programs) -> Contrast:
    """The mean gain, less that of the false answers if the sham has any."""
    names, values, fake = (rows[name].to_numpy() for name in ("program", "value", "false_answer"))
    own = rows["sham"].to_numpy() == sham
    true, false = (
        programs.of(names[side]).mean(values[side, None]) for side in (own & ~fake, own & fake)
    )
    return true - false if false.n.any() else true
