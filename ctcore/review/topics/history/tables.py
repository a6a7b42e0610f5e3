"""The result tables on each risk's own history."""

from dataclasses import dataclass

import pandas as pd

from ctcore.analysis.evidence import ResultTables

NO_EXPOSURE = -4  # in place of a power of two. The next, -3, holds all that is under a quarter.


@dataclass(frozen=True)
class HistoryTables(ResultTables):
    """What history adds to a model that has it, or would add to one that has not. A proposal's are its fitted model's.

    Attributes
    ----------
    history_summary
        One row: the `risk` column, whether history is `in_price`, whether it `counts`, and whether claims are taken
        `as_booked`. Of the risks' multipliers for their next period, the `lowest`, the `highest` and the share that
        are `doubled`; and whether the book is long enough to be one that `shows_decay`.
        If the holdout has rows with a history: their `share` of its exposure, its `deviance` and `gini`
        with history and `_without`, and the `gain` in deviance with its interval.
    history_stages
        For each `measure` that counts, its `kappa`, `decay` and `balance`.
    history_by_move
        The holdout in bands of the multiplier, from `lowest` to `highest`: its `rows`, `exposure` and `claims`, and
        what is expected `with_history` and `without` once each year is rebased, and the first's `scatter`. Rows with no
        history are a band whose `has_history` is false.
    history_by_exposure
        All rows, by the `power` of two of their risk's earlier exposure: the number of `rows`, and the `mean`, `low`
        and `high` of the risk's weight on its prior.
    history_risks
        The largest risks, as `classical.by_risk` gives them, with each one's `name` if a document may print it.
    history_scale
        The median risk's no-claims scale.
    history_rivals
        If history is in the price: as `OverallTables.overall`, for the price without it.
    """

    history_summary: pd.DataFrame
    history_stages: pd.DataFrame | None = None
    history_by_move: pd.DataFrame | None = None
    history_by_exposure: pd.DataFrame | None = None
    history_risks: pd.DataFrame | None = None
    history_scale: pd.DataFrame | None = None
    history_rivals: pd.DataFrame | None = None

    @property
    def summary(self) -> "pd.Series":
        return self.history_summary.iloc[0]

    @property
    def moves_prices(self) -> bool:
        return bool(self.summary["in_price"] and self.summary["counts"])
