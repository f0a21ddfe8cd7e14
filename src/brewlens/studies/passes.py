"""The stages that give a study its lenses, and so need the model or its device."""

from pathlib import Path

from brewlens.engine.model import Model
from brewlens.lenses.tuned import TunedLens
from brewlens.lenses.tuned_fit import fit_tuned_lens
from brewlens.stages.passes.capture import capture
from brewlens.stages.passes.decode import decode
from brewlens.stages.passes.probes import probes
from brewlens.stages.passes.reason import reason
from brewlens.stages.passes.tuned_lens import tuned_lens
from brewlens.storage import layout
from brewlens.studies.held import HeldResults


def run_reason(results: HeldResults, loaded: Model, model: str, task: str) -> None:
    """Only on a task that lets the model write first."""
    if (spec := results.task(task)).reasoning:
        outputs = {"reasoning": layout.REASONING}
        checkpoint = results.checkpoint("reason", outputs, {}, model=model, task=task)
        reason(loaded, spec, results.examples(task), checkpoint)


def run_capture(results: HeldResults, loaded: Model, model: str, task: str) -> None:
    outputs = {"hidden": layout.HIDDEN, "output": layout.OUTPUT, "logit_lens": layout.LOGIT_LENS}
    checkpoint = results.checkpoint("capture", outputs, {}, model=model, task=task)
    capture(loaded, results.task(task), results.examples(task, model), checkpoint)


def run_decode(results: HeldResults, loaded: Model, model: str, task: str) -> None:
    own = {key: results.settings["csd"][key] for key in ("target", "scored_only")}
    outputs = {"decoded": layout.DECODED}
    checkpoint = results.checkpoint("decode", outputs, own, model=model, task=task)
    decode(loaded, results, checkpoint, model=model, task=task, **own)


def run_probes(results: HeldResults, loaded: Model, model: str, task: str) -> None:
    own = results.settings["probe"] | {
        "seed": results.settings["evaluation"]["seed"],
        "device": str(loaded.structure.device),
    }
    results.store("probes", probes(results, model, task, **own), own, model=model, task=task)


def run_tuned_lens(
    results: HeldResults, loaded: Model, model: str, lens: TunedLens | None = None
) -> None:
    """Without a `lens`, one is fitted as the settings say."""
    own = results.settings["tuned_lens"]
    lens = lens or fit_tuned_lens(loaded, **own | {"text": Path(own["text"])})
    results.put_bytes(lens.to_bytes(), layout.TUNED_TRANSLATORS.format(model=model))
    results.store("tuned_lens_fit", {layout.TUNED_FIT: lens.kl}, own, model=model)
    for task in results.settings["tasks"]:
        outputs = {"tuned_lens": layout.TUNED_LENS}
        checkpoint = results.checkpoint("tuned_lens", outputs, {}, model=model, task=task)
        tuned_lens(loaded, lens, results, checkpoint, model=model, task=task)
