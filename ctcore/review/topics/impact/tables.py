"""The result tables on whose price moves."""

from dataclasses import dataclass

import pandas as pd

from ctcore.analysis.evidence import ResultTables


@dataclass(frozen=True)
class ImpactTables(ResultTables):
    """The moves from some old prices to the reviewed ones. A `change` is new over old, less 1.

    Attributes
    ----------
    impact_shares
        For each size of `move`, the shares of exposure that go `up` and `down` by more; the change in `level` before
        any rebasing; and whether the prices were `rebased`, which they were if that column is absent.
    impact_histogram
        The `share` of exposure in each bar of change, by its `middle`.
    impact_segments
        The segments that rise and fall most: `column`, `band`, `share` of exposure, the `old` and `new` totals, and
        `change`.
    impact_movers
        The policies that rise and fall most: `row`, `old`, `new`, `change`, and each factor's band.
    impact_by_segment
        As `impact_segments`, for every segment that is not tiny, with the shares of all exposure that go `up` and
        `down` in it by over 10%.
    """

    impact_shares: pd.DataFrame
    impact_histogram: pd.DataFrame
    impact_segments: pd.DataFrame
    impact_movers: pd.DataFrame
    impact_by_segment: pd.DataFrame | None = None

    @property
    def over_a_tenth(self) -> "pd.Series":
        """Return the row of `impact_shares` for moves of over 10%."""
        return self.impact_shares.set_index("move").loc[0.10]

    @property
    def share_moved(self) -> float:
        """Return the share of exposure that moves by over 10%, either way."""
        return float(self.over_a_tenth["up"] + self.over_a_tenth["down"])

    @property
    def is_rebased(self) -> bool:
        return bool(self.over_a_tenth.get("rebased", 1))
