"""Finds the mid-term adjustments whose earlier row was cut short to meet them, so that the two do not overlap."""

import numpy as np
import pandas as pd

from ctcore.portfolio.build.cover.exposure import DAY, Cover, cutoffs
from ctcore.portfolio.build.cover.repeats import SAME_END, SMALL_PREMIUM, SURELY_WHOLE, rows_by_risk
from ctcore.portfolio.build.cover.terms import usual_term
from ctcore.portfolio.build.ledger import Ledger, Mask
from ctcore.portfolio.partitions import pooling
from ctcore.portfolio.periods import DAYS_A_YEAR
from ctcore.portfolio.schema import ExtractFacts, Schema
from ctcore.portfolio.sources.amounts import added_up
from ctcore.portfolio.sources.typed_table import TypedTable


def find_continuations(
    policies: TypedTable, cover: Cover, schema: Schema, extract: ExtractFacts, among: Mask
) -> pd.DataFrame | None:
    """Return each row that takes up a term where the last one stopped, by their places: `later` and `earlier`.

    `term_end` is the stop of the term's last row. `size` is the later row's premium for a day that has run, over that
    of the term's first row if it pays for the whole term. The result is None if no row follows straight on another.
    """
    rows = rows_by_risk(policies, cover, schema, among)
    last_stop = rows.groupby("key")["stop"].shift()
    is_only_cover = last_stop == last_stop.groupby(rows["key"]).cummax()
    follows = (rows["start"] - last_stop).between(0 * DAY, DAY) & is_only_cover
    if not pooling.anywhere("rows that follow on", follows):
        return None

    numbers = policies.frame.loc[among, [str(schema.policy)]]
    term = pooling.from_sample("term", lambda: usual_term(numbers, cover, schema))
    rows["premium"] = added_up(policies, schema.premium.whole)[rows.index]
    opening = _first_rows_of_terms(rows, follows, round(term * DAYS_A_YEAR) * DAY + SAME_END)
    first = rows.iloc[opening].set_axis(rows.index)
    term_end = rows["stop"].groupby(opening).transform("max")

    # An earned premium is small too, on a row that has hardly begun.
    days_run = (rows["stop"].clip(upper=cutoffs(schema, extract)[0]) - rows["start"]) / DAY
    daily = rows["premium"] / days_run.where(days_run > 0)
    first_daily = first["premium"].where(first["premium"] > 0) / ((term_end - first["start"]) / DAY)
    links = pd.DataFrame(
        {"later": rows["place"], "earlier": rows["place"].shift(), "term_end": term_end, "size": daily / first_daily}
    )
    return links[rows["place"] != first["place"]].astype({"earlier": int})


def additional_continuations(
    ledger: Ledger, written: Cover, schema: Schema, extract: ExtractFacts
) -> pd.DataFrame | None:
    """Return the continuations among the rows in use, if they hold only additional premiums."""
    if not (schema.policy and schema.premium.whole and schema.premium.is_additional):
        return None
    links = find_continuations(ledger.policies, written, schema, extract, ledger.used)
    # Where adjustments overlap, other rows may only be parted at each year's end, with their share of the premium.
    if (
        links is not None
        and pooling.share("small continuations", links["size"].dropna() < SMALL_PREMIUM) > SURELY_WHOLE
    ):
        return links
    return None


def _first_rows_of_terms(rows: pd.DataFrame, follows: "pd.Series", longest: pd.Timedelta) -> np.ndarray:
    """Return where each row's term starts among `rows`. One that runs on too long, or costs more, starts its own."""
    start, stop, premium = (rows[name].to_numpy() for name in ("start", "stop", "premium"))
    opening = np.arange(len(rows))
    steps = follows.groupby((~follows).cumsum()).cumcount().to_numpy()  # from the first row of an unbroken run
    for step in range(1, steps.max(initial=0) + 1):
        places = np.flatnonzero(steps == step)
        first = opening[places - 1]
        is_in_term = (stop[places] - start[first] <= longest.to_timedelta64()) & (premium[places] <= premium[first])
        opening[places[is_in_term]] = first[is_in_term]
    return opening
