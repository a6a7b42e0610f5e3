"""Says which fit is which, and shows how far the refit moved from the tested fit."""

import numpy as np
import pandas as pd

from ctcore.families import Z95
from ctcore.review.results import Results
from ctcore.review.sections import Block, Columns, Section, Table
from ctcore.review.topics.refit.tables import WHOLE_BOOK, RefitTables

TITLE = "The refit on all rows"
MOST_SHOWN = 10


def which_fit(results: Results) -> str:
    """Say which fit is signed, and which was tested."""
    share = results.tables(RefitTables).refit_segments["share"].iloc[0]
    used = "priced" if results.response.sets_prices else "used"
    return (
        f"What is signed and {used} is a refit on all rows. Every holdout figure is from the tested fit: the same "
        f"recipe, fitted without the holdout's {share:.0%} of the book."
    )


def typical_move(tables: RefitTables) -> str:
    """Say how far single policies' prices moved."""
    row = tables.refit_policies.iloc[0]
    return (
        f"From the tested fit to the refit, half of exposure moved by under {row['median']:.1%}, and 95% by under "
        f"{row['most']:.1%}."
    )


def named(results: Results, moves: pd.DataFrame) -> pd.DataFrame:
    """Add each move's `segment`, as a document may name it, and the size that chance has `allowed` 95 times in 100."""
    places = moves[["column", "band"]].to_numpy()
    names = ["The whole book" if j == WHOLE_BOOK else results.label(j, band) for j, band in places]
    return moves.assign(segment=names, allowed=np.expm1(Z95 * moves["error"]))


def refit(results: Results) -> Section:
    """Write the section on the moves that chance explains least."""
    if not (tables := results.find(RefitTables)):
        return Section(TITLE, [])
    moves = tables.refit_segments
    surprise = (np.log1p(moves["move"]).abs() / moves["error"]).iloc[1:]
    shown = named(results, moves.loc[[moves.index[0], *surprise.nlargest(MOST_SHOWN).index]])
    columns: Columns = {
        "segment": ("Segment", "text"),
        "exposure": (results.words.exposure_heading, "count"),
        "share": ("In the holdout", "percent"),
        "move": ("Move", "change"),
        "allowed": ("Chance allows, either way", "percent"),
    }
    source = f"each segment's volume of {results.words.events}"
    if results.layout.terms:
        source += ", the model's own intervals"
    unchanged = ", before any rate changes" if results.response.sets_prices else ""
    blocks: list[Block] = [
        f"{which_fit(results)} The refit has seen every {results.words.noun or 'claim'}, so only later experience can "
        "test it. The holdout speaks for it as far as the two fits agree.",
        Table.of("The moves that chance explains least", shown, columns),
        f"A segment's move is beyond the whole book's. What chance allows, 95 times in 100, comes from {source} and "
        f"the holdout's share. Segments of very few {results.words.events} are not tested. A few of the "
        f"{len(moves) - 1:,} segments may pass it by luck, which the verdict allows for.",
    ]
    return Section(TITLE, blocks, caption=f"All rows, {results.words.estimated} by both fits{unchanged}.")
