"""Prices for quotes or a new book, and what a reference pool does to them."""

import pandas as pd

from ctcore.review.case import FREQUENCY, per_hundred
from ctcore.review.sections import Block, Chart, Section, Series, Style, Table
from ctcore.wording import counted

_PRICES = {
    "prior": "Prior",
    "base": "CT",
    "in_context": "ICL, learning pool",
    "with_later": "ICL, later portfolio added",
}
_MEANINGS = {"prior": "prior_weight", "base": "price", "in_context": "series 1", "with_later": "series 2"}


def new_risks(prices: pd.DataFrame, unseen: pd.DataFrame) -> Section:
    """`prices` has a row for each quote; `unseen` has `factor`, `level`, `quotes` and mean prices for each unseen
    level.
    """
    stages = {name: title for name, title in _PRICES.items() if name in prices}
    columns: dict[str, tuple[str, Style]] = {name: (title, "rate") for name, title in stages.items()}
    means = ", ".join(f"{title} {100 * prices[name].mean():.2f}" for name, title in stages.items())
    blocks: list[Block] = [
        f"{prices['unseen'].ne('').sum():,} of {counted(len(prices), 'quote')} have a value that the model did not "
        f"see in training. Over all quotes, mean claims per 100 policy-years are: {means}."
    ]
    if len(unseen):
        top = unseen.head(12)
        bars = [Series(title, _MEANINGS[name], "bar", per_hundred(top[name])) for name, title in stages.items()]
        blocks += [
            Chart(
                "Mean price of each unseen level", list(top["factor"] + ": " + top["level"]), "", FREQUENCY, "1", bars
            ),
            Table.of(
                "Unseen levels",
                unseen,
                {"factor": ("Factor", "text"), "level": ("Level", "text"), "quotes": ("Quotes", "count"), **columns},
            ),
        ]
    first: dict[str, tuple[str, Style]] = {
        "row": ("Row", "count"),
        "unseen": ("Unseen in", "text"),
        "prior_weight": ("P (weight on the prior)", "3"),
    }
    return Section("New risks", [*blocks, Table.of("The first 200 quotes", prices.head(200), first | columns)])


def comparables(explained: "pd.Series", context: pd.DataFrame) -> Section:
    story = (
        f"The CT prices this quote at {100 * explained['base']:.2f} claims per 100 policy-years. Attention to the "
        f"{len(context)} comparable risks below, and to the pool's results on its factor values, takes that to "
        f"{100 * explained['with_context']:.2f}."
    )
    if explained["experience_credibility"] > 0:
        story += (
            f" New experience of {explained['experience_factor']} {explained['experience_level']} is "
            f"{explained['experience_claims']:,.0f} claims against {explained['experience_expected']:,.1f} expected. "
            f"With credibility {explained['experience_credibility']:.2f}, it multiplies the price by "
            f"{explained['experience_multiplier']:.3f}, to {100 * explained['individual']:.2f}."
        )
    columns: dict[str, tuple[str, Style]] = {
        "context_exposure": ("Policy-years", "2"),
        "context_claims": ("Claims", "count"),
    }
    columns |= {"context_credibility": ("v / (v + kappa)", "3"), "context_attention": ("Attention", "3")}
    columns |= {name: (name, "plain") for name in context.columns if name not in (*columns, "context_time")}
    return Section("Behind one price", [story, Table.of("Comparable risks, nearest first", context, columns)])
