"""Small runs of the counterfactual stages, on programs whose answer is one of their literals."""

import itertools
from dataclasses import asdict
from pathlib import Path

import numpy as np

from brewlens.core.config import validated
from brewlens.core.task import Task
from brewlens.data.examples import example_frame
from brewlens.stages.counterfactuals import counterfactuals
from brewlens.stages.csd import csd
from brewlens.stages.folds import folds
from brewlens.stages.handover_tables import handover_tables
from brewlens.stages.outcomes import label_outcomes
from brewlens.stages.passes.capture import capture
from brewlens.stages.passes.decode import decode
from brewlens.stages.passes.handover import handover
from brewlens.stages.passes.probes import probes
from brewlens.storage import layout, parquet
from brewlens.storage.checkpoint import Checkpoint
from brewlens.storage.results import Results

SCHEMAS = Path(__file__).parents[1] / "workflow" / "schemas"
QUESTION = '# The value of a is "'
PICK = Task("pick", "Pick")


def picking_examples(n=30):
    """`a` is the answer, and `b` a distractor."""
    digits = np.random.default_rng(0).permutation(list(itertools.permutations(range(10), 2)))
    rows = []
    for i, (a, b) in enumerate(digits[:n]):
        code = f"a = {a}\nb = {b}"
        rows.append(
            {"id": f"s{i:02d}", "code": code, "result_var": "a", "answer": str(a)}
            | {"prompt": f"{code}\n{QUESTION}", "question": QUESTION, "residual": False}
            | {"config": "all", "program": code}
        )
    return example_frame(PICK, rows)


def run_stages(folder, model, examples, task=PICK, execute=True, **section):
    """Run every stage that the tables rest on, as the model "m". Gives results and settings."""
    config = {"models": [{"name": "m", "id": "m"}], "counterfactuals": section}
    config = validated(config | {"statistics": {"resamples": 200}}, SCHEMAS)
    results, names = Results(folder), {"model": "m", "task": task.name}
    provenance = {"models": {"m": model.record}, "task": asdict(task)}

    def store(made):
        for path, frame in made.items():
            parquet.write(frame, results.file(path, **names), provenance)

    def checkpoint(**paths):
        return Checkpoint({k: results.file(path, **names) for k, path in paths.items()}, provenance)

    store({layout.EXAMPLES: examples})
    store(folds(results, task.name, folds=2))
    files = {"hidden": layout.HIDDEN, "logit_lens": layout.LOGIT_LENS, "output": layout.OUTPUT}
    capture(model, results, checkpoint(**files), **names)
    decoded = checkpoint(decoded=layout.DECODED)
    decode(model, results, decoded, **names, target=None, scored_only=False)
    store(csd(results, **names, residual_class=False))
    store(probes(results, **names, **config["probe"], seed=0))
    store(label_outcomes(results, **names))
    store(counterfactuals(results, task.name, execute=execute, seed=0))
    caps = {key: value for key, value in config["counterfactuals"].items() if key != "models"}
    pairs = checkpoint(**layout.HANDOVER_FILES)
    handover(
        model, results, pairs, model="m", tasks=[task.name], target=None, all_eligible=True, **caps
    )
    settings = config | {"tasks": [task.name], "counterfactuals": {"models": ["m"]}}
    tables = handover_tables(results, settings)
    store({layout.TABLE.format(name=name): frame for name, frame in tables.items()})
    return results, settings
