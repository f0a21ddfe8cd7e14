"""A stand-in for `python` that forks from one server for the whole test session.

The workflow's own servers would import the large libraries once for each of the tests' many runs.
"""

import atexit
import os
import runpy
import shutil
import socket
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

WARM = Path(__file__).parents[1] / "src/brewlens/workflow/warm"
NO_GPU = {"CUDA_VISIBLE_DEVICES": ""}  # A server does not fork beside one.
LAUNCHER = """#!{python} -IS
import os, pathlib, sys
sys.path.insert(0, "{warm}")
import client
os.environ.update({variables})
sys.exit(client.call(pathlib.Path(sys.argv[0]).parent, "socket", sys.argv))
"""


@cache
def python():
    """The stand-in's path. Variables that libraries read on import stay as they are here."""
    from brewlens.workflow.warm import pool  # Here, so that the server imports no brewlens.

    launcher = Path(tempfile.mkdtemp(prefix="warm-"), "python")
    interpreter = os.path.realpath(sys.executable)
    variables = {pool.SWITCH: "0", **NO_GPU}
    launcher.write_text(LAUNCHER.format(python=interpreter, warm=WARM, variables=variables))
    launcher.chmod(0o700)
    libraries = [
        *pool.MODEL_LIBRARIES,
        *pool.ANALYSIS_LIBRARIES,
        "snakemake.cli",
        "snakemake.workflow",
    ]
    alone = {"HF_HUB_OFFLINE": "1", "OMP_NUM_THREADS": "1", "PYTHONPATH": "", **NO_GPU}
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(launcher.with_name("socket")))
        listener.listen()
        server = subprocess.Popen(
            [sys.executable, "-P", __file__, str(listener.fileno()), *libraries],
            stdin=subprocess.PIPE,
            pass_fds=[listener.fileno()],
            env=os.environ | alone,
        )
    atexit.register(lambda: (server.kill(), server.communicate(), shutil.rmtree(launcher.parent)))
    return launcher


if __name__ == "__main__":
    serve = runpy.run_path(str(WARM / "server.py"))["serve"]
    listener = socket.socket(fileno=int(sys.argv[1]))
    sys.executable, option, *sys.argv = serve(listener, sys.argv[2:])
    sys.path[:0] = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
    if option == "-m":
        runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
    else:
        assert option == "-P", option
        runpy.run_path(sys.argv[0], run_name="__main__")
