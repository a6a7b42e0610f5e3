"""Prices for quotes or a new book, and what a reference pool does to them."""

import pandas as pd

from ctcore.responses.response import Response
from ctcore.review.sections import Block, Chart, Columns, Section, Series, Table
from ctcore.wording import counted

_PRICES = {
    "prior": "Prior",
    "without_context": "Without context",
    "price": "This model",
    "with_later": "With the later portfolio",
}
_MEANINGS = {"prior": "prior_weight", "without_context": "series 1", "price": "price", "with_later": "series 2"}


def new_risks(response: Response, prices: pd.DataFrame, unseen: pd.DataFrame) -> Section:
    """`prices` has a row for each quote; `unseen` has `factor`, `level`, `quotes` and mean prices for each unseen
    level.
    """
    stages = {name: title for name, title in _PRICES.items() if name in prices}
    columns: Columns = {name: (response.heading(title), response.rate_style) for name, title in stages.items()}
    means = ", ".join(f"{title} {response.figure(prices[name].mean())}" for name, title in stages.items())
    blocks: list[Block] = [
        f"{prices['unseen'].ne('').sum():,} of {counted(len(prices), 'quote')} have a value that the model did not "
        f"see in training. Over all quotes, the means, in {response.unit}, are: {means}."
    ]
    if len(unseen):
        top = unseen.head(12)
        bars = [Series(title, _MEANINGS[name], "bar", response.scaled(top[name])) for name, title in stages.items()]
        blocks += [
            Chart(
                "Mean price of each unseen level",
                list(top["factor"] + ": " + top["level"]),
                "",
                response.axis,
                "1",
                bars,
            ),
            Table.of(
                "Unseen levels",
                unseen,
                {"factor": ("Factor", "text"), "level": ("Level", "text"), "quotes": ("Quotes", "count"), **columns},
            ),
        ]
    first: Columns = {
        "row": ("Row", "count"),
        "unseen": ("Unseen in", "text"),
        "prior_weight": ("P (weight on the prior)", "3"),
    }
    columns |= {"lower": ("95% from", response.rate_style), "upper": ("95% to", response.rate_style)}
    return Section("New risks", [*blocks, Table.of("The first 200 quotes", prices.head(200), first | columns)])


def comparables(response: Response, explained: "pd.Series", context: pd.DataFrame) -> Section:
    story = (
        f"The CT prices this quote at {response.rate(explained['base'])}. Attention to the "
        f"{len(context)} comparable risks below, and to the pool's results on its factor values, takes that to "
        f"{response.figure(explained['with_context'])}."
    )
    if explained["experience_credibility"] > 0:
        story += (
            f" New experience of {explained['experience_factor']} {explained['experience_level']} is "
            f"{explained['experience_claims']:,.0f} claims against {explained['experience_expected']:,.1f} expected. "
            f"With credibility {explained['experience_credibility']:.2f}, it multiplies the price by "
            f"{explained['experience_multiplier']:.3f}, to {response.figure(explained['individual'])}."
        )
    columns: Columns = {
        "context_exposure": ("Policy-years", "2"),
        "context_claims": ("Claims", "count"),
    }
    columns |= {"context_credibility": ("v / (v + kappa)", "3"), "context_attention": ("Attention", "3")}
    columns |= {name: (name, "plain") for name in context.columns if name not in (*columns, "context_time")}
    return Section("Behind one price", [story, Table.of("Comparable risks, nearest first", context, columns)])
