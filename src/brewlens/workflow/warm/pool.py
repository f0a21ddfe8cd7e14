"""The servers of one local run. They end with it."""

import atexit
import contextlib
import os
import socket
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

import psutil

from brewlens.workflow.warm import client, server

#: Set to 0 to give each job a Python of its own.
SWITCH = "BREWLENS_FORK"
#: Not polars, which starts threads on import that a fork would lose.
MODEL_LIBRARIES = (
    *("torch", "nnsight", "pyarrow.parquet", "scipy.special", "transformers.modeling_utils"),
    *(f"transformers.models.auto.{kind}_auto" for kind in ("modeling", "tokenization")),
)
ANALYSIS_LIBRARIES = (
    *("jinja2", "pyarrow.parquet", "scipy.signal", "seaborn", "yaml"),
    *(f"sklearn.{part}" for part in ("linear_model", "feature_extraction.text", "pipeline")),
    *(f"matplotlib.backends.backend_{kind}" for kind in ("agg", "pdf")),
)
#: Fewer jobs import less between them than a server would.
_FEWEST_JOBS = 3
#: As Snakemake sets them for a job.
_THREADS = ("OMP_NUM", "GOTO_NUM", "OPENBLAS_NUM", "MKL_NUM", "VECLIB_MAXIMUM", "NUMEXPR_NUM")
_DEFAULTS = {
    # Each fresh activation otherwise faults in thousands of small pages.
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",
    # pyarrow would start a thread on import, and Python warns of a fork beside one.
    "JE_ARROW_MALLOC_CONF": "background_thread:false",
}

#: A script's name, its threads, and the libraries to import for it.
Need = tuple[str, int, Sequence[str]]


def wanted() -> bool:
    """On macOS a process that has loaded system frameworks cannot fork safely."""
    return sys.platform == "linux" and os.environ.get(SWITCH) != "0"


class Pool:
    def __init__(self, needs: Iterable[Need]) -> None:
        self._temporary = tempfile.TemporaryDirectory(prefix="brewlens-")  # For this user alone.
        self._folder = Path(self._temporary.name)
        scripts: dict[tuple[int, Sequence[str]], list[str]] = defaultdict(list)
        for script, threads, libraries in needs:
            scripts[threads, libraries].append(script)
        self._servers = [
            self._start(names, *kind)
            for kind, names in scripts.items()
            if len(names) >= _FEWEST_JOBS
        ]
        #: In place of `python -P`.
        self.python = [sys.executable, "-IS", client.__file__, str(self._folder)]
        atexit.register(self.close)

    def workers(self, callers: Iterable[psutil.Process]) -> list[psutil.Process]:
        """The processes that work for these, whose children they are not."""
        found = []
        for caller in callers:
            # Most are no client, and a worker may be done.
            with contextlib.suppress(FileNotFoundError, psutil.NoSuchProcess):
                found.append(psutil.Process(int((self._folder / str(caller.pid)).readlink().name)))
        return found

    def close(self) -> None:
        for process in self._servers:
            process.kill()  # It may still be importing.
            process.communicate()
        self._temporary.cleanup()

    def _start(
        self, scripts: list[str], threads: int, libraries: Sequence[str]
    ) -> subprocess.Popen[bytes]:
        first, *others = {client.address(script, threads) for script in scripts}
        env = _DEFAULTS | os.environ | {f"{library}_THREADS": str(threads) for library in _THREADS}
        with socket.socket(socket.AF_UNIX) as listener:
            with contextlib.chdir(self._folder):
                listener.bind(first)
            listener.listen()
            for name in others:
                (self._folder / name).symlink_to(first)
            command = [sys.executable, "-P", server.__file__, str(listener.fileno()), *libraries]
            return subprocess.Popen(
                command, stdin=subprocess.PIPE, pass_fds=[listener.fileno()], env=env
            )
