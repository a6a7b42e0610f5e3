"""Shows where experience has earned a move from the current tariff, how far, and with what credibility."""

import numpy as np
import pandas as pd

from ctcore.review.exhibits import points, with_ends
from ctcore.review.results import Results
from ctcore.review.sections import Block, Chart, Columns, Section, Table
from ctcore.review.topics.drivers.presenting import pooled_tables
from ctcore.review.topics.drivers.tables import RelativityTables
from ctcore.wording import listed, with_interval

MOST_SHOWN = 15


def earned(results: Results) -> pd.DataFrame:
    """Return the values that have clearly moved, by exposure moved. Neighbouring bands of a number are one."""
    table = pd.concat(pooled_tables(results).values(), ignore_index=True).dropna(subset="exposure")
    way = np.sign(table["relativity"] - 1) * ((table["lower"] > 1) | (table["upper"] < 1))
    starts = (way != way.shift()) | (table["factor"] != table["factor"].shift()) | table["value"].isna()
    rows = []
    for _, run in table[way != 0].groupby(starts.cumsum()):
        ends = dict.fromkeys([run["level"].iloc[0], run["level"].iloc[-1]])
        means = np.average(run[["relativity", "lower", "upper", "credibility"]], axis=0, weights=run["exposure"])
        rows.append([f"{run['factor'].iloc[0]}: {' to '.join(ends)}", run["exposure"].sum(), *(means - [1, 1, 1, 0])])
    moves = pd.DataFrame(rows, columns=["segment", "exposure", "move", "move_low", "move_high", "credibility"])
    return moves.loc[(moves["move"].abs() * moves["exposure"]).sort_values(ascending=False).index]


def from_the_tariff(results: Results) -> Section:
    """Write the section on those moves, for a model whose prior is the current tariff."""
    title = "Moves from the current tariff"
    if not results.layout.tariff or not (stored := results.find(RelativityTables)):
        return Section(title, [])
    moves, overall = earned(results), "The tariff is first scaled to the cost of claims."
    if stored.own_level is not None:
        level = stored.own_level.iloc[0]
        overall = f"Overall, experience moves the tariff by {with_interval(level, 'level', 'change')}."
    caption = results.learning_caption
    if moves.empty:
        return Section(
            title, [f"{overall} Beyond that, no value of any factor has earned a clear move."], caption=caption
        )
    shown = moves.head(MOST_SHOWN)
    largest = listed((f"{row['segment']} ({row['move']:+.0%})" for row in shown.head(3).to_dict("records")), 3)
    series = points("Move, with 95% interval", "price", shown, "move")
    columns: Columns = {"segment": ("Where", "text"), "exposure": (results.words.exposure_heading, "count")}
    columns |= with_ends("move", "Move", "change")
    columns["credibility"] = ("Credibility (Z)", "2")
    blocks: list[Block] = [
        f"{overall} Beyond that, the moves that matter most are {largest}.",
        Chart(
            "Moves that experience has earned, beyond the overall one",
            list(shown["segment"]),
            "",
            "Move",
            "change",
            [series],
            reference=(0, "No move"),
            ordered=False,
        ),
        Table.of(
            f"The {len(shown)} largest of {len(moves):,} clear moves" if len(moves) > len(shown) else "The clear moves",
            shown,
            columns,
        ),
        "Each move holds the other factors as they are, and is already cut down by its credibility. A range of a "
        "number shows its average. Every factor's whole table is under Relativities.",
    ]
    return Section(title, blocks, caption=caption)
