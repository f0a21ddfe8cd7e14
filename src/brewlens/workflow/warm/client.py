"""`client.py FOLDER SCRIPT ...` has a server in that folder run the script, or else runs it.

Run by path, with only the standard library, to start in milliseconds.
"""

import contextlib
import json
import os
import signal
import socket
import sys
from pathlib import Path


def address(script: str, threads: int | str) -> str:
    """Libraries take their number of threads on import, so each number has its own server."""
    return f"{script}-{threads}"


def call(folder: Path, name: str, arguments: list[str]) -> int | None:
    """The exit status as a shell gives it, or None if no server of that name takes the job."""
    with socket.socket(socket.AF_UNIX) as server, server.makefile() as replies:
        try:
            with contextlib.chdir(folder):  # A socket's path may have only 107 bytes.
                server.connect(name)
            worker = replies.readline()
        except (FileNotFoundError, ConnectionError):
            return None
        if not worker:
            return None
        note = folder / str(os.getpid())
        note.symlink_to(worker.strip())  # Unlike a file, it is never seen half written.
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # The worker gets Ctrl-C too, and cleans up.
        socket.send_fds(server, [b" "], [0, 1, 2])
        server.sendall(json.dumps([arguments, str(Path.cwd()), dict(os.environ)]).encode() + b"\n")
        status = int(replies.readline())
        note.unlink(missing_ok=True)
    if status < 0:
        print(f"Ended by a signal: {signal.strsignal(-status)}", file=sys.stderr)
    return status if status >= 0 else 128 - status


def main(folder: str, *arguments: str) -> None:
    name = address(Path(arguments[0]).stem, os.environ["OMP_NUM_THREADS"])
    if (status := call(Path(folder), name, list(arguments))) is not None:
        sys.exit(status)
    os.execv(sys.executable, [sys.executable, "-P", *arguments])


if __name__ == "__main__":
    main(*sys.argv[1:])
