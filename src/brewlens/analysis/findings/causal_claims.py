"""Each intervention, in the paper's own condition, against its strongest sham."""

from collections.abc import Iterator

import polars as pl

from brewlens.analysis.causal.contrasts import SHAMS
from brewlens.analysis.findings.bands import Contrast, Programs, stacked
from brewlens.analysis.findings.claims import Beats, Claim, Untestable, Wording
from brewlens.analysis.findings.evidence import Evidence

_TITLES = {
    "patching": "patching in the state at FJC",
    "skipping": "skipping layers after FJC",
    "reinjection": "re-injecting the state at FPCL",
    "ablation": "removing the wrong answer from attention",
    "mlp_ablation": "removing the wrong answer from the MLP",
    "transplant": "a loop's MLP output in its unrolled twin",
}
_SHAMS = {
    "none": "no edit",
    "random_donor": "a random donor",
    "scale_only": "scaling alone",
    "random_direction": "a random direction",
    "selection": "the same choice of layer for a false answer",
}


def causal_claims(evidence: Evidence, programs: Programs) -> Iterator[Claim]:
    for name, rows in evidence.interventions.items():
        title, shams = _TITLES[name], SHAMS[name]
        wording = Wording(name, f"{title} beats its shams", f"{title} does not beat its shams")
        if rows.is_empty():
            yield Untestable(wording, evidence.skipped or "it was run on no sample")
        elif lacking := sorted(set(shams) - set(rows["sham"])):
            yield Untestable(wording, f"it was not run beside the sham `{lacking[0]}`")
        else:
            band = programs.claim(stacked(_over(sham, rows, programs) for sham in shams))
            subject = f"the share of right answers ({rows['condition'][0]})"
            yield Beats(wording, band, [subject], [_SHAMS[sham] for sham in shams])


def _over(sham: str, rows: pl.DataFrame, programs: Programs) -> Contrast:
    """The mean gain, less that of the false answers if the sham has any."""
    names, values, fake = (rows[name].to_numpy() for name in ("program", "value", "false_answer"))
    own = rows["sham"].to_numpy() == sham
    true, false = (
        programs.of(names[side]).mean(values[side, None]) for side in (own & ~fake, own & fake)
    )
    return true - false if false.n.any() else true
