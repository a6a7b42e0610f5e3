"""Shows where the evidence is thinnest: how far out those prices could be, and how much rests on them."""

import numpy as np
import pandas as pd

from ctcore.review import disclosure
from ctcore.review.results import Results
from ctcore.review.sections import Columns, Section, Table
from ctcore.review.topics.adequacy.measuring import is_cost
from ctcore.review.topics.credibility.presenting import MOST_OF_A_FACTOR, THINNEST, highest_weights, most_on_the_prior
from ctcore.review.topics.credibility.tables import DoubtTables
from ctcore.wording import capitalised, counted, rounded_money

TITLE = "The thinnest evidence"
# A segment is thin if its P is so many times that of like cover, and its price could be so far out.
THIN_WEIGHT, THIN_DOUBT = 1.2, 0.10


def thinnest(results: Results) -> Section:
    """Write the section on the thin segments that have most in doubt. A model that states no errors has only P."""
    if not results.has(DoubtTables):
        return most_on_the_prior(results, TITLE)
    if (table := thin_segments(results)).empty:
        return Section(TITLE, [])
    words, first, widest = results.words, table.iloc[0], _doubts(results).nlargest(1, "doubt").iloc[0]
    if first["is_thin"]:
        title = "Thin segments, by what is in doubt"
        finding = f"Thin evidence matters most for {_in_doubt(results, first)}"
        if widest["segment"] != first["segment"]:
            finding += f" The least certain {words.estimate} is for {_in_doubt(results, widest)}"
    else:
        title = f"The least certain {words.estimate}s"
        finding = (
            f"No segment stands out as thin. The least certain {words.estimate} is for {_in_doubt(results, first)}"
        )
    yearly = " a year" if _is_yearly(results) else ""
    in_doubt = "In doubt" if words.is_money else f"{capitalised(words.events)} in doubt"
    # The exposure at stake, times the rate, times the doubt, is what is in doubt.
    columns: Columns = {"segment": ("Segment", "text"), "exposure": (words.exposure_heading, "count")}
    if _has_other_exposure_at_stake(table):
        columns["exposure"] = (f"{words.exposure_heading} of evidence", "count")
        columns["at_stake"] = (f"{words.exposure_heading} {_at_stake(results)}", "count")
    columns |= {
        "rate": words.rate_column(f"{'Fitted' if results.layout.is_proposal else 'Model'} {words.measure}"),
        "doubt": ("Could be out by", "percent"),
        "in_doubt": (words.heading(f"{in_doubt}{yearly}"), "count" if words.is_money else "1"),
        "prior_weight": ("P", "2"),
        "like_weight": ("P for like cover" if _has_covers(results) else "P for the book", "2"),
    }
    return Section(TITLE, [finding, Table.of(title, table, columns)], caption=_caption(results))


def _caption(results: Results) -> str:
    estimate = results.words.estimate
    peers = "policies with the same cover" if _has_covers(results) else "the book"
    sentences = [
        results.all_rows_caption,
        f"Could be out: the far end of the 95% interval of a segment's mean {estimate}, widened for an extreme "
        f"{estimate}.",
        "In synthetic tests, one thin segment in ten is further out." if results.response.sets_prices else "",
        "The doubt in trend, development and large losses comes on top." if results.layout.basis else "",
        f"Thin: {THIN_DOUBT:.0%} or more, with a P at least {THIN_WEIGHT:g} times that of {peers}.",
        f"At most {MOST_OF_A_FACTOR} segments of a factor are listed. They overlap, so their figures do not add up.",
    ]
    return " ".join(filter(None, sentences))


def thin_segments(results: Results) -> pd.DataFrame:
    """Return the thin segments, with most `in_doubt` first or, if none `is_thin`, those whose `doubt` is greatest."""
    if not results.has(DoubtTables):
        return highest_weights(results)
    every = _doubts(results)
    if (thin := every[every["is_thin"]]).empty:
        ranked = every.sort_values("doubt", ascending=False, kind="stable")
    else:
        ranked = thin.sort_values("in_doubt", ascending=False, kind="stable")
    # A factor of many levels would otherwise fill the list.
    return ranked.groupby("column").head(MOST_OF_A_FACTOR).head(THINNEST).reset_index(drop=True)


def _doubts(results: Results) -> pd.DataFrame:
    """Return every segment that a document may name, with the claims that are `in_doubt`, and whether it `is_thin`."""
    table = results.tables(DoubtTables).doubts
    table = table[table["rows"] >= results.layout.least_policies]
    names = [
        results.full_label(j, band) if band >= 0 else f"{results.name(j)}: {disclosure.pooled_name(int(levels))}"
        for j, band, levels in table[["column", "band", "levels"]].to_numpy()
    ]
    doubt = table["doubt"]
    is_thin = (table["prior_weight"] >= THIN_WEIGHT * table["like_weight"]) & (doubt >= THIN_DOUBT)
    rate = (table["expected"] / table["at_stake"]).where(table["at_stake"] > 0, table["price"])
    return table.assign(segment=names, rate=rate, in_doubt=doubt * table["expected"], is_thin=is_thin)


def _in_doubt(results: Results, segment: "pd.Series") -> str:
    """Name a segment, and give every figure from which its sum in doubt can be worked out."""
    words, amount = results.words, segment["in_doubt"]
    if words.is_money:
        total = rounded_money(amount, words.currency)
    else:
        total = counted(amount, words.noun) if amount >= 1 else f"under 1 {words.noun}"
    if _is_yearly(results):
        total += " a year"
    if _has_other_exposure_at_stake(segment):
        total += f" on its {words.exposure(segment['at_stake'])} {_at_stake(results)}"
    return (
        f"{segment['segment']}, with {words.exposure(segment['exposure'])} of evidence. Its {words.estimate} of "
        f"{words.rate(segment['rate'])} could be {segment['doubt']:.0%} out, which is {total}."
    )


def _has_other_exposure_at_stake(segments: "pd.DataFrame | pd.Series") -> bool:
    return not np.allclose(np.array(segments["at_stake"], float), np.array(segments["exposure"], float), rtol=0.005)


def _at_stake(results: Results) -> str:
    """Say which exposure the sum in doubt is for, where that is not all of it."""
    return "at renewal" if is_cost(results.layout) else "in an average year"


def _is_yearly(results: Results) -> bool:
    """Say whether the claims `expected` are a year's. Those of cost are the renewing policies', if it has dates."""
    if is_cost(results.layout):
        return results.portfolio.money.as_at is not None
    return results.layout.years is not None


def _has_covers(results: Results) -> bool:
    return bool(results.layout.basis and any(peril.not_covered for peril in results.layout.basis.perils))
