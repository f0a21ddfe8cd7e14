"""The conda envs, checked without conda. tests/proofs/prove_conda.py runs in them for real."""

import ast
import re
import sys
import tomllib
from functools import cache

import pytest
import yaml
from checkout import ROOT
from packaging.requirements import Requirement

from brewlens.stages.catalogue import STAGES
from brewlens.stages.stage import Pass, Stage
from brewlens.workflow.fingerprint import module_file

CONDA_NAMES = {"pytorch": "torch", "matplotlib-base": "matplotlib", "seaborn-base": "seaborn"}
IMPORT_NAMES = {"scikit-learn": "sklearn", "pyyaml": "yaml", "huggingface-hub": "huggingface_hub"}
# Hard dependencies of seaborn and transformers.
BROUGHT_ALONG = {"analysis": {"pandas"}, "model": {"safetensors", "tokenizers"}}


def requirements(env):
    found = {}
    for entry in yaml.safe_load((ROOT / f"envs/{env}.yaml").read_text())["dependencies"]:
        for line in entry["pip"] if isinstance(entry, dict) else [entry]:
            name, _, versions = line.partition(" ")
            if name not in {"python", "pip"}:
                name = CONDA_NAMES.get(name, name).replace("_", "-")
                found[name] = Requirement(name + versions).specifier
    return found


def rule_bodies():
    for file in sorted(ROOT.glob("workflow/rules/*.smk")):
        parts = re.split(r"^ *rule (\w+):$", file.read_text(), flags=re.M)
        yield from zip(parts[1::2], parts[2::2], strict=True)


def sources_of(body):
    """The script that a rule runs, and the module of its stage."""
    scripts = re.findall(r'\bjob\(\s*"(\w+)"', body) + ["figures"] * ("figure_job" in body)
    for stage in map(STAGES.get, re.findall(r'stage_job\(\s*"(\w+)"', body)):
        part = "fit" if '"fit"' in body else "part"
        scripts.append({Stage: "stage", Pass: "model_pass"}.get(type(stage), part))
        yield module_file(stage.function.__module__)
    yield from (ROOT / f"workflow/scripts/{script}.py" for script in scripts)


def executed(node):
    """Statements at any depth, less those that only a type checker reads."""
    for child in ast.iter_child_nodes(node):
        for_types = isinstance(child, ast.If) and ast.unparse(child.test) == "TYPE_CHECKING"
        if not for_types and not isinstance(child, ast.expr):
            yield child
            yield from executed(child)


@cache
def imported_names(source):
    names = []
    for node in executed(ast.parse(source.read_text())):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            names += [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]
    return names


def third_party_imports(source, seen):
    seen.add(source)
    # A module's packages are imported with it. brewlens itself imports its names only on use.
    for package in {folder / "__init__.py" for folder in source.parents} - seen:
        if package.is_file() and package.parent != ROOT / "src/brewlens":
            yield from third_party_imports(package, seen)
    for name in imported_names(source):
        module = ROOT / "src" / f"{name.replace('.', '/')}.py"
        if module.is_file() and module not in seen:
            yield from third_party_imports(module, seen)
        if (top := name.split(".")[0]) not in {"brewlens", *sys.stdlib_module_names}:
            yield top


@pytest.mark.parametrize("env", ["analysis", "model"])
def test_an_env_asks_for_the_versions_that_the_package_does(env):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    declared = [*project["dependencies"], *extras["excel"], *extras["peft"]]
    ranges = {wanted.name: wanted.specifier for wanted in map(Requirement, declared)}
    assert requirements(env).items() <= ranges.items()
    assert ("torch" in requirements(env)) == (env == "model")


def test_every_rule_names_an_env_that_has_what_its_script_imports():
    commands = {name: body for name, body in rule_bodies() if "shell:" in body}
    assert {"capture", "download", "report"} <= set(commands)
    missing = {}
    for name, body in commands.items():
        named = re.search(r"conda:\s+(MODEL|ANALYSIS)_ENV", body)
        assert named, f"rule {name} names no env"
        env = named[1].lower()
        has = {IMPORT_NAMES.get(package, package) for package in requirements(env)}
        sources = list(sources_of(body))
        assert sources, f"rule {name} runs nothing"
        needs = {need for source in sources for need in third_party_imports(source, set())}
        if lacking := needs - has - BROUGHT_ALONG[env]:
            missing[name] = lacking
    assert missing == {}
