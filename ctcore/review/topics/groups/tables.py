"""The result tables on audit-only groups."""

from dataclasses import dataclass

import pandas as pd

from ctcore.analysis.evidence import ResultTables


@dataclass(frozen=True)
class GroupTables(ResultTables):
    """Outcomes on the holdout by each audit-only column, and how well the factors stand in for it.

    Attributes
    ----------
    groups
        As `OneWayTables.one_way`, with the number of `policies`, and the `gap` with its interval: a group's A/E over
        everyone else's, less 1, steadied by half a claim.
    proxies
        For each audit-only `column`, the `auc` with which each `factor` tells its groups apart. Factor -1 is all of
        them together.
    """

    groups: pd.DataFrame
    proxies: pd.DataFrame
