import json

from checkout import Checkout, tiny_config

from brewlens.storage import parquet

TABLE = "results/tables/cruxeval_accuracy.parquet"
ITEMS = "".join(
    json.dumps({"id": f"s{i}", "code": "def f(x):\n    return x", "input": "1", "output": "1"})
    + "\n"
    for i in range(5)
)


def test_an_extra_model_is_scored_on_the_hubs_data(tmp_path):
    checkout = Checkout.create(tmp_path / "project")
    checkout.add_model("first")
    extra = [{"name": "extra", "id": "models/first"}]
    settings = {"enabled": True, "items": 3, "max_new_tokens": 4, "extra_models": extra}
    checkout.configure(**tiny_config("first"), cruxeval=settings)
    cache = {"HF_HUB_CACHE": str(tmp_path / "hub")}
    refusal = checkout.snakemake("-c1", "cruxeval_items", env=cache, succeeds=False)
    assert "set cruxeval.data to a local copy" in refusal

    repository, commit = tmp_path / "hub/datasets--cruxeval-org--cruxeval", "a" * 40
    for path, text in {"refs/main": commit, f"snapshots/{commit}/test.jsonl": ITEMS}.items():
        (repository / path).parent.mkdir(parents=True)
        (repository / path).write_text(text)
    checkout.snakemake("-c2", TABLE, env=cache)
    table = parquet.read(checkout.folder / TABLE)
    assert table.select("model", "n", "accuracy").rows() == [("first", 3, 0), ("extra", 3, 0)]
    assert table["template"][0].startswith("built-in")
