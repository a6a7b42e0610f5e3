"""Nearest neighbours by cosine similarity, with FAISS.

FAISS runs in a process of its own: it and torch each bring an OpenMP runtime, and on macOS the two crash together.
"""

import hashlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ctcore.models import constants, isolation

Vectors = NDArray[np.float32]
_last_index: dict[str, Any] = {}


def nearest(pool: Vectors, queries: Vectors, count: int, *, exact: bool = False) -> NDArray[np.int32]:
    """(queries, count) rows of `pool`, nearest first, padded with -1. Both must be unit vectors."""
    return isolation.run("faiss", _search, pool, queries, count, exact).result()


def _search(pool: Vectors, queries: Vectors, count: int, exact: bool) -> NDArray[np.int32]:
    import faiss

    key = f"{exact}{pool.shape}{hashlib.sha256(pool.data).hexdigest()}"
    if key not in _last_index:
        faiss.cvar.distance_compute_blas_threshold = 20
        if exact or len(pool) <= constants.EXACT_UP_TO:
            index: Any = faiss.IndexFlatL2(pool.shape[1])
        else:
            clusters = int(constants.CLUSTERS_PER_ROOT * len(pool) ** 0.5)
            index = faiss.index_factory(pool.shape[1], f"IVF{clusters},Flat")
            index.cp.max_points_per_centroid, index.nprobe = constants.CELLS_PER_CLUSTER, constants.PROBES
            index.train(pool)
        index.add(pool)
        _last_index.clear()
        _last_index[key] = index
    # FAISS switches to matrix products for large batches, whose rounding would let a batch change a context.
    faiss.cvar.distance_compute_blas_threshold = 2**31 - 1
    return np.asarray(_last_index[key].search(queries, count)[1], dtype=np.int32)
