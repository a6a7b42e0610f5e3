"""What a topic is: the measurements, checks and sections that answer one of the committee's questions."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum

import pandas as pd

from ctcore.analysis.evidence import ResultTables
from ctcore.analysis.holdout import ScoredHoldout
from ctcore.analysis.layout import Layout
from ctcore.analysis.scored import Scored
from ctcore.arrays import Floats
from ctcore.history.context import RiskContext
from ctcore.pricing.book import RenewalBook
from ctcore.pricing.plan import PricePlan
from ctcore.review.check import Check
from ctcore.review.results import Results
from ctcore.review.sections import Section


class CommitteeQuestion(Enum):
    """A heading of the scorecard. They are shown in this order."""

    DATA = "Is the data right?"
    DEMAND = "What does a change in price do, and can the offers tell?"
    ACCURACY = "Is the model right on data it has not seen?"
    RIVALS = "Does it beat what we run?"
    EVIDENCE = "Where does it stand on little evidence, and why this price?"
    OUTCOMES = "Whose price moves, and is any group treated worse?"
    MONEY = "What should we charge, and what does it do to the loss ratio?"
    OTHER = "Other checks"


@dataclass(frozen=True)
class ModelUnderReview:
    """What a measurement is given if it needs more than the scores.

    Parameters
    ----------
    plan
        The model or proposal, or one part of it.
    tested
        The same, as it was fitted without the holdout. Whatever is set against the holdout's claims must use this.
    factors
        The names of its factors.
    scored
        Its scored table, kept to the holdout.
    parts
        The scored table of each of its parts, by id.
    policies
        Reads the policies behind some numbers from the scored table's `row`, as the model takes them.
    book
        Lays the whole portfolio out for working out rate changes. That reads every policy.
    tested_policies
        As `policies`, but as `tested` takes them. Only their history differs.
    tested_history
        Returns the tested fit's `history`, if the model is a refit that has history in its price.
    history
        Returns each row's earlier ones, and the model's rule for them or else one that is fitted to its scores. It
        gives None if the portfolio's risks do not come back, and for a part.
    risk_names
        Given the column of risks and some rows, returns each one's risk, or "" if no document may name it.
    outcomes_by_part
        Given some rows, returns their outcomes and weights in each part of the response. A proposal has no `parts`.
    """

    plan: PricePlan
    tested: PricePlan
    factors: list[str]
    scored: Scored
    parts: Mapping[str, Scored]
    policies: Callable[["pd.Series"], pd.DataFrame]
    book: Callable[[], RenewalBook]
    tested_policies: Callable[["pd.Series"], pd.DataFrame]
    tested_history: Callable[[], RiskContext | None]
    history: Callable[[], RiskContext | None]
    risk_names: Callable[[str, "pd.Series"], list[str]]
    outcomes_by_part: Callable[["pd.Series"], Mapping[str, tuple[Floats, Floats]]]


@dataclass(frozen=True)
class Topic:
    """One subject of every review. `registry.TOPICS` lists them all.

    A measurement returns its result, or None if it does not apply. It is run once, when the portfolio is scored, and
    again by `recompute`. For a part of a model, it is run when the part is first looked at.

    Parameters
    ----------
    question
        The heading of the scorecard under which its checks stand.
    from_scores
        Its measurements that need only the scored table.
    from_model
        Its measurements that need the model too. They run beside the others, on another thread.
    checks
        Its checks, in order.
    sections
        By id, the functions that write its sections. A section with nothing to say has no blocks.
    reads_gbm
        Says whether its tables have figures for the GBM. A new model is first measured without one, and they are then
        measured again.
    """

    question: CommitteeQuestion = CommitteeQuestion.OTHER
    from_scores: Sequence[Callable[[ScoredHoldout], ResultTables | None]] = ()
    from_model: Sequence[Callable[[ModelUnderReview], ResultTables | None]] = ()
    checks: Sequence[Check] = ()
    sections: Mapping[str, Callable[[Results], Section]] = field(default_factory=dict)
    reads_gbm: Callable[[Layout], bool] = lambda _: False
