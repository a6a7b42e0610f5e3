"""Settings for the processes that ctcore itself starts. A program that imports ctcore keeps its own."""

import gc
import os

# Waiting threads sleep. By default they spin, on cores that other threads and other reviews need.
QUIET_THREADS = {"OMP_WAIT_POLICY": "passive", "OPENBLAS_THREAD_TIMEOUT": "4"}


def settle() -> None:
    """Apply the settings to this process and its children. Call it before any numerical library is loaded."""
    for name, value in QUIET_THREADS.items():
        os.environ.setdefault(name, value)
    gc.set_threshold(50_000)  # loading libraries makes a million objects, and hardly any garbage
