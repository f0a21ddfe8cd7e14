"""One simulated run, and its explorer in one tab of headless Chromium."""

import chromium
import polars as pl
import pytest
import synthetic
from explored import MARKUP, PROMPT, WORDS, Explorer, first

from brewlens.storage import layout, parquet


@pytest.fixture(scope="session")
def results(tmp_path_factory):
    models = {"deep": {"layers": 12}, "shallow": {"layers": 2}}
    tasks = ["loop", "loop_unrolled", WORDS]
    folder = synthetic.write_results(tmp_path_factory.mktemp("results"), models, tasks, 4)
    path = folder / "benchmark" / "words.parquet"
    examples = parquet.read(path).with_columns(prompt=pl.lit(PROMPT))
    parquet.write(examples, path, parquet.provenance(path))
    sample = first(folder, model="deep", task="loop", outcome="overprocessed")
    write_interventions(folder, sample)
    write_pairs(folder, sample)
    cuts = pl.DataFrame({"score": ["rho", "rho", "mu"], "threshold": [0.25, 0.75, None]})
    parquet.write(cuts, folder / layout.TABLE.format(name="detection_thresholds"), {})
    return folder


def write_interventions(folder, sample):
    condition = {"target": "FJC+2", "source_layer": 7, "layer": 9, "mode": "blend", "alpha": 0.3}
    said = {"treatment": sample["answer"], "none": MARKUP, "random_donor": "\n", "selection": "7"}
    rows = [
        sample | condition | {"arm": arm, "prediction": text, "correct": text == sample["answer"]}
        for arm, text in said.items()
    ]
    parquet.write(pl.DataFrame(rows), folder / "causal" / "deep" / "skipping.parquet", {})
    for name in ("patching", "reinjection"):
        parquet.write(pl.DataFrame(rows).clear(), folder / f"causal/deep/{name}.parquet", {})


def write_pairs(folder, sample):
    """The literal counterfactual of `sample` has a hand-over at layer 8, and a map.

    Another sample has a hand-over and no map, and a swap that was not drawn for patching.
    """
    own = parquet.read(folder / "benchmark/loop.parquet").filter(id=sample["id"])["prompt"].item()
    keys = pl.DataFrame({"task": "loop", "id": sample["id"], "kind": ["literal", "swap"]})
    twins = keys.with_columns(
        counterfactual=pl.Series([own.replace("return x", "return y"), f"{MARKUP}\n{own}"]),
        counterfactual_answer=pl.lit("9"),
    )
    unmapped = first(folder, model="deep", task="loop", outcome="resolved")["id"]
    twins = pl.concat([twins, twins.with_columns(id=pl.lit(unmapped))])
    for task in ("loop", "loop_unrolled", "words"):
        path = folder / layout.COUNTERFACTUALS.format(task=task)
        parquet.write(twins.filter(task=task), path, {})
    pairs = keys.with_columns(
        shift=pl.Series([2.0, -1.34]),
        noise=0.5,
        handover=pl.Series([8, None]),
        effects=pl.Series([[0.0] * 8 + [1.0] * 4, None]),
    )
    pairs = pl.concat([pairs, pairs.with_columns(id=pl.lit(unmapped), shift=2.0)])
    cells = pl.DataFrame(
        {"token": token, "after_change": at, "layer": layer, "effect": at + layer / 100}
        for layer in reversed(range(12))
        for at, token in enumerate(["x", "<b>", "x"])
    )
    for name, frame in {"pairs": pairs, "map": keys.head(1).join(cells, how="cross")}.items():
        parquet.write(frame, folder / layout.HANDOVER_FILES[name].format(model="deep"), {})


@pytest.fixture(scope="module")
def browser():
    with chromium.launched() as running:
        yield running


@pytest.fixture(scope="module")
def whole_run(browser, results):
    return Explorer(browser, results)


@pytest.fixture
def explorer(whole_run):
    whole_run.tab.set_viewport_size({"width": 1366, "height": 650})
    whole_run.tab.evaluate("document.querySelector('main').scrollTop = 0")
    whole_run.visit()
    yield whole_run
    assert whole_run.trouble == []


@pytest.fixture
def tab(explorer):
    return explorer.tab
