"""The result tables on how far the refit moved from the tested fit."""

from dataclasses import dataclass

import pandas as pd

from ctcore.analysis.evidence import ResultTables

WHOLE_BOOK = -1  # in place of a column


@dataclass(frozen=True)
class RefitTables(ResultTables):
    """The two fits' prices on all rows, before any of a proposal's changes.

    Attributes
    ----------
    refit_segments
        A row for the `WHOLE_BOOK`, then one for each `band` of each factor's `column` with claims enough: its
        `exposure`, the holdout's `share` of its expected claims, the `move` in its mean price, the `error` that chance
        gives the move's logarithm, and Bonferroni's `p`. A segment's move is beyond the whole book's.
    refit_policies
        One row, of policies' moves by exposure: the `median` size, the size that `most` (95%) are within, and the share
        that lie `outside` the tested fit's intervals, if it states any.
    """

    refit_segments: pd.DataFrame
    refit_policies: pd.DataFrame
