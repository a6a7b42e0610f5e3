"""Works on a book that is too large to hold, as partitions of whole policies.

`spilling` copies a file to scratch in chunks, `dealing` parts those by the `hashing` of each policy, and `passes` runs
the ordinary code on every partition. That code gets each fact of the whole book from `pooling`.
"""
