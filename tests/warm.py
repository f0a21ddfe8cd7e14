"""A stand-in for `python` that forks from one server for the whole test session.

Each of the tests' hundreds of jobs would otherwise import the large libraries again.
"""

import atexit
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

# Not polars, which starts threads on import that a fork would lose.
LIBRARIES = (
    *("torch", "nnsight", "pyarrow.parquet", "transformers.modeling_utils"),
    *(f"transformers.models.auto.{kind}_auto" for kind in ("modeling", "tokenization")),
    *("jinja2", "scipy.signal", "seaborn", "snakemake.cli", "snakemake.workflow"),
    *(f"sklearn.{part}" for part in ("linear_model", "feature_extraction.text", "pipeline")),
    *(f"matplotlib.backends.backend_{kind}" for kind in ("agg", "pdf")),
)
# It hands the server its streams, arguments, folder and variables, and ends as the fork does.
LAUNCHER = """#!{python} -IS
import json, os, signal, socket, sys
server = socket.socket(socket.AF_UNIX)
server.connect(os.path.join(os.path.dirname(sys.argv[0]), "socket"))
signal.signal(signal.SIGINT, signal.SIG_IGN)
socket.send_fds(server, [b" "], [0, 1, 2])
request = [sys.argv, os.getcwd(), dict(os.environ, CUDA_VISIBLE_DEVICES="")]
server.sendall(json.dumps(request).encode() + b"\\n")
status = int(server.makefile().readline())
sys.exit(status if status >= 0 else 128 - status)
"""


@cache
def python():
    """The stand-in's path. Variables that libraries read on import stay as they are here."""
    launcher = Path(tempfile.mkdtemp(prefix="warm-"), "python")
    launcher.write_text(LAUNCHER.format(python=os.path.realpath(sys.executable)))
    launcher.chmod(0o700)
    alone = {"HF_HUB_OFFLINE": "1", "OMP_NUM_THREADS": "1", "PYTHONPATH": ""}
    alone["CUDA_VISIBLE_DEVICES"] = ""  # CUDA does not survive a fork.
    script = Path(__file__).with_name("warm_server.py")
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(launcher.with_name("socket")))
        listener.listen()
        server = subprocess.Popen(
            [sys.executable, "-P", script, str(listener.fileno()), *LIBRARIES],
            stdin=subprocess.PIPE,
            pass_fds=[listener.fileno()],
            env=os.environ | alone,
        )
    atexit.register(lambda: (server.kill(), server.communicate(), shutil.rmtree(launcher.parent)))
    return launcher
