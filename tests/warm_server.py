"""Import libraries once, then fork for each call of warm.py's launcher: `FD NAME...`.

It imports nothing of brewlens, so each job runs the code that is on disk when it starts.
"""

import gc
import importlib
import json
import os
import runpy
import select
import signal
import socket
import sys
import tempfile

_POLL_MILLISECONDS = 20


def serve(listener, libraries):
    """Returns in a new process for each caller, with its arguments, streams, folder and variables.

    The server itself exits once its standard input closes, as it does when its owner is killed.
    """
    on_interrupt = signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the jobs.
    for name in libraries:
        importlib.import_module(name)
    gc.freeze()
    with listener:
        caller = _next_caller(listener)
    if worker := os.fork():
        _attend(worker, caller)
    signal.signal(signal.SIGINT, on_interrupt)
    with caller, caller.makefile() as request:
        for stream, given in enumerate(socket.recv_fds(caller, 1, 3)[1]):
            os.dup2(given, stream)
            os.close(given)
        arguments, folder, variables = json.loads(request.readline())
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(variables)
    tempfile.tempdir = None
    return list(arguments)


def _next_caller(listener):
    """Returns in a new process for each."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while sys.stdin not in select.select([sys.stdin, listener], [], [])[0]:
        caller = listener.accept()[0]
        if not os.fork():
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            return caller
        caller.close()
    os._exit(0)


def _attend(worker, caller):
    """The caller gets the worker's exit status, and a caller that is killed takes it along."""
    hang_up = select.poll()
    hang_up.register(caller, select.POLLHUP)
    try:
        while not (ended := os.waitpid(worker, os.WNOHANG))[0]:
            if hang_up.poll(_POLL_MILLISECONDS):
                os.kill(worker, signal.SIGKILL)
        caller.sendall(b"%d\n" % os.waitstatus_to_exitcode(ended[1]))
    finally:
        os._exit(0)


if __name__ == "__main__":
    listener = socket.socket(fileno=int(sys.argv[1]))
    sys.executable, option, *sys.argv = serve(listener, sys.argv[2:])
    sys.path[:0] = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
    if option == "-m":
        runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
    elif option == "-c":
        exec(sys.argv[0], {"__name__": "__main__"})
    else:
        assert option == "-P", option
        runpy.run_path(sys.argv[0], run_name="__main__")
