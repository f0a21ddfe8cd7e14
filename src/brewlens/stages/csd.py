"""Stored CSD logits as the lens's distribution."""

from brewlens.lenses.csd import csd_probs, margin
from brewlens.stages.types import Made
from brewlens.storage import layout
from brewlens.storage.lens_files import lens_frame, read_lens
from brewlens.storage.results import Results


def csd(results: Results, model: str, task: str, residual_class: bool) -> Made:
    ids, (logits, residual, mass) = read_lens(
        results.file(layout.DECODED, model=model, task=task),
        ["logits", "residual_logit", "non_answer_mass"],
    )
    probs = csd_probs(logits, residual if residual_class else None)
    return {layout.CSD: lens_frame(ids, probs=probs, non_answer_mass=mass, margin=margin(logits))}
