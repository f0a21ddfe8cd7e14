"""Wall time and peak memory of a command and all its children: `whole_run.py make run`."""

import contextlib
import sys
import time
from typing import Any

import psutil


def watch(command: list[Any], **options: Any) -> tuple[int, float, float]:
    """The exit status, the seconds, and the peak GB. Memory that processes share counts once."""
    start, peak = time.perf_counter(), 0
    process = psutil.Popen(command, **options)
    while process.poll() is None:
        total = 0
        for member in [process, *process.children(recursive=True)]:
            with contextlib.suppress(psutil.NoSuchProcess):  # It ended since it was listed.
                total += member.memory_full_info().pss
        peak = max(peak, total)
        with contextlib.suppress(psutil.TimeoutExpired):
            process.wait(2)  # Counting shared pages takes too long to do it more often.
    return process.returncode, time.perf_counter() - start, peak / 1e9


if __name__ == "__main__":
    status, seconds, peak_gb = watch(sys.argv[1:])
    print(f"Wall time {seconds:.0f} s, peak memory {peak_gb:.2f} GB")
    sys.exit(status)
