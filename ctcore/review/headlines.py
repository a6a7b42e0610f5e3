"""The few figures that a member looks at first."""

from ctcore.review import proposal
from ctcore.review.indication import Indication
from ctcore.review.results import Results
from ctcore.wording import rounded_money, shown

Figure = tuple[str, str, str]  # a title, the figure, and what to set it against


def figures(results: Results) -> list[Figure]:
    if "proposal" in results.evidence:
        return proposal.figures(results, results.evidence)
    return [*_money(results), *_accuracy(results)]


def _money(results: Results) -> list[Figure]:
    response = results.response
    if "rate_adequacy" not in results.evidence:
        mean = results.estimates(results.evidence["one_way"].query(f"column == {results.layout.segments[0]}"), 1)
        return [(f"Predicted {response.measure}", response.figure(mean["price"].iloc[0]), f"{response.axis}, holdout")]
    found = Indication(results)
    cost, (low, high) = found.cost(found.whole), found.cost_range
    if not found.has_premium:
        each = cost / found.whole["renewing"]
        between = f"95% range {response.figure(each * low)} to {response.figure(each * high)}"
        total = rounded_money(cost, response.currency)
        return [
            ("Cost of a policy-year", response.figure(each), between),
            (f"Claims cost{found.a_year}", total, f"on {response.exposure(found.whole['renewing'])}"),
        ]
    change, premium = found.change(), found.whole["renewing_current"]
    between = f"95% range {shown(change['change_low'], 'change')} to {shown(change['change_high'], 'change')}"
    aim = f"Target {found.ratio:.1%}" if found.target else f"It has run at {found.ratio:.1%}"
    return [
        ("Indicated rate change", shown(change["change"], "change"), between),
        (
            f"In premium{found.a_year}",
            rounded_money(change["change"] * premium, response.currency),
            f"on {rounded_money(premium, response.currency)}",
        ),
        (
            "Loss ratio at today's rates",
            f"{cost / premium:.1%}",
            aim + (", with expenses" if found.fixed_expense else ""),
        ),
    ]


def _accuracy(results: Results) -> list[Figure]:
    own, gini = results.overall, results.evidence["overall"].set_index("model")["gini"]
    rival = results.layout.impact_baseline
    between = f"95% interval {shown(own['ae_low'], '2')} to {shown(own['ae_high'], '2')}"
    beside = f"{shown(gini[rival.id], '3')} for {rival.phrase}" if rival else "0 is no better than chance"
    return [
        ("Holdout A/E", shown(own["ae"], "2"), between),
        ("Ranking of risks (Gini)", shown(own["gini"], "3"), beside),
    ]
