"""brewlens as a user gets it: installed by pip, and run far from any checkout."""

import os
import shutil
import subprocess
import sys
import sysconfig
import venv

import pytest
import yaml
from checkout import planned_jobs

CLEAN = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}


def call(*command, cwd):
    done = subprocess.run(command, cwd=cwd, env=CLEAN, capture_output=True, text=True)
    assert done.returncode == 0, (done.stdout + done.stderr)[-6000:]
    return done.stdout + done.stderr


def install(source, folder):
    """A new venv with brewlens from `source`. It borrows the dependencies, which are gigabytes."""
    venv.create(folder / "venv", symlinks=True)
    (packages,) = folder.glob("venv/lib/*/site-packages")
    # .pth files in a borrowed folder are not read, so the editable brewlens stays out of reach.
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    python = folder / "venv/bin/python"
    offline = ["--no-deps", "--no-index", "--no-build-isolation", "--ignore-installed"]
    call(python, "-m", "pip", "install", *offline, source, cwd=folder)
    where = call(python, "-c", "import brewlens; print(brewlens.__file__)", cwd=folder)
    assert where.startswith(str(packages))
    return folder / "venv/bin/brewlens"


@pytest.fixture
def study(tmp_path):
    (tmp_path / "my study").mkdir()
    return tmp_path / "my study"


def test_from_a_git_url_init_and_run_plan_the_same_work_as_a_checkout(fresh, tmp_path, study):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.org"]
    for command in (["init"], ["add", "."], [*identity, "commit", "--no-gpg-sign", "-m", "Test"]):
        call("git", *command, cwd=fresh.folder)
    brewlens = install(f"git+{fresh.folder.as_uri()}", tmp_path)
    expected = fresh.plan()
    shutil.rmtree(fresh.folder)

    def captured(*options):
        jobs = planned_jobs(call(brewlens, "run", "--dry-run", *options, cwd=study))
        return {job.model for job in jobs if job.rule == "capture"}

    assert len(captured("--profile", "slurm")) == 16
    call(brewlens, "init", cwd=study)
    assert planned_jobs(call(brewlens, "run", "--dry-run", cwd=study)) == expected

    for name in ("config", "paper"):
        models = [{"name": f"my-{name}", "id": "lab/model"}]
        (study / f"config/{name}.yaml").write_text(yaml.safe_dump({"models": models}))
    assert "kept  config/config.yaml" in call(brewlens, "init", cwd=study)
    assert captured() == {"my-config"}
    assert captured("--profile=slurm") == {"my-paper"}


def test_from_a_wheel_run_takes_over_a_checkouts_results(finished, tmp_path, study):
    build = ["-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, finished.folder]
    call(sys.executable, *build, cwd=tmp_path)
    (wheel,) = tmp_path.glob("*.whl")
    brewlens = install(wheel, tmp_path)
    call(brewlens, "init", cwd=study)
    shutil.copy(finished.folder / "config/config.yaml", study / "config")
    for name in ("models", "results", ".snakemake"):
        shutil.copytree(finished.folder / name, study / name, symlinks=True)
    # Every rule's code hash is the checkout's, so the wheel lacks no script, module or asset.
    assert planned_jobs(call(brewlens, "run", "--dry-run", cwd=study)) == set()

    for name in ("report.html", "explorer.html"):
        (study / "results" / name).unlink()
    call(brewlens, "run", cwd=study)
    assert (study / "results/explorer.html").exists()
    assert (study / "results/report.html").exists()


def test_help_imports_nothing_heavy(tmp_path):
    script = "from brewlens.cli import main; main()"
    for command in ([], ["run"], ["trace"]):
        imports = call(
            sys.executable, "-X", "importtime", "-c", script, *command, "--help", cwd=tmp_path
        )
        loaded = {line.split("|")[-1].strip() for line in imports.splitlines()}
        assert "usage: brewlens" in imports
        assert not loaded & {"torch", "transformers", "snakemake", "scipy", "matplotlib"}
