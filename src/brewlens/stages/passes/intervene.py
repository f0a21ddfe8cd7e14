"""The causal experiments that run the model (Appendix F)."""

from collections.abc import Collection
from typing import Unpack

from brewlens.causal import twins as loop_twins
from brewlens.causal.budget import Budget
from brewlens.causal.experiments import Experiments, compare_twins
from brewlens.causal.requirements import answers_problem, decomposition_problem
from brewlens.causal.samples import chunks, labelled_samples
from brewlens.causal.selection import with_false_answers
from brewlens.core.settings import CausalSettings, OutcomeSettings
from brewlens.engine.model import Model
from brewlens.engine.text.task_texts import prompts_of, targets_of
from brewlens.outcomes.chance import model_beats_chance
from brewlens.outcomes.taxonomy import Criteria
from brewlens.outcomes.trajectories import read_trajectories
from brewlens.storage import layout, parquet
from brewlens.storage.checkpoint import SHARD_SIZE, Checkpoint
from brewlens.storage.hidden import HiddenStates
from brewlens.storage.results import Results


def intervene(
    loaded: Model,
    results: Results,
    checkpoint: Checkpoint,
    *,
    model: str,
    task: str,
    experiments: Collection[str],
    outcomes: OutcomeSettings,
    **causal: Unpack[CausalSettings],
) -> None:
    """Fill the checkpoint's outputs, which are `causal.catalogue.EXPERIMENTS`."""
    spec, examples = results.task(task), results.examples(task, model)
    prompts = prompts_of(loaded.tokens, spec, examples)
    samples, skipped = [], answers_problem(loaded, spec, prompts)
    if not skipped:
        traced = read_trajectories(results, model, task).with_csd()
        labels = results.read(layout.LABELS, model=model, task=task)
        neutral = targets_of(loaded.tokens, spec, examples, spec.neutral_target)
        samples = labelled_samples(examples, labels, prompts, neutral)
        samples += with_false_answers(samples, traced, Criteria(**outcomes), causal["seed"])
    states = HiddenStates(results.file(layout.HIDDEN, model=model, task=task))
    budget = Budget({"causal": causal}, not skipped and model_beats_chance(results, model, task))
    planned = Experiments(loaded, spec, samples, states, causal, budget, experiments)
    shards = list(chunks(planned.pending, SHARD_SIZE)) or [[]]
    for shard in checkpoint.pending(len(shards)):
        for name, rows in planned.run(shards[shard]).items():
            checkpoint.save(name, shard, parquet.arrow(rows))
    checkpoint.finish(
        note=skipped or planned.note, skipped=skipped, coverage={task: planned.coverage}
    )


def twins(
    loaded: Model,
    results: Results,
    checkpoint: Checkpoint,
    *,
    model: str,
    **causal: Unpack[CausalSettings],
) -> None:
    """Fill the checkpoint's `gaps` and `transplant`, from loops and their unrolled twins."""
    task, unrolled = results.task(loop_twins.UNROLLED), results.examples(loop_twins.UNROLLED)
    prompts = unrolled["prompt"].to_list()
    note = answers_problem(loaded, task, prompts) or decomposition_problem(loaded, prompts[0])
    pairs = [] if note else loop_twins.eligible(results.examples(loop_twins.LOOP), unrolled, causal)
    budget = Budget({"causal": causal}, not note and model_beats_chance(results, model, task.name))
    # The prompts cost far more than the edits, so each pair that is taken gets both conditions.
    chosen = budget.choose(loop_twins.TRANSPLANT.cap, pairs)
    for shard in checkpoint.pending(1):
        for name, rows in compare_twins(loaded, task, chosen.taken, causal).items():
            checkpoint.save(name, shard, parquet.arrow(rows))
    checkpoint.finish(
        note=note, coverage={task.name: {loop_twins.TRANSPLANT.name: chosen.coverage}}
    )
