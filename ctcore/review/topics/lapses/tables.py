"""The result tables on what a proposal does after lapses."""

from dataclasses import dataclass

import pandas as pd

from ctcore.analysis.evidence import ResultTables


@dataclass(frozen=True)
class LapseTables(ResultTables):
    """A year of the latest policies' renewals, at today's rates and at the proposed ones. Sums are expected values.

    Attributes
    ----------
    lapse_basis
        One row. The assumption's `author`, and the `model` that it names, which is empty for a judgement. The
        `sensitivity`, from `sensitivity_low` to `sensitivity_high`. The mean change on what policies paid last, as
        `change_today` and `change_proposed`, and the `overall_change`. What profit is net of, as `expenses`: "none",
        "fixed" or "all". The aim of any `target` after lapses. Whether the proposal is `beyond_seen`, and the
        `share_outside`. For a model: its `offers`, their `retention` and `usual_change`, the changes from `seen_low`
        to `seen_high`, and its sensitivity's `credibility` and `verdict`.
    lapse_factors
        For each `factor` of a retention model, its `use`, as in `MatchedRetention.factors`.
    lapse_outcomes
        The fields of `YearsTotals`, for the `rates` "today" and "proposed", in each `case`: "all renew", "expected",
        and those of `Renewals.in_doubt`.
    lapse_curve
        The same sums at each overall `change` to the proposal's tables and limits, and whether it is `beyond_seen`.
    lapse_groups
        For each `group`: its `policies`, its `claims`, and its premium as `current` and `proposed`. The groups "stay"
        and "leave" under the proposal. Against today's rates, it also leaves some "lost" and some "won".
    lapse_by_move
        For each band of `move` from today's rates, as a place in `measuring.MOVES`: `policies`, `claims`, `current`,
        and the policies kept `today` and as `proposed`.
    lapse_by_segment
        The same for each factor's `column` and `band`. On a large book it is from a sample, weighted to the whole.
    """

    lapse_basis: pd.DataFrame
    lapse_factors: pd.DataFrame
    lapse_outcomes: pd.DataFrame
    lapse_curve: pd.DataFrame
    lapse_groups: pd.DataFrame
    lapse_by_move: pd.DataFrame
    lapse_by_segment: pd.DataFrame

    @property
    def basis(self) -> "pd.Series":
        """Return the one row of `lapse_basis`."""
        return self.lapse_basis.iloc[0]

    @property
    def is_judgement(self) -> bool:
        return not self.basis["model"]

    def factors(self, use: str) -> list[str]:
        """Name the retention model's factors that have one use."""
        return list(self.lapse_factors.loc[self.lapse_factors["use"] == use, "factor"])
