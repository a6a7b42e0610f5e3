"""Judges whether the refit stayed near enough to the tested fit for the holdout's tests to speak for it."""

from ctcore.review.check import Check, Ruling
from ctcore.review.results import Results
from ctcore.review.sections import Status
from ctcore.review.topics.refit.presenting import named, typical_move
from ctcore.review.topics.refit.tables import WHOLE_BOOK, RefitTables
from ctcore.wording import counted

AMBER_P, RED_P = 0.02, 0.001
LEAST_MOVE = 0.01  # on a large book, a move can be beyond chance and yet too small to matter
MOST_OUTSIDE = 0.05  # of exposure; the truth itself would be outside the intervals that often


def _refit(results: Results) -> Ruling:
    tables, words = results.tables(RefitTables), results.words
    moves, outside = named(results, tables.refit_segments), tables.refit_policies["outside"].iloc[0]
    beyond = moves[(moves["p"] < AMBER_P) & (moves["move"].abs() >= LEAST_MOVE)].sort_values("p", kind="stable")
    far = beyond[(beyond["p"] < RED_P) & (beyond["move"].abs() > results.thresholds.ae_green)]
    if len(beyond):
        status: Status = "red" if len(far) else "amber"
        worst = (far if len(far) else beyond).iloc[0]
        where = f"{worst['segment']}, against the rest,"
        if worst["column"] == WHOLE_BOOK:
            where = f"every {words.estimate}"
        others = f", and {counted(len(beyond) - 1, 'other move')} went too far" if len(beyond) > 1 else ""
        return status, (
            f"The refit moved {where} by {worst['move']:+.1%} on average, where chance allows about "
            f"{worst['allowed']:.1%}{others}. The holdout's {words.events} seem to differ from the rest, and "
            f"no test has seen the {words.estimate}s that they led to. Find out why, or ship the tested fit."
        )
    if outside > MOST_OUTSIDE:
        return "amber", (
            f"For {outside:.0%} of {words.volume}, the refit's {words.estimate} is outside the tested "
            "fit's 95% interval, so the holdout's tests say less about it than they should. "
            f"{words.reworded(typical_move(tables))}"
        )
    return "green", (
        f"{words.reworded(typical_move(tables))} Neither the overall level nor any of "
        f"{counted(len(moves) - 1, 'segment')} has a move, of {LEAST_MOVE:.0%} or more, that chance in the "
        f"holdout's {words.events} cannot explain."
    )


REFIT_MOVES = Check(
    "refit", "Refit on all rows", _refit, "refit", needs=RefitTables, applies=lambda layout: layout.has_refit
)
