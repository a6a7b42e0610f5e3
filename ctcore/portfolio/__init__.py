"""Takes a user's files to a checked, reconciled portfolio.

`importing` leads them through `sources` (bytes to typed columns), `suggest` (a `Mapping` to a settled `Schema`, or to
questions) and `build` (a `Schema` to rows, claims and a reconciliation).
"""
