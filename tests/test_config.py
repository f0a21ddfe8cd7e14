from pathlib import Path
from typing import TypedDict, get_args, get_origin, get_type_hints, is_typeddict

import pytest
import yaml

from brewlens import BrewlensError
from brewlens.core.config import load_schema, validated
from brewlens.core.settings import BootstrapSettings, Config, Named, sliced

ROOT = Path(__file__).parent.parent
SCHEMAS = ROOT / "workflow" / "schemas"
ONE = {"name": "m", "id": "owner/m"}


def check(**config):
    return validated({"models": [ONE], **config}, SCHEMAS)


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"probes": {}}, "unknown key 'probes'; did you mean 'probe'"),
        ({"benchmark": {"sample_per_config": 3}}, "'benchmark.sample_per_config'; did you mean"),
        ({"models": [ONE | {"dtpye": "float32"}]}, r"models\[0\]\.dtpye"),
        ({"models": [{"name": "m"}]}, "'id' is a required"),
        ({"models": [ONE | {"name": "../m"}]}, r"models\[0\]\.name"),
        ({"models": [ONE, ONE | {"name": "M"}]}, "used 2 times"),
        ({"models": [ONE | {"name": "all"}]}, "pooled rows"),
        ({"probe": {"C": 0}}, r"probe\.C: 0"),
        ({"probe": {"C": "nan"}}, r"probe\.C"),
        ({"probe": {"C": float("nan")}}, r"probe\.C"),
        ({"outcomes": {"misresolved_confidence": 50}}, r"outcomes\.misresolved_confidence"),
        ({"tasks": ["loops"]}, r"tasks\[0\]"),
        ({"tasks": []}, "nothing to run"),
        ({"anchor": "other"}, "anchor: 'other'"),
    ],
)
def test_mistakes_are_refused_by_name(config, message):
    with pytest.raises(BrewlensError, match=message):
        check(**config)


def test_command_line_text_becomes_numbers_and_defaults_are_stable():
    config = check(benchmark={"samples_per_config": "150"}, probe={"C": "1e-3"})
    assert config["benchmark"] == {"samples_per_config": 150, "max_answer": 9, "seed": 42}
    assert config["probe"]["C"] == 0.001
    assert validated(config, SCHEMAS) == config


@pytest.mark.parametrize("path", sorted((ROOT / "config").glob("*.yaml")), ids=lambda p: p.name)
def test_shipped_configs_are_valid(path):
    assert check(**yaml.safe_load(path.read_text()))["models"]


def test_the_types_have_the_keys_of_the_schema():
    def typed(kind):
        kind = get_args(kind)[0] if get_origin(kind) is list else kind
        return is_typeddict(kind) and {k: typed(v) for k, v in get_type_hints(kind).items()}

    def declared(part, name=""):
        part = part.get("items", part)
        if name in ("datasets", "generators", "extra_models") or "properties" not in part:
            return False
        return {key: declared(inner, key) for key, inner in part["properties"].items()}

    assert typed(Config) == declared(load_schema(SCHEMAS))


def test_a_stage_gets_only_the_keys_that_its_type_names():
    class Read(TypedDict):
        models: list[Named]
        statistics: BootstrapSettings

    assert sliced(check(), Read) == {"models": [ONE], "statistics": {"resamples": 10000, "seed": 0}}


def test_the_config_manual_lists_every_key():
    def keys(schema, prefix=""):
        for key, part in schema.get("properties", {}).items():
            items = part.get("items", {})
            if "properties" in part:
                yield from keys(part, f"{prefix}{key}.")
            else:
                yield prefix + key
                yield from keys(items, f"{prefix}{key}[].")

    lines = (ROOT / "config" / "README.md").read_text().splitlines()
    listed = {line.split("`")[1] for line in lines if line.startswith("| `")}
    assert listed == set(keys(load_schema(SCHEMAS)))
