"""One small run from the download to the report, on the real SmolLM2-135M."""

import polars as pl
from checkout import tiny_config

from brewlens.storage import parquet

MODEL = "HuggingFaceTB/SmolLM2-135M"


def test_smollm2_tracks_values_beyond_the_null(fresh):
    from transformers import AutoModelForCausalLM, AutoTokenizer

    fresh.configure(
        tasks=["value_tracking"],
        benchmark={"samples_per_config": 3},
        statistics=tiny_config()["statistics"],
        convergence={"epochs": 0},
        causal={"max_samples": 2, "max_controls": 1, "patching": {"max_samples": 4}},
    )
    printed = fresh.snakemake("--cores", "2", env={"HF_HUB_OFFLINE": "0"})
    assert "95% interval" in printed
    assert "Report: results/report.html" in printed

    record = parquet.provenance(fresh.results / "outcomes.parquet")["models"]["smollm2-135m"]
    assert (record["id"], record["engine"], len(record["revision"])) == (MODEL, "fast", 40)
    accuracy = parquet.read(fresh.results / "statistics.parquet").filter(
        pl.col("dimension").is_null(), model="all", task="all", metric="accuracy_pct"
    )
    assert accuracy["value"].item() > accuracy["null_high"].item()

    outcomes = parquet.read(fresh.results / "outcomes.parquet")
    examples = parquet.read(fresh.results / "benchmark/value_tracking.parquet")
    assert outcomes.height == 81
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    plain = AutoModelForCausalLM.from_pretrained(MODEL, dtype="float32").requires_grad_(False)
    for row in outcomes.join(examples, on="id").gather_every(16).iter_rows(named=True):
        logits = plain(**tokenizer(row["prompt"], return_tensors="pt")).logits[0, -1]
        # On a GPU the run is in bfloat16, which can swap two close tokens.
        close = logits > logits.max() - (1e-3 if record["dtype"] == "float32" else 0.5)
        assert row["output"] in [tokenizer.decode(token) for token in close.nonzero()]
