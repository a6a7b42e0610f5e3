"""Nearest neighbours by cosine similarity, with FAISS.

FAISS runs in a process of its own: it and torch each bring an OpenMP runtime, and on macOS the two crash together.
"""

import hashlib
from typing import Any

import numpy as np
from cachetools import LRUCache, cached
from numpy.typing import NDArray

from ctcore.models import isolation

# Stored models depend on these, and do not hold them: with other values, a policy could find other neighbours.
EXACT_UP_TO = 20_000  # cells; a larger pool is searched by cluster
CLUSTERS_PER_ROOT = 1.5  # times the square root of the number of cells
CELLS_PER_CLUSTER = 50  # sampled to place the clusters
PROBES = 12  # clusters searched for each policy

Vectors = NDArray[np.float32]


def nearest(pool: Vectors, queries: Vectors, count: int, *, exact: bool = False) -> NDArray[np.int32]:
    """Return (queries, count) rows of `pool`, nearest first, padded with -1. Both must be unit vectors."""
    return isolation.run("faiss", _search, pool, queries, count, exact).result()


def _search(pool: Vectors, queries: Vectors, count: int, exact: bool) -> NDArray[np.int32]:
    import faiss

    index = _index(pool, exact)
    # FAISS switches to matrix products for large batches, whose rounding would let a batch change a context.
    faiss.cvar.distance_compute_blas_threshold = 2**31 - 1
    return np.asarray(index.search(queries, count)[1], dtype=np.int32)


@cached(LRUCache(1), key=lambda pool, exact: (exact, pool.shape, hashlib.sha256(pool.data).digest()))
def _index(pool: Vectors, exact: bool) -> Any:
    import faiss

    faiss.cvar.distance_compute_blas_threshold = 20
    if exact or len(pool) <= EXACT_UP_TO:
        index: Any = faiss.IndexFlatL2(pool.shape[1])
    else:
        clusters = int(CLUSTERS_PER_ROOT * len(pool) ** 0.5)
        index = faiss.index_factory(pool.shape[1], f"IVF{clusters},Flat")
        index.cp.max_points_per_centroid, index.nprobe = CELLS_PER_CLUSTER, PROBES
        index.train(pool)
    index.add(pool)
    return index
