"""Is the model right for the most extreme risks, which are those that a comparison site would send?"""

from typing import Any

import numpy as np

from ctcore.analysis.tails import tails
from ctcore.review import exhibits
from ctcore.review.checks.check import Check, Judgement
from ctcore.review.results import Results
from ctcore.review.sections import Block, Columns, Table
from ctcore.wording import with_interval

CHANCE, SURE = 0.05, 0.005
FAR = 1.25
ENOUGH_CLAIMS = 25  # expected in a tail, for a doubling there to be found


def _named(results: Results, row: Any) -> str:
    return f"{results.name(row['column'])} {row['value']:.6g} {'and above' if row['side'] > 0 else 'and below'}"


def _tails(results: Results) -> Judgement:
    table = results.evidence["tails"]
    if not results.layout.numbers:
        return "not tested", "No factor is a number."
    wrong = table[table["p"] < CHANCE]
    if len(wrong):
        gap = np.abs(np.log(wrong["ae"].clip(lower=1e-9)))
        worst = wrong.loc[gap.idxmax()]
        return "red" if (gap[wrong["p"] < SURE] > np.log(FAR)).any() else "amber", (
            f"The model is wrong at an edge: {_named(results, worst)} has {results.words.claims(worst['claims'])} "
            f"against {results.words.total(worst['expected'])} expected, on all rows. "
            f"A/E is {with_interval(worst, 'ae', '2')}."
        )
    if not (table["expected"] >= ENOUGH_CLAIMS * results.claim_size).any():
        return "grey", "Even on all rows, no number's tail has enough claims to show an error."
    return "green", (
        f"None of {len(table):,} tails, from the outermost 0.03% of exposure to the outermost 3%, is wrong beyond "
        "chance on all rows."
    )


def _exhibits(results: Results) -> list[Block]:
    table = results.evidence["tails"]
    if table.empty:
        return []
    table = table.assign(off=np.abs(table["claims"] - table["expected"]) / np.sqrt(table["expected"]))
    worst = table.sort_values("off", ascending=False).drop_duplicates(["column", "side"]).head(8)
    columns: Columns = {
        "tail": ("Tail", "text"),
        **exhibits.volume(results.response),
        **exhibits.expected(results.response),
    }
    named = worst.assign(tail=[_named(results, row) for row in worst.to_dict("records")])
    return [Table.of("The tails furthest from expected, on learning and holdout rows together", named, columns)]


TAILS = Check(
    "tails",
    "A/E in the tails",
    _tails,
    "segments",
    measure=lambda scored, dispersion: {"tails": tails(scored, dispersion)},
    exhibits=_exhibits,
)
