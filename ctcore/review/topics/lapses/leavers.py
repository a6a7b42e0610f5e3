"""Shows who leaves, and whether they are the better risks."""

import pandas as pd

from ctcore.review.results import Results
from ctcore.review.sections import Block, Columns, Table
from ctcore.review.topics.lapses.tables import LapseTables

ALIKE = 0.02  # the share by which two loss ratios may differ, and be called much the same
LEAST_SHARE = 0.01  # of policies, for a segment to be listed
LEAST_MOVE = 0.0005  # in retention, to be worth a line
MOST_LISTED = 4  # segments each way
_MOVES = ["Falls by 10% or more", "Falls by 2.5% to 10%", "Within 2.5%", "Rises by 2.5% to 10%", "Rises by over 10%"]
_RETENTION: Columns = {
    "share": ("Share of policies", "percent"),
    "today": ("Renew at today's rates", "percent"),
    "proposed": ("Renew as proposed", "percent"),
    "ratio": ("Loss ratio at today's rates", "percent"),
}


def _as_risks(ratio: float, against: float) -> str:
    if abs(ratio / against - 1) <= ALIKE:
        return "much the same risks for their price as"
    return f"{'better' if ratio < against else 'worse'} risks for their price than"


def finding(tables: LapseTables) -> str:
    """Say whether those who leave, and those whom the proposal itself drives away, are the better risks."""
    groups = tables.lapse_groups.set_index("group")
    stay, leave, lost, won = (groups.loc[name] for name in ("stay", "leave", "lost", "won"))
    everyone, sentences = stay + leave, []
    whole, least = everyone["claims"] / everyone["current"], max(1, LEAST_MOVE * everyone["policies"])
    if lost["policies"] >= least:
        ratio = lost["claims"] / lost["current"]
        sentences.append(
            f"The proposal loses {lost['policies']:,.0f} policies that today's rates would keep. They are "
            f"{_as_risks(ratio, whole)} the book as a whole: a loss ratio of {ratio:.1%} at today's rates, against "
            f"{whole:.1%}."
        )
    if won["policies"] >= least:
        sentences.append(
            f"Lower prices keep {won['policies']:,.0f} that would have left, at {won['claims'] / won['current']:.1%}."
        )
    leaving, staying = (group["claims"] / group["proposed"] for group in (leave, stay))
    sentences.append(
        f"At the proposed prices, all who leave are {_as_risks(leaving, staying)} those who stay: {leaving:.1%} "
        f"against {staying:.1%}."
    )
    return " ".join(sentences)


def _as_shares(sums: pd.DataFrame, policies: float) -> pd.DataFrame:
    kept = {name: sums[name] / sums["policies"] for name in ("today", "proposed")}
    return sums.assign(share=sums["policies"] / policies, ratio=sums["claims"] / sums["current"], **kept)


def blocks(results: Results, tables: LapseTables) -> list[Block]:
    """Return the finding, and retention by size of move and in the segments where it moves most."""
    policies = tables.lapse_by_move["policies"].sum()
    moves = _as_shares(tables.lapse_by_move, policies)
    moves["price"] = [_MOVES[int(move)] for move in moves["move"]]
    by_move = Table.of("Who leaves, by the move in their price", moves, {"price": ("Price", "text"), **_RETENTION})
    caveat = "This sees only the risk that the cost model sees. Leavers may differ in ways that no factor shows."
    if tables.lapse_by_segment.empty:
        return [f"{finding(tables)} {caveat}", by_move]
    segments = _as_shares(tables.lapse_by_segment, policies)
    segments = segments[segments["share"] >= LEAST_SHARE].assign(move=lambda table: table["proposed"] - table["today"])
    falling, rising = segments[segments["move"] < -LEAST_MOVE], segments[segments["move"] > LEAST_MOVE]
    listed = pd.concat([falling.nsmallest(MOST_LISTED, "move"), rising.nlargest(MOST_LISTED, "move")[::-1]])
    listed["segment"] = [results.label(j, band) for j, band in listed[["column", "band"]].to_numpy()]
    columns: Columns = {"segment": ("Segment", "text"), **_RETENTION}
    by_segment = Table.of("Where retention moves most (the segments overlap)", listed, columns)
    return [f"{finding(tables)} {caveat}", by_move, *([by_segment] if len(listed) else [])]
