"""Reads files into typed columns: `reading` finds each `RawTable`, and `files` opens it as a `TypedTable`."""
