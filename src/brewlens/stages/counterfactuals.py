"""A task's counterfactual pairs: each sample with its counterfactual twins."""

import logging

from brewlens.benchmark.counterfactuals import counterfactual_pairs, twin_counts
from brewlens.stages.stage import Frames, PartStage
from brewlens.storage import layout
from brewlens.storage.results import Results

log = logging.getLogger(__name__)


def counterfactuals(results: Results, task: str, *, execute: bool, seed: int) -> Frames:
    """`execute` is for generators' programs. The code in a user's file is never run."""
    examples = results.examples(task)
    pairs = counterfactual_pairs(results.task(task), examples, execute=execute, seed=seed)
    said = (
        "{task}: of {programs} samples, {literal} have a literal twin, {swap} a swap twin and "
        "{given} a given one; {without_any} have none."
    )
    log.info(said.format(task=task, **twin_counts(examples, pairs)))
    return {layout.COUNTERFACTUALS: pairs}


COUNTERFACTUALS = PartStage(
    counterfactuals,
    lambda settings, names: {
        "execute": names["task"] in settings["executable"],
        "seed": settings["counterfactuals"]["seed"],
    },
)
