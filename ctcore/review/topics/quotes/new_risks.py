"""Shows the prices of quotes or a new book, and what a reference pool does to them."""

import pandas as pd

from ctcore.responses.words import Words
from ctcore.review.sections import Block, Columns, Section, Table
from ctcore.wording import counted

_PRICES = {
    "prior": "Prior",
    "without_context": "Without context",
    "price": "This model",
    "with_later": "With the later portfolio",
}


def new_risks(words: Words, prices: pd.DataFrame, unseen: pd.DataFrame, notes: list[str]) -> Section:
    """Write the section on a file of quotes.

    `unseen` has a row for each value that the model never saw, and `notes` say what the file lacks.
    """
    stages = {name: title for name, title in _PRICES.items() if name in prices}
    columns: Columns = {name: words.rate_column(title) for name, title in stages.items()}
    mean_price = (
        f"The mean price of {counted(prices['price'].count(), 'quote')} is {words.rate(prices['price'].mean())}"
    )
    if "with_later" in prices:
        mean_price += f", or {words.figure(prices['with_later'].mean())} with the later portfolio"
    count = int((prices["unseen"].ne("") & prices["price"].notna()).sum())
    how_many = f"{count:,} of them {'have' if count > 1 else 'has'}" if count else "None of them has"
    blocks: list[Block] = [f"{mean_price}. {how_many} a value that the model did not see in training.", *notes]
    if unpriced := int(prices["price"].isna().sum()):
        blocks.append(f"A further {unpriced:,} had no price, for a value too far beyond any that the model saw.")
    if len(unseen):
        # A level's mean price would mostly show who holds it, so only what is done to each price is given.
        if "without_context" in unseen:
            unseen = unseen.assign(by_context=unseen["price"] / unseen["without_context"] - 1)
        if "with_later" in unseen:
            unseen = unseen.assign(by_later=unseen["with_later"] / unseen["price"] - 1)
        headings: Columns = {
            "factor": ("Factor", "text"),
            "level": ("Value", "text"),
            "quotes": ("Quotes", "count"),
            "how": ("How it was priced", "text"),
            "prior_weight": ("Mean P (weight on the prior)", "2"),
            "by_context": ("Moved by comparable risks", "change"),
            "by_later": ("Moved by the later portfolio", "change"),
        }
        blocks.append(Table.of("Values that the model never saw", unseen, headings))
    first: Columns = {
        "row": ("Row", "count"),
        "unseen": ("Unseen in", "text"),
        "prior_weight": ("P (weight on the prior)", "3"),
    }
    columns |= {"lower": ("95% from", words.rate_style), "upper": ("95% to", words.rate_style)}
    return Section("New risks", [*blocks, Table.of("The first 200 quotes", prices.head(200), first | columns)])


def comparables(words: Words, explained: "pd.Series", context: pd.DataFrame) -> Section:
    """Write the section on the comparable risks behind one quote's price."""
    story = (
        f"The CT prices this quote at {words.rate(explained['base'])}. Attention to the "
        f"{len(context)} comparable risks below, and to the pool's results on its factor values, takes that to "
        f"{words.figure(explained['with_context'])}."
    )
    if explained["experience_credibility"] > 0:
        story += (
            f" New experience multiplies the price by {explained['experience_multiplier']:.3f}, to "
            f"{words.figure(explained['individual'])}. It counts most for {explained['experience_factor']} "
            f"{explained['experience_level']}: {explained['experience_claims']:,.0f} claims against "
            f"{explained['experience_expected']:,.1f} expected, with credibility "
            f"{explained['experience_credibility']:.2f}."
        )
    columns: Columns = {
        "context_exposure": (words.exposure_heading, "2"),
        "context_claims": ("Claims", "count"),
    }
    columns |= {"context_credibility": ("v / (v + kappa)", "3"), "context_attention": ("Attention", "3")}
    columns |= {name: (name, "plain") for name in context.columns if name not in (*columns, "context_time")}
    return Section("Behind one price", [story, Table.of("Comparable risks, nearest first", context, columns)])
