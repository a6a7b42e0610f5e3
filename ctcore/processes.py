"""Settings for the processes that ctcore itself starts. A program that imports ctcore keeps its own."""

import ctypes
import gc
import os
import sys

# Waiting threads sleep. By default they spin, on cores that other threads and other reviews need.
QUIET_THREADS = {"OMP_WAIT_POLICY": "passive", "OPENBLAS_THREAD_TIMEOUT": "4"}


def settle() -> None:
    """Apply the settings to this process and its children. Call it before any numerical library is loaded."""
    for name, value in QUIET_THREADS.items():
        os.environ.setdefault(name, value)
    gc.set_threshold(50_000)  # loading libraries makes a million objects, and hardly any garbage


def release_memory() -> None:
    """Hand back to the system the memory that has been freed, which would otherwise add to the next step's."""
    import pyarrow as pa

    pa.default_memory_pool().release_unused()
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
