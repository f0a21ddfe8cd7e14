"""A fault in a config file's text is named with its file and line."""

import pytest

from brewlens import BrewlensError
from brewlens.workflow.config_files import check_config_file

FAULTS = {
    "repeated": (b"probe: {C: 1}\ntasks: []\nprobe: {C: 2}\n", "line 3: .*'probe'.* line 1"),
    "repeated in a list": (b"models:\n  - id: a\n    id: b\n", "line 3: .*'id'"),
    "repeated in JSON": (b'{\n\t"a": 1,\n\t"a": 2\n}', "line 3: .*'a'"),
    "tab": (b"probe:\n\tC: 1\n", "line 2: .*not valid YAML"),
    "unclosed": (b"a: 1\ntasks: [loop\nprobe: {}\n", "line 3: .*from line 2"),
    "Latin-1": ("a: 1\n# café\n".encode("latin-1"), "line 2: .*not UTF-8"),
    "UTF-16": ("a: 1\n".encode("utf-16"), "line 1: .*not UTF-8"),
    "UTF-16 unmarked": ("a: 1\n".encode("utf-16-le"), "line 1: .*UTF-8"),
    "a list": (b"- a\n", "line 1: .*key: value"),
}


@pytest.mark.parametrize(("content", "message"), FAULTS.values(), ids=FAULTS)
def test_a_fault_has_its_line(tmp_path, content, message):
    (tmp_path / "mine.yaml").write_bytes(content)
    with pytest.raises(BrewlensError, match=f"mine.yaml, {message}"):
        check_config_file(tmp_path / "mine.yaml")


def test_a_windows_file_with_merged_keys_is_read(fresh):
    text = "\ufeffmodels:\r\n  - &one {name: a, id: x/y}\r\n  - {<<: *one, name: b}\r\n"
    (fresh.folder / "mine.yaml").write_bytes(text.encode())
    jobs = fresh.plan("results/models/b.json", "--configfile", "mine.yaml")
    assert [job.model for job in jobs] == ["b"]


@pytest.mark.parametrize(
    ("file", "fault", "options"),
    [
        ("config/config.yaml", "tab", []),
        ("mine.yaml", "Latin-1", ["--configfile", "mine.yaml"]),
        ("config/paper.yaml", "unclosed", ["--profile", "slurm"]),
        ("mine.yaml", "repeated", ["--workflow-profile", "none", "--configfile", "mine.yaml"]),
    ],
)
def test_bare_snakemake_says_so_for_every_file(fresh, file, fault, options):
    (fresh.folder / file).write_bytes(FAULTS[fault][0])
    printed = fresh.snakemake("--dry-run", *options, succeeds=False)
    assert f"{file}, {FAULTS[fault][1][:6]}" in printed
    assert "Traceback" not in printed
