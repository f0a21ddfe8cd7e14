import json
import os
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import hub
import pytest

from brewlens import BrewlensError
from brewlens.engine.checkpoint_files import folder_digest
from brewlens.engine.download import fetch
from brewlens.workflow.pinning import pinned_dtype

NEEDED = {"config.json": b"{}", "model.safetensors": b"weights", "tokenizer.model": b"pieces"}
UNNEEDED = ["pytorch_model.bin", "consolidated.safetensors", "onnx/config.json", "modeling.py"]
MAIN = NEEDED | dict.fromkeys(UNNEEDED, b"unneeded")
OLD = NEEDED | {"model.safetensors": b"old weights"}
REPOS = {
    "lab/model": {"main": MAIN, "old": OLD},
    "lab/pickled": {"main": {"config.json": b"{}", "pytorch_model.bin": b"pickle"}},
    "gated/model": {"main": NEEDED},
}
# The hub's client reads its settings on import, so each use needs a process of its own.
CLIENT = """
import json, sys
from brewlens import BrewlensError
from brewlens.engine.download import fetch
for arguments in json.loads(sys.argv[1]):
    try:
        print(json.dumps(fetch(*arguments)))
    except BrewlensError as error:
        print(json.dumps(str(error)))
assert "torch" not in sys.modules
"""


def fetched(env, *calls):
    """Each call's record, or its error message."""
    command = [sys.executable, "-c", CLIENT, json.dumps(calls)]
    done = subprocess.run(command, env=os.environ | env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


def contents(record):
    folder = Path(record["path"])
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*")}


@pytest.fixture
def online(tmp_path):
    with hub.serve(REPOS, tmp_path) as env:
        yield env


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "model").mkdir()
    for name, data in NEEDED.items():
        (tmp_path / "model" / name).write_bytes(data)
    return tmp_path / "model"


def test_a_branch_is_pinned_to_its_commit_and_only_needed_files_come(online):
    main, old = fetched(online, ["lab/model"], ["lab/model", "old"])
    assert (main["revision"], contents(main)) == (hub.commit(MAIN), NEEDED)
    assert (old["revision"], contents(old)) == (hub.commit(OLD), OLD)
    (trusted,) = fetched(online, ["lab/model", None, True])
    assert set(contents(trusted)) == {*NEEDED, "modeling.py"}


def test_the_cache_serves_offline(online):
    (record,) = fetched(online, ["lab/model"])
    calls = ["lab/model"], ["lab/model", record["revision"]], ["lab/model", "old"]
    by_branch, by_commit, missing = fetched(online | {"HF_HUB_OFFLINE": "1"}, *calls)
    assert by_branch == by_commit == record
    assert "the cache has no whole copy" in missing


def test_a_model_that_cannot_be_had_is_explained(online):
    expected = {
        ("gated/model",): "gated/model is gated",
        ("lab/misspelt",): "Check the spelling",
        ("lab/model", "nope"): "no branch, tag or commit 'nope'",
        ("lab/pickled",): "reads no pickles",
        ("./no/such/folder",): "neither a folder nor a hub id",
    }
    for message, phrase in zip(fetched(online, *expected), expected.values(), strict=True):
        assert phrase in message


def test_a_folder_that_is_no_model_is_refused(folder):
    with pytest.raises(BrewlensError, match="has no revision 'v1'"):
        fetch(folder, "v1")
    (folder / "config.json").unlink()
    with pytest.raises(BrewlensError, match=r"no config\.json"):
        fetch(folder)


def test_a_folder_is_known_by_its_content(folder, tmp_path):
    memo, weights = tmp_path / "memo", folder / "model.safetensors"
    before = folder_digest(folder, memo)
    assert before == fetch(folder)["revision"]
    (folder / "README.md").write_text("notes")
    os.utime(weights, (1, 1))
    assert folder_digest(folder, memo) == before
    weights.with_name("new").write_bytes(b"WEIGHTS")
    os.utime(weights.with_name("new"), (1, 1))
    weights.with_name("new").replace(weights)  # The same size and time, as `rsync -a` can leave.
    assert folder_digest(folder, memo) == folder_digest(folder) != before


def test_jobs_that_start_together_agree_on_an_automatic_dtype(tmp_path, caplog):
    record, wishes = tmp_path / "model.json", ["float32", "bfloat16"] * 2
    with ProcessPoolExecutor(4, mp_context=get_context("spawn")) as pool:
        (agreed,) = set(pool.map(pinned_dtype, [record] * 4, wishes))
    assert pinned_dtype(record, "float16") == agreed
    assert f"earlier jobs used {agreed}" in caplog.text
