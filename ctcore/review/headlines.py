"""The few figures that a member looks at first."""

from ctcore.review import adequacy, proposal
from ctcore.review.results import Results
from ctcore.wording import shown

Figure = tuple[str, str, str]  # a title, the figure, and what to set it against


def figures(results: Results) -> list[Figure]:
    if "proposal" in results.evidence:
        return proposal.figures(results, results.evidence)
    return [*_money(results), *_accuracy(results)]


def _money(results: Results) -> list[Figure]:
    response = results.response
    if "rate_adequacy" not in results.evidence:
        mean = results.estimates(results.evidence["one_way"].query(f"column == {results.layout.segments[0]}"), 1)
        return [
            (
                f"Predicted {response.words.measure}",
                response.words.figure(mean["price"].iloc[0]),
                f"{response.words.axis}, holdout",
            )
        ]
    return adequacy.key_figures(results)[:3]


def _accuracy(results: Results) -> list[Figure]:
    own, gini = results.overall, results.evidence["overall"].set_index("model")["gini"]
    rival = results.layout.impact_baseline
    between = f"95% interval {shown(own['ae_low'], '2')} to {shown(own['ae_high'], '2')}"
    beside = f"{shown(gini[rival.id], '3')} for {rival.phrase}" if rival else "0 is no better than chance"
    return [
        ("Holdout A/E", shown(own["ae"], "2"), between),
        ("Ranking of risks (Gini)", shown(own["gini"], "3"), beside),
    ]
