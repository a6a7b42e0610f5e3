"""Shows where the evidence is thinnest: how far out those prices could be, and how much rests on them."""

import pandas as pd

from ctcore.review import disclosure
from ctcore.review.results import Results
from ctcore.review.sections import Block, Columns, Section, Table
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
    yearly = " a year" * _is_yearly(results)
    columns: Columns = {
        "segment": ("Segment", "text"),
        "exposure": (words.exposure_heading, "count"),
        "price": (
            words.heading(f"{'Fitted' if results.layout.is_proposal else 'Model'} {words.measure}"),
            words.rate_style,
        ),
        "doubt": ("Could be out by", "percent"),
        "in_doubt": (
            words.heading(f"{'In doubt' if words.is_money else capitalised(words.events) + ' in doubt'}{yearly}"),
            "count" if words.is_money else "1",
        ),
        "prior_weight": ("P", "2"),
        "like_weight": ("P for like cover" if _has_covers(results) else "P for the book", "2"),
    }
    blocks: list[Block] = [finding, Table.of(title, table, columns)]
    basis = " The doubt in trend, development and large losses comes on top." if results.layout.basis else ""
    caption = (
        f"All rows{', by the refit' * results.layout.has_refit}. Could be out: the far end of the 95% interval of a "
        f"segment's mean {words.estimate}, widened for an extreme {words.estimate}."
        f"{' In synthetic tests, one thin segment in ten is further out.' * results.response.sets_prices}{basis} "
        f"Thin: {THIN_DOUBT:.0%} or more, with a P at least {THIN_WEIGHT:g} times that of "
        f"{'policies with the same cover' if _has_covers(results) else 'the book'}. At most {MOST_OF_A_FACTOR} "
        "segments of a factor are listed. They overlap, so their figures do not add up."
    )
    return Section(TITLE, blocks, caption=caption)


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
    return table.assign(segment=names, in_doubt=doubt * table["expected"], is_thin=is_thin)


def _in_doubt(results: Results, segment: "pd.Series") -> str:
    words, amount = results.words, float(f"{segment['in_doubt']:.2g}")
    if words.is_money:
        total = rounded_money(amount, words.currency)
    else:
        total = counted(amount, words.noun) if amount >= 1 else f"under 1 {words.noun}"
    return (
        f"{segment['segment']}, with {words.exposure(segment['exposure'])}. This {words.estimate} could be "
        f"{segment['doubt']:.0%} out, which is {total}{' a year' * _is_yearly(results)}."
    )


def _is_yearly(results: Results) -> bool:
    """Say whether the claims `expected` are a year's. Those of cost are the renewing policies', if it has dates."""
    if is_cost(results.layout):
        return results.portfolio.money.as_at is not None
    return results.layout.years is not None


def _has_covers(results: Results) -> bool:
    return bool(results.layout.basis and any(peril.not_covered for peril in results.layout.basis.perils))
