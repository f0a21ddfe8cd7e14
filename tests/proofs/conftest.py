import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from checkout import ROOT

SANDBOX = ROOT / "tools/slurm-sandbox.sh"


@pytest.fixture(scope="module")
def slurm():
    """Environment variables that point SLURM's commands at a new sandbox."""
    # Not under pytest's folder, which is private: munge wants a socket that anyone can reach.
    folder = Path(tempfile.mkdtemp(prefix="slurm-sandbox-"))
    env = {
        "SLURM_SANDBOX_DIR": str(folder),
        "SLURM_CONF": str(folder / "slurm.conf"),
        "PATH": f"{folder / 'bin'}:{os.environ['PATH']}",
    }
    try:
        subprocess.run([SANDBOX, "start"], env=os.environ | env, check=True)
        yield env
    finally:
        subprocess.run([SANDBOX, "stop"], env=os.environ | env, check=True)
    shutil.rmtree(folder)
