"""The few figures that a member looks at first."""

from ctcore.review.results import Results
from ctcore.review.sections import KeyFigure
from ctcore.review.topics.adequacy import presenting as adequacy
from ctcore.review.topics.adequacy.tables import AdequacyTables
from ctcore.review.topics.rates import presenting as proposal
from ctcore.review.topics.rates.tables import ProposalTables
from ctcore.review.topics.retention import presenting as retention
from ctcore.review.topics.retention.tables import SensitivityTables
from ctcore.wording import shown


def figures(results: Results) -> list[KeyFigure]:
    """Return a proposal's figures, or else the answer in money and the model's accuracy."""
    if proposed := results.find(ProposalTables):
        return proposal.figures(results, proposed)
    return [*_money(results), *_accuracy(results)]


def _money(results: Results) -> list[KeyFigure]:
    if results.has(AdequacyTables):
        return adequacy.key_figures(results)[:3]
    if results.has(SensitivityTables):
        return retention.key_figures(results)
    words, mean = results.words, results.whole_holdout["price"].iloc[0]
    return [(f"Predicted {words.measure}", words.figure(mean), f"{words.axis}, holdout")]


def _accuracy(results: Results) -> list[KeyFigure]:
    reviewed, gini = results.overall, results.by_model["gini"]
    rival = results.layout.impact_baseline
    between = f"95% interval {shown(reviewed['ae_low'], '2')} to {shown(reviewed['ae_high'], '2')}"
    beside = f"{shown(gini[rival.id], '3')} for {rival.phrase}" if rival else "0 is no better than chance"
    return [
        ("Holdout A/E", shown(reviewed["ae"], "2"), between),
        (f"Ranking of {results.words.risks} (Gini)", shown(reviewed["gini"], "3"), beside),
    ]
