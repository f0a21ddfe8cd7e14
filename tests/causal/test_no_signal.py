"""A random model and answers that ignore the prompt, through the real lenses and stages."""

from dataclasses import asdict

import numpy as np
import polars as pl
import pytest
from causal_cases import answering_module, settings
from polars.testing import assert_frame_equal
from scipy import stats
from tiny import tiny_tokenizer

from brewlens.analysis.causal import rescue, rewrite
from brewlens.analysis.causal.effects import contrasts
from brewlens.analysis.intervals import Bootstrap
from brewlens.causal import selection, twins
from brewlens.causal.catalogue import EXPERIMENTS, INTERVENTIONS
from brewlens.causal.experiments import compare_twins
from brewlens.causal.injections.paper import PATCHING, REINJECTION, SKIPPING
from brewlens.causal.samples import Sample
from brewlens.core.task import Task
from brewlens.engine.model import Model
from brewlens.outcomes.trajectories import read_trajectories
from brewlens.stages.csd import csd
from brewlens.stages.folds import folds
from brewlens.stages.outcomes import label_outcomes
from brewlens.stages.passes.capture import capture
from brewlens.stages.passes.decode import decode
from brewlens.stages.passes.intervene import intervene
from brewlens.stages.passes.probes import probes
from brewlens.storage import layout, parquet
from brewlens.storage.checkpoint import Checkpoint
from brewlens.storage.results import Results

TASK = Task("noise", "Noise", tuple("0123"), dimensions={"size": [1, 2]})
WHERE = {"model": "m", "task": TASK.name}
CRITERIA = {"probe_confidence": 0.3, "misresolved_confidence": 0.9}
CAUSAL = settings(
    max_samples=150,
    max_controls=2,
    patching={"max_samples": None, "offsets": [-1, 0]},
    skipping={"offsets": [1], "alphas": [0.7]},
    reinjection={"offsets": [-2], "alphas": [0.7]},
)
SEED = 0


def examples(n, rng):
    """The answers are skewed, each configuration's in its own way."""
    size, skew = rng.integers(1, 3, n), [0.35, 0.25, 0.2, 0.2]
    drawn = rng.choice(4, n, p=skew)
    code = ["".join(rng.choice(list("abcdefgh+-*()"), 3 * each)) for each in size]
    return pl.DataFrame(
        {"answer": np.where(size == 1, drawn, 3 - drawn).astype(str), "size": size, "program": code}
    ).with_columns(
        id=pl.format("s{}", pl.int_range(n)),
        prompt=pl.col("program") + ":",
        question=pl.lit("x:"),
        config=pl.col("size").cast(pl.String),
        residual=False,
        split=pl.lit(None, pl.String),
    )


@pytest.fixture(scope="module")
def model():
    return Model(answering_module("llama", 6, TASK.answers, seed=SEED), tiny_tokenizer())


@pytest.fixture(scope="module")
def results(model, tmp_path_factory):
    results, rows = (
        Results(tmp_path_factory.mktemp("noise")),
        examples(1000, np.random.default_rng(SEED)),
    )
    parquet.write(rows, results.file(layout.EXAMPLES, **WHERE), {"task": asdict(TASK)})

    def store(made):
        for path, frame in made.items():
            parquet.write(frame, results.file(path, **WHERE), {})

    def into(**paths):
        files = {name: results.file(path, **WHERE, experiment=name) for name, path in paths.items()}
        return Checkpoint(files, {"models": {"m": model.record}})

    captured = into(hidden=layout.HIDDEN, logit_lens=layout.LOGIT_LENS, output=layout.OUTPUT)
    capture(model, results, captured, **WHERE)
    decode(model, results, into(decoded=layout.DECODED), **WHERE, target=None, scored_only=False)
    store(csd(results, **WHERE, residual_class=False))
    store(folds(results, TASK.name))
    store(probes(results, **WHERE, residual_class=False, shuffled_control=False, seed=0))
    store(label_outcomes(results, **WHERE, **CRITERIA))
    trials = into(**dict.fromkeys(EXPERIMENTS, layout.TASK_TRIALS))
    given = {"experiments": EXPERIMENTS, "outcomes": CRITERIA}
    intervene(model, results, trials, **WHERE, **given, **CAUSAL)
    return results


def stored(results, experiment):
    return results.read(layout.TASK_TRIALS, **WHERE, experiment=experiment)


def p_values(values):
    """For each sham, the one-sided p of the treatment being better."""
    found = {}
    for (sham,), rows in values.group_by("sham"):
        true, false = (rows.filter(false_answer=side)["value"] for side in (False, True))
        assert len(true) >= 40
        if sham == "selection":
            assert len(false) >= 40
            found[sham] = stats.ttest_ind(
                true, false, equal_var=False, alternative="greater"
            ).pvalue
        else:
            found[sham] = stats.ttest_1samp(true, 0, alternative="greater").pvalue
    return found


@pytest.mark.parametrize(
    ("name", "fooled"),
    [
        ("patching", "random_donor"),
        ("skipping", None),
        ("reinjection", None),
        ("ablation", "random_donor"),
        ("mlp_ablation", "random_donor"),
    ],
)
def test_no_intervention_beats_its_selection_control(results, name, fooled):
    """`fooled` is a sham that is beaten here: the mark of choosing by the answer."""
    (claimed,) = (each for each in INTERVENTIONS if each.name == name)
    found = p_values(contrasts(claimed, stored(results, claimed.experiment), CAUSAL))
    assert set(found) == set(claimed.shams)
    assert found["selection"] > 0.025
    if fooled:
        assert found[fooled] < 0.025


def test_a_transplant_beats_no_edit_but_not_its_donor(model):
    """Twins are chosen for being wrong, so any change can only help."""
    rows = examples(400, np.random.default_rng(SEED)).select("id", "prompt", "answer", "program")
    pairs = [
        twins.LoopPair(Sample(f"for {name}", f"for {prompt}", *rest), Sample(name, prompt, *rest))
        for name, prompt, *rest in rows.iter_rows()
    ]
    transplants = compare_twins(model, TASK, pairs, CAUSAL)["transplant"]
    found = p_values(contrasts(twins.TRANSPLANT, transplants, CAUSAL))
    assert found["none"] < 0.025 < found["random_donor"]


def test_the_tables_give_the_same_effects_as_the_contrasts(results):
    given, rows = ([TASK.name], CAUSAL, Bootstrap(20)), lambda name: stored(results, name)
    ablated = rewrite.rewrite_ablation(
        rewrite.read_rewrites(results, "m", [TASK.name], 0.8), given[2]
    )
    blend, at_crossover = {"mode": "blend", "decoding": "answers"}, {"target": "crossover"}
    tables = {
        "patching": rescue.rescue_table(PATCHING, rows("patching"), *given).filter(
            outcome="all", offset=0, decoding="vocabulary"
        ),
        "skipping": rescue.rescue_table(SKIPPING, rows("skipping"), *given).filter(
            outcome="overprocessed", **blend
        ),
        "reinjection": rescue.rescue_table(REINJECTION, rows("reinjection"), *given).filter(
            outcome="unresolved", **blend
        ),
        "ablation": ablated.filter(subset="all", decoding="vocabulary", **at_crossover),
    }
    for experiment, table in tables.items():
        row = table.row(0, named=True)
        own = (each for each in INTERVENTIONS if each.experiment == experiment)
        values = pl.concat(contrasts(each, rows(experiment), CAUSAL) for each in own)
        for (name, sham), own in values.group_by("intervention", "sham"):
            true, false = (own.filter(false_answer=side)["value"].mean() for side in (False, True))
            prefix = "mlp_" if name == "mlp_ablation" else ""
            assert row[f"{prefix}vs_{sham}"] == pytest.approx(true - (false or 0))
            assert row["n"] == own.filter(false_answer=False).height


def test_a_false_answer_is_patched_at_its_own_fjc_whatever_the_true_one_has(results):
    traced, labels = read_trajectories(results, **WHERE), results.read(layout.LABELS, **WHERE)
    rows = stored(results, "patching").filter(arm="selection", offset=0)
    joined = rows.join(labels.with_row_index("i"), on="id", suffix="_true")
    assert 0 < joined["fjc"].null_count() < joined.height
    for row in joined.iter_rows(named=True):
        false, probe = int(row["scored_answer"]), traced.probe[row["i"]]
        both = (probe.argmax(1) == false) & (traced.csd[row["i"]].argmax(1) == false)
        assert row["layer"] == np.flatnonzero(both & (probe[:, false] >= 0.3))[0]
        assert (row["answer"], row["outcome"]) == (row["answer_true"], row["outcome_true"])
        assert row["scored_answer"] != row["answer"]
        assert (row["scored_outcome"] == "resolved") == (row["output"] == row["scored_answer"])


def test_tables_of_rows_without_the_new_arms_keep_their_numbers_and_are_blank_elsewhere(results):
    def older(name):
        rows = stored(results, name).drop(
            "scored_answer", "scored_outcome", "culprit", strict=False
        )
        return rows.filter(~pl.col("arm").str.contains("selection|mlp_"))

    def tables(rows):
        given = [TASK.name], CAUSAL, Bootstrap(20)
        found = rewrite.Rewrites(
            [TASK.name], 6, 4, None, stored(results, "rewrite"), rows("ablation")
        )
        yield rescue.rescue_table(PATCHING, rows("patching"), *given)
        yield rescue.patching_jump(rows("patching"), *given)
        yield rescue.rescue_table(SKIPPING, rows("skipping"), *given)
        yield rewrite.rewrite_ablation(found, given[2])

    for new, old in zip(tables(lambda name: stored(results, name)), tables(older), strict=True):
        added = pl.selectors.matches("selection|mlp_.*random")
        redrawn = pl.selectors.matches("^mlp_.*(low|high)")
        assert_frame_equal(old.drop(added | redrawn), new.drop(added | redrawn))
        assert set(old.select(added - pl.selectors.ends_with("_n")).unpivot()["value"]) == {None}
        assert new["vs_selection"].count()


def test_the_rewrite_file_holds_only_true_answers(results):
    rows, labels = stored(results, "rewrite"), results.read(layout.LABELS, **WHERE)
    assert rows.join(labels.filter(outcome="overprocessed"), on=["id", "answer"]).height == len(
        rows
    )
    assert set(selection.ARMS.values()) <= set(stored(results, "ablation")["arm"])
