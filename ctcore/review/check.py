"""What a check is."""

from collections.abc import Callable
from dataclasses import dataclass

from ctcore.analysis.evidence import ResultTables
from ctcore.analysis.layout import Layout
from ctcore.review.results import Results
from ctcore.review.sections import Block, Status, Verdict

Ruling = tuple[Status, str]  # a colour, and the finding behind it
SEEN_HOLDOUT = "The model may have learned from the holdout, so doing well there shows nothing."


@dataclass(frozen=True)
class Check:
    """A test that gives a review one verdict, from its result tables and thresholds. A `Topic` lists it.

    Parameters
    ----------
    id
        Its name in `--json`, in accepted reds and in signed editions. It never changes.
    title
        Its name on the scorecard.
    judge
        Returns its colour, and the finding behind that in a sentence or two.
    section
        The id of the section that shows its verdict and exhibits. It may be another topic's.
    revision
        Raise it when the same figures could get another colour. `recompute` then leaves older verdicts alone.
    needs
        The result that `judge` and `exhibits` read. A review that was scored without it gets "not tested".
    exhibits
        Returns blocks to add at the end of its section.
    applies
        Says whether a review of this layout has the check at all.
    concerns
        As `applies`, for a check that depends on more than the layout, such as one that a preparer asks for.
    needs_holdout
        Whether it is a test on rows that the model has not seen. If the model may have seen them, it is never green.
    """

    id: str
    title: str
    judge: Callable[[Results], Ruling]
    section: str
    revision: int = 1
    needs: type[ResultTables] | None = None
    exhibits: Callable[[Results], list[Block]] | None = None
    applies: Callable[[Layout], bool] = lambda _: True
    needs_holdout: bool = False
    concerns: Callable[[Results], bool] = lambda _: True

    def is_part_of(self, results: Results) -> bool:
        return self.applies(results.layout) and self.concerns(results)

    def is_measured(self, results: Results) -> bool:
        return self.needs is None or results.has(self.needs)

    def verdict(self, results: Results) -> Verdict:
        """Judge a review, unless it lacks the tables that the check needs."""
        ruling: Ruling = "not tested", "This check is newer than the review. Score the model again to run it."
        if self.is_measured(results):
            ruling = self.judge(results)
        if self.needs_holdout and ruling[0] == "green" and "price" in results.layout.seen_holdout:
            ruling = "grey", f"{SEEN_HOLDOUT} On those rows: {ruling[1]}"
        return Verdict(self.id, self.title, *ruling, self.section, self.revision)
