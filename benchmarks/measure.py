"""Time and peak memory."""

import platform
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import psutil
import torch

CUDA = torch.cuda.is_available()
REPEATS = 2 if CUDA else 1  # A GPU's first call at each shape chooses kernels.
#: Where nothing waits for a GPU, the process's own time is steadier than the wall's.
STEADY_CLOCK, STEADY_TIME = (
    (time.perf_counter, "wall time") if CUDA else (time.process_time, "CPU time")
)


@dataclass(frozen=True)
class Measured:
    result: Any
    #: The seconds of each run, in order.
    runs: np.ndarray
    #: Peaks of this process's resident memory, and of what it allocated on the GPU.
    host_gb: float
    gpu_gb: float

    @property
    def seconds(self) -> float:
        return float(self.runs.min())

    @property
    def peak_gb(self) -> float:
        return self.gpu_gb if CUDA else self.host_gb


def measure(
    work: Callable[[], Any], repeats: int = 1, clock: Callable[[], float] = time.perf_counter
) -> Measured:
    process, done, samples = psutil.Process(), threading.Event(), []

    def watch() -> None:
        while not done.wait(0.05):
            samples.append(process.memory_info().rss)

    if CUDA:
        torch.cuda.reset_peak_memory_stats()
    threading.Thread(target=watch, daemon=True).start()
    seconds = []
    for _ in range(repeats):
        start = clock()
        result = work()
        synchronise()
        seconds.append(clock() - start)
    done.set()
    host = max([*samples, process.memory_info().rss])
    gpu = torch.cuda.max_memory_allocated() if CUDA else 0
    return Measured(result, np.array(seconds), host / 1e9, gpu / 1e9)


def synchronise() -> None:
    if CUDA:
        torch.cuda.synchronize()


def machine() -> str:
    device = torch.cuda.get_device_name() if CUDA else platform.machine()
    return f"{device}, {torch.get_num_threads()} threads, torch {torch.__version__}"
