"""docs/architecture.md's recipes: a table, a lens and an experiment are one module each."""

import base64
import gzip
import json
import re

import polars as pl
from checkout import tiny_config

TABLE = """
import polars as pl

from brewlens.core.settings import Tasks
from brewlens.stages.stage import Section, Stage, Table


def toy_sizes(results, settings):
    sizes = [results.examples(task).height for task in settings["tasks"]]
    return {"toy_sizes": pl.DataFrame({"task": settings["tasks"], "n": sizes})}


TOY_SIZES = Stage(toy_sizes, Tasks, [Table("toy_sizes", Section.BENCHMARK, "Toy sizes")])
"""
LENS = """
from brewlens.lenses.lens import OptionalLens


def toy_lens(loaded, results, checkpoint, *, model, task):
    from brewlens.lenses.rows import logit_lens_frame
    from brewlens.storage import parquet

    rows = results.examples(task)
    frame = logit_lens_frame(loaded, results.task(task), rows, True, lambda states: -states)
    for shard in checkpoint.pending(1):
        checkpoint.save("toy_lens", shard, parquet.arrow(frame))
    checkpoint.finish()


TOY_LENS = OptionalLens("toy_lens", "Negated lens", "#123456", __name__, lambda settings: True)
"""
EXPERIMENT = """
from brewlens.causal.intervention import Injection, injection_modes


class Rewinding(Injection):
    name, title = "rewinding", "putting the first state into the last layer"
    table, table_title, outcomes = "rewinding_rescue", "Toy rewinding", ("unresolved", "resolved")

    def conditions(self, settings):
        return injection_modes("L-1", -1, [0.5])

    def layers(self, sample, condition, n_layers):
        return 0, n_layers - 1


REWINDING = Rewinding()
"""
RULES = """
rule toy_sizes:
    input:
        examples=expand(EXAMPLES, task=TASKS),
    output:
        **table("toy_sizes"),
    log:
        log_file("toy_sizes"),
    params:
        **stage_job("toy_sizes"),
    shell:
        RUN_SCRIPT


rule toy_lens:
    input:
        examples=EXAMPLES,
        model=DOWNLOADED,
    output:
        **outputs_of("toy_lens"),
    log:
        log_file("toy_lens/{model}/{task}"),
    params:
        **stage_job("toy_lens"),
    shell:
        RUN_SCRIPT
"""
STUDY = """
import json, brewlens, yaml

config = yaml.safe_load(open("config/config.yaml"))
config = {key: value for key, value in config.items() if key not in ("models", "output")}
study = brewlens.study({"tiny": "models/tiny"}, **config).intervene()
print(json.dumps([
    {
        "sizes": one.table("toy_sizes").rows(),
        "rescue": one.table("rewinding_rescue").select("task", "mode", "n").rows(),
        "claims": one.findings["claim"].to_list(),
        "lenses": one.table("lens_onsets")["lens"].to_list(),
        "legend": [text.get_text() for text in one.figure().legends[0].get_texts()],
    }
    for one in (study, brewlens.open_study("results"))
]))
"""


def test_a_toy_of_each_kind_reaches_the_study_the_findings_and_the_report(fresh):
    modules = {
        "stages/toy": TABLE,
        "lenses/optional/toy": LENS,
        "causal/injections/toy": EXPERIMENT,
    }
    for name, source in modules.items():
        (fresh.folder / f"src/brewlens/{name}.py").write_text(source)
    for name in ("toy_sizes", "rewinding_rescue"):
        (fresh.folder / f"workflow/report/{name}.rst").write_text(f"The caption of {name}.\n")
    fresh.edit("workflow/rules/data.smk", RULES)
    fresh.add_model("tiny")
    fresh.configure(
        **tiny_config("tiny")
        | {"tasks": ["loop"], "benchmark": {"samples_per_config": 2}, "convergence": {"epochs": 0}}
    )
    fresh.snakemake("--cores", "2")

    report = (fresh.results / "report.html").read_text()
    assert "Table: Toy sizes" in report
    assert "Table: Toy rewinding" in report
    packed = re.search(r"H4sI[\w+/=]{1000,}", (fresh.results / "explorer.html").read_text())[0]
    explored = json.loads(gzip.decompress(base64.b64decode(packed)))
    assert explored["lens_names"]["toy_lens"] == "Negated lens"

    studied, opened = json.loads(fresh.snakemake(program=("-c", STUDY)).splitlines()[-1])
    assert studied == opened
    assert opened["sizes"] == [
        ["loop", pl.read_parquet(fresh.results / "benchmark/loop.parquet").height]
    ]
    assert any(n for *_, n in opened["rescue"])
    assert "rewinding" in opened["claims"]
    assert "toy_lens" in opened["lenses"]
    assert "Negated lens" in opened["legend"]
