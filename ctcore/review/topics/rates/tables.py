"""The result tables on what a proposal does. The Rates page and the signed documents are both written from these."""

from dataclasses import dataclass

import pandas as pd

from ctcore.analysis.rivals import FITTED, INCUMBENT, PREMIUM
from ctcore.review.topics.impact.tables import ImpactTables


@dataclass(frozen=True, kw_only=True)
class ProposalTables(ImpactTables):
    """The effects of some changes, on a year of the latest policies. Its tables of impact are the moves at renewal.

    Attributes
    ----------
    proposal
        One row. The number of `policies`, and the share `sampled`. The totals `current`, `charged`, `proposed` and
        `cost`, and the cross-subsidy as `subsidy` and `subsidy_now`. The flags `has_current`, `in_premium` (of the
        book), `is_premium` (of the proposal), `tables_only` and `by_peril`. The `base` rate, and the share of current
        rates that tables have `explained`. It is `against_signed` if those are a signed model's.
        If there is a target or a limit: the `scale`; the `new_business` total; the renewals that
        are `capped`, `above_new_business`, `at_minimum` and `under_minimum`; and the sums `capped_by` and `above_by`.
        If there are any, the total of `add_ons`, and the number of `peril_changes`. If any renewal is above new
        business, by what share on average and at most: `above_mean` and `above_most`. If there is a `table_floor`: the
        renewals `beyond_floor`, the sum `beyond_floor_by`, the `largest_fall`, and the number `beyond_floor_before` it.
    proposal_changes
        A row for each `change`, in words, with its `author` and `reason`, how many rows it leaves `outside` the model's
        interval, whether a later one has `replaced` it, and whether a limit on falls has `overridden` it.
    proposal_accuracy
        For each `model` ("price", "fitted", any "current" and any "before_table_floor"), its `gini` on the holdout, and
        the proposal's `gini_lead` and `shape_lead` with their intervals. For a refit they are the tested fit's with the
        same changes, less the number `left_out` that it cannot take.
    proposal_groups
        For each audit-only `column` and `band`: `policies`, `years`, and the totals `current`, `proposed` and `cost`.
    rates
        A row for each `factor` and `level`, with a band's `lowest` and `highest` values, and the `row_kind`. The
        relativities `current`, `indicated` (from `lower` to `upper`) and `proposed`. The sums `policies`, `exposure`,
        `claims`, `expected` and `scatter`, and of prices `before` and `after`. Whether a person `changed` it, and left
        it `outside` the interval. In a short tariff, rows of one `group` are one row to a reader, and a band has its
        group's `name` and edges, `at_least` and `below`.
    tariff_factors
        In a short tariff, the number of `rows` of each `factor`; whether it is `in_tariff`, if only in a two-way table
        or a change to one peril; whether it is `in_tested`, the tariff that the holdout tested; and whether it
        `sets_commission`.
    tariff_lengths
        If a length was chosen: for each tariff that was validated, the fields of a `TariffLength`, whether it was
        `chosen`, and whether it was scored `on_claims`. `proposal` then has the `tariff_rows`, and whether a table has
        `changed_since` it was chosen.
    rate_pairs
        For each two-way table, numbered as `pair`: its `first_factor` and `second_factor`, and the `relativity` of each
        `first_group` and `second_group`.
    rate_pair_groups
        For each `pair`, `factor` and `group`: each `level` in it, or the name of its band, with the `row_kind`.
    proposal_uses
        With a build-up, a row for each `use` of premium, such as commission: its total as `current` and `proposed`.
    tenure_inputs
        Each `column` that prices depend on and that seems to be tenure, if there are any.
    """

    proposal: pd.DataFrame
    proposal_changes: pd.DataFrame
    proposal_accuracy: pd.DataFrame
    proposal_groups: pd.DataFrame
    rates: pd.DataFrame
    tariff_factors: pd.DataFrame | None = None
    tariff_lengths: pd.DataFrame | None = None
    rate_pairs: pd.DataFrame | None = None
    rate_pair_groups: pd.DataFrame | None = None
    proposal_uses: pd.DataFrame | None = None
    tenure_inputs: pd.DataFrame | None = None

    @property
    def summary(self) -> "pd.Series":
        """Return the one row of `proposal`."""
        return self.proposal.iloc[0]

    def _factors_where(self, condition: str) -> list[str]:
        return [] if self.tariff_factors is None else list(self.tariff_factors.query(condition)["factor"])

    @property
    def dropped_out(self) -> list[str]:
        """Name the factors that a short tariff has no relativities for, in any table or for any peril."""
        return self._factors_where("in_tariff == 0")

    @property
    def only_for_commission(self) -> list[str]:
        """Name any of those that the premium still depends on, through its commission."""
        return self._factors_where("in_tariff == 0 and sets_commission == 1")

    @property
    def only_in_tariff(self) -> list[str]:
        """Name the factors that a short tariff has, and the one that was tested has not."""
        return self._factors_where("in_tariff == 1 and in_tested == 0")

    @property
    def only_in_tested(self) -> list[str]:
        """Name the factors that the tested tariff has, and the one that is proposed has not."""
        return self._factors_where("in_tariff == 0 and in_tested == 1")

    @property
    def not_in_tested(self) -> list[str]:
        return self._factors_where("in_tested == 0")

    @property
    def measured_from(self) -> str:
        """Name the prices that its moves are from."""
        if self.summary.get("against_signed"):
            return "the signed model"
        if self.summary["in_premium"]:
            return PREMIUM.phrase
        return INCUMBENT.phrase if self.summary["has_current"] else FITTED.phrase

    @property
    def overall_change(self) -> float:
        return float(self.summary["proposed"] / self.summary["current"] - 1)

    @property
    def has_renewals_above_new_business(self) -> bool:
        return bool(self.summary.get("above_new_business", 0) >= 1)

    @property
    def renewals_at_a_limit(self) -> float:
        """Count the renewals that the cap or the floor keeps from the new business price."""
        return float(self.summary.get("capped", 0) + self.summary.get("above_new_business", 0))

    @property
    def share_at_a_limit(self) -> float:
        return float(self.renewals_at_a_limit / self.summary["policies"])

    @property
    def new_business_change(self) -> float | None:
        """Return the change in new business prices, if the limits make it differ from that at renewal."""
        if self.renewals_at_a_limit < 1:
            return None
        return float(self.summary["new_business"] / self.summary["current"] - 1)
