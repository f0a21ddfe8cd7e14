"""A stand-in for `python` that forks from a process which has imported the large libraries.

Most of a test's workflow run would otherwise be the same imports, once a job. brewlens itself is
never imported in advance, so each process still runs its own checkout's code.
"""

import atexit
import gc
import importlib
import json
import os
import runpy
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

# Not polars, whose threads a fork would lose.
LIBRARIES = """torch transformers.modeling_utils transformers.models.auto.tokenization_auto nnsight
scipy.stats scipy.signal sklearn.linear_model seaborn snakemake.cli snakemake.workflow"""
LAUNCHER = """#!{python} -IS
import json, os, socket, sys
with socket.socket(socket.AF_UNIX) as server:
    server.connect(sys.argv[0] + ".socket")
    socket.send_fds(server, [b" "], [0, 1, 2])
    server.sendall(json.dumps([sys.argv, os.getcwd(), dict(os.environ)]).encode() + b"\\n")
    sys.exit(int(server.recv(8)))
"""


@cache
def python():
    """The stand-in's path. Variables that libraries read on import stay as they are here."""
    launcher = Path(tempfile.mkdtemp(prefix="warm-"), "python")
    launcher.write_text(LAUNCHER.format(python=os.path.realpath(sys.executable)))
    launcher.chmod(0o700)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(f"{launcher}.socket")
        listener.listen()
        env = os.environ | {"HF_HUB_OFFLINE": "1", "OMP_NUM_THREADS": "1", "PYTHONPATH": ""}
        server = subprocess.Popen([sys.executable, "-P", __file__], stdin=listener, env=env)
    atexit.register(lambda: (server.kill(), server.wait(), shutil.rmtree(launcher.parent)))
    return launcher


def serve():
    """Returns in a new process for each call of the stand-in, with that call's arguments."""
    for name in LIBRARIES.split():
        importlib.import_module(name)
    gc.freeze()
    listener = socket.socket(fileno=os.dup(0))
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while (caller := listener.accept()[0]) and os.fork():
        caller.close()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    if child := os.fork():
        caller.sendall(b"%d" % os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
        os._exit(0)
    with listener, caller, caller.makefile() as request:
        for stream, given in enumerate(socket.recv_fds(caller, 1, 3)[1]):
            os.dup2(given, stream)
            os.close(given)
        (sys.executable, *arguments), folder, env = json.loads(request.readline())
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(env)
    sys.path[:0] = filter(None, env.get("PYTHONPATH", "").split(os.pathsep))
    return arguments


if __name__ == "__main__":
    option, *sys.argv = serve()
    if option == "-m":
        runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
    else:
        assert option == "-P", option
        runpy.run_path(sys.argv[0], run_name="__main__")
