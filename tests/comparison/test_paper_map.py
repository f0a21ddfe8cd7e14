"""The index and docs/paper-map.md, against the rules that the paper's config loads."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from brewlens.report.paper.index import ITEMS, paper_index

ROOT = Path(__file__).parents[2]
METHOD_TABLES = {f"Table {number}" for number in (2, 3, 4, 5, 26, 27)}
DESCRIBE = r"""
import json, re, sys
from pathlib import Path
from snakemake.api import ConfigSettings, ResourceSettings, SnakemakeApi

root = Path(sys.argv[1])
with SnakemakeApi() as api:
    config = ConfigSettings(configfiles=[root / "config/paper.yaml"])
    workflow = api.workflow(ResourceSettings(), config, snakefile=root / "Snakefile")._workflow
    names = workflow.globals
    plain = lambda path: re.sub(r"\{(\w+),[^}]*\}", r"{\1}", path)
    rules = {rule.name: list(map(plain, rule.output)) for rule in workflow.rules}
    present = names["met_needs"](names["RESOLVED"])
    print(json.dumps([rules, names["PAPER_ITEMS"], present, names["ANCHOR"]]))
"""


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    command = [sys.executable, "-c", DESCRIBE, ROOT]
    done = subprocess.run(command, cwd=tmp_path_factory.mktemp("study"), capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return dict(zip(("rules", "claims", "present", "anchor"), json.loads(done.stdout), strict=True))


def documented():
    """(the paper's items, rule, output) of each row."""
    text = (ROOT / "docs" / "paper-map.md").read_text(encoding="utf-8")
    for row in re.findall(r"^\| (?!Section).*", text, re.M):
        _, items, _, rule, output = (cell.strip(" `") for cell in row.strip("|").split("|"))
        spans = re.findall(r"(Table|Figure)s? (\d+)(?:-(\d+))?", items)
        named = [f"{kind} {n}" for kind, a, b in spans for n in range(int(a), int(b or a) + 1)]
        yield named, rule, output


def test_the_items_are_all_figures_and_results_tables():
    every = {f"Figure {n}" for n in range(1, 15)} | {f"Table {n}" for n in range(1, 61)}
    assert set(ITEMS) == every - METHOD_TABLES


def test_with_the_papers_config_no_item_is_missing(study):
    index = paper_index(study["claims"], study["present"], empty=[])
    assert index.drop_nulls("note").rows() == []
    assert index["path"].null_count() == 0
    assert set(study["claims"]) <= set(ITEMS) | METHOD_TABLES


def test_each_documented_rule_makes_its_documented_output(study):
    for _, rule, output in documented():
        assert f"results/{output}" in study["rules"][rule], (rule, output)


def test_the_docs_name_the_indexs_file_for_every_item(study):
    listed = {
        (item, output.replace("{model}", study["anchor"]))
        for items, _, output in documented()
        for item in items
    }
    index = paper_index(study["claims"], study["present"], empty=[])
    assert set(index.select("item", "path").rows()) - listed == set()


def test_a_note_says_what_a_run_lacks():
    claims = {
        "Table 8": ["tables/shares.html", "figures/shares.png"],
        "Table 17": ["tables/literals.html"],
        "Table 54": ["tables/differences.html"],
    }
    index = paper_index(claims, ["loop", "causal"], empty=["tables/literals.html"])
    rows = {row["item"]: row for row in index.to_dicts()}
    shares = rows["Table 8"]
    assert (shares["path"], shares["also"]) == ("tables/shares.csv", "figures/shares.png")
    assert shares["note"] is None
    assert "no rows" in rows["Table 17"]["note"]
    assert "`base`" in rows["Table 54"]["note"]
    assert rows["Table 25"]["note"] == "This run lacks the task loop_unrolled."
    assert rows["Table 44"]["about"] == "function_call by depth"
    assert all(row["path"] or row["note"] for row in rows.values())
