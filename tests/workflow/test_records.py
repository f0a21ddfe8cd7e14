"""The verdicts on finished results, for a chain of three jobs over plain files."""

from dataclasses import replace

import pytest

from brewlens.storage.records import Recipe, fingerprint, left_behind
from brewlens.workflow import backups, staleness


def make(recipe, text="made"):
    for path in recipe.outputs:
        path.unlink(missing_ok=True)
        path.write_text(f"{text} {path.name}")
    recipe.write_record(recipe.fingerprints(recipe.inputs), recipe.fingerprints(recipe.outputs))


def chain(folder):
    examples, hidden, output, probe = (
        folder / f"{name}.parquet" for name in ("examples", "hidden", "output", "probe")
    )
    return [
        Recipe(folder, "code", "settings", (), (examples,)),
        Recipe(folder, "code", "settings", (examples,), (hidden, output)),
        Recipe(folder, "code", "settings", (hidden,), (probe,)),
    ]


@pytest.fixture
def jobs(tmp_path):
    (tmp_path / "results").mkdir()
    recipes = chain(tmp_path / "results")
    for recipe in recipes:
        make(recipe)
    return recipes


def verdicts(recipes, **options):
    found = staleness.audit(recipes, **options)
    return [found.stale.get(r, "current" if r in found.current else None) for r in recipes]


def test_a_renamed_folder_is_current(jobs, tmp_path):
    assert verdicts(chain(jobs[0].folder.rename(tmp_path / "other"))) == ["current"] * 3


@pytest.mark.parametrize(("part", "trigger"), [("code", "code"), ("settings", "params")])
def test_a_change_outdates_its_job_unless_the_user_drops_its_trigger(jobs, part, trigger):
    jobs[1] = replace(jobs[1], **{part: "other"})
    assert verdicts(jobs) == ["current", f"the {part} changed", None]
    assert verdicts(jobs, triggers=staleness.TRIGGERS - {trigger}) == ["current"] * 3


def test_a_run_that_died_between_two_jobs_leaves_the_second_stale(jobs):
    make(jobs[1], "made again")
    assert verdicts(jobs) == ["current", "current", "the inputs changed"]
    jobs[1].outputs[0].unlink()
    assert verdicts(jobs) == ["current", "current", "the inputs changed"]


def test_only_hidden_states_may_be_missing(jobs):
    hidden, output = jobs[1].outputs
    hidden.unlink()
    assert verdicts(jobs) == ["current"] * 3
    output.unlink()
    assert verdicts(jobs) == ["current", staleness.MISSING, None]


def test_a_file_from_another_run_is_noticed(jobs):
    jobs[2].outputs[0].write_text("from a backup")
    assert "replaced" in verdicts(jobs)[2]


@pytest.mark.parametrize("damage", [lambda p: p.unlink(), lambda p: p.write_text('{"co')])
def test_results_without_a_record_are_stale_until_accepted(jobs, damage):
    jobs[1].outputs[0].unlink()
    for recipe in jobs:
        damage(recipe.record_file)
    assert verdicts(jobs) == [staleness.UNRECORDED, None, None]
    staleness.accept(jobs)
    assert verdicts(jobs) == ["current"] * 3


@pytest.mark.parametrize("at", [0, -1])
def test_a_large_files_fingerprint_covers_both_ends(tmp_path, at):
    content, path = bytearray(2_000_000), tmp_path / "large"
    path.write_bytes(content)
    before = fingerprint(path)
    content[at] = 1
    path.write_bytes(content)
    assert fingerprint(path) != before


def test_a_spare_is_reused_only_for_the_same_recipe_and_inputs(jobs):
    recipe, inputs = jobs[1], jobs[1].fingerprints(jobs[1].inputs)
    backups.keep(recipe.outputs)
    for path in recipe.outputs:
        path.unlink()
    assert not backups.reuse(replace(recipe, settings="other"), inputs)
    assert not backups.reuse(recipe, dict.fromkeys(inputs, "other"))
    assert backups.reuse(recipe, inputs)
    recipe.outputs[1].unlink()
    backups.settle(recipe.outputs)
    assert verdicts(jobs) == ["current"] * 3
    assert list(recipe.folder.glob(".*")) == []


def test_results_left_behind_by_a_later_run_are_found_with_all_that_follows(jobs):
    folder = jobs[0].folder
    assert left_behind(folder) == set()
    (folder / "hidden.parquet").unlink()
    assert left_behind(folder) == set()
    make(jobs[0], "again")
    assert left_behind(folder) == {"output.parquet", "probe.parquet"}
    make(jobs[1], "again")
    assert left_behind(folder) == {"probe.parquet"}
