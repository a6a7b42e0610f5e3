"""What a check is."""

from collections.abc import Callable
from dataclasses import dataclass

from ctcore.analysis.evidence import Evidence
from ctcore.analysis.layout import Layout
from ctcore.analysis.scored import Scored
from ctcore.review.results import Results
from ctcore.review.sections import Block, Status, Verdict

Judgement = tuple[Status, str]  # a colour, and the finding behind it


@dataclass(frozen=True)
class Check:
    """A check with result tables of its own brings `measure` to work them out, and `exhibits` to show them."""

    id: str
    title: str
    judge: Callable[[Results], Judgement]
    topic: str  # the section that holds its evidence
    revision: int = 1  # raise it when the same figures could get another colour
    measure: Callable[[Scored, float], Evidence] | None = None  # given the dispersion; a table bears the check's id
    exhibits: Callable[[Results], list[Block]] | None = None
    applies: Callable[[Layout], bool] = lambda _: True  # or it is no part of the review at all

    def is_measured(self, results: Results) -> bool:
        return self.measure is None or self.id in results.evidence

    def verdict(self, results: Results) -> Verdict:
        judgement: Judgement = "not tested", "This check is newer than the review. Score the model again to run it."
        if self.is_measured(results):
            judgement = self.judge(results)
        return Verdict(self.id, self.title, *judgement, self.topic, self.revision)
