"""Stored CSD logits as the lens's distribution."""

from brewlens.lenses.csd import csd_probs, margin
from brewlens.stages.stage import Frames, PartStage
from brewlens.storage import layout, parquet
from brewlens.storage.lens_files import lens_frame, read_lens
from brewlens.storage.results import Results

#: Answers of several tokens have the first of these, and open answers all.
_CARRIED = ("first_probs", "rank", "log_prob", "top_tokens", "top_log_probs")


def csd(results: Results, model: str, task: str, residual_class: bool) -> Frames:
    decoded = results.file(layout.DECODED, model=model, task=task)
    names = ["logits", "residual_logit", "non_answer_mass"]
    ids, (logits, residual, mass) = read_lens(decoded, names)
    stored = parquet.column_names(decoded)
    carried = [name for name in _CARRIED if name in stored]
    open_ended = "rank" in carried
    probs = csd_probs(logits, residual if residual_class or open_ended else None)
    frame = lens_frame(ids, probs=probs, non_answer_mass=mass, margin=margin(logits))
    return {layout.CSD: frame.hstack(parquet.read(decoded, carried)) if carried else frame}


CSD = PartStage(
    csd, lambda settings, _: {"residual_class": settings["csd"]["residual_class"]}, [layout.CSD]
)
