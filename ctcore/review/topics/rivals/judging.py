"""Judges whether the model beats each of its rivals."""

from functools import partial
from typing import Any

from ctcore.analysis.layout import Layout
from ctcore.analysis.performance import LEAST_CLAIMS, is_negligible, lead_sign
from ctcore.analysis.rivals import FLAT, GBM, GLM, INCUMBENT, RIVALS, Rival
from ctcore.review.check import SEEN_HOLDOUT, Check, Ruling
from ctcore.review.exhibits import error_against
from ctcore.review.results import Results
from ctcore.review.sections import Status
from ctcore.review.topics.accuracy import level
from ctcore.review.topics.history.presenting import advantage_over
from ctcore.wording import capitalised, shown, with_interval

ENOUGH_CLAIMS = 1000  # in the holdout, for a model with any real signal to show it


def beats_flat(results: Results) -> bool:
    """Say whether the model beats one flat rate with both rebased, so that the right level is not enough."""
    return lead_sign(results.by_model.loc[FLAT.id], "shape_lead") > 0


def _deciding_lead(rival: Rival) -> str:
    """Name the lead on which a verdict rests. A proposal's level is chosen, so it meets its model at one total."""
    return "shape_lead" if rival.role == "underneath" else "deviance_lead"


def _sizes(rival: Rival, results: Results) -> str:
    """Give the lead in ranking, and then in deviance, on which the colour rests."""
    scores, words = level.model_scores(results), results.words
    reviewed, row = scores.loc["price"], scores.loc[rival.id]
    sentences = [
        f"This model ranks {words.risks} with a Gini of {shown(reviewed['gini'], '3')} against "
        f"{shown(row['gini'], '3')}, a lead of {with_interval(row, 'gini_lead', 'signed')}."
    ]
    at = ""
    if rival.role == "underneath":
        at = " at the same total"
    elif abs(reviewed["ae"] - row["ae"]) > results.thresholds.ae_green:
        sentences.append(f"Its overall A/E is {reviewed['ae']:.2f} against {row['ae']:.2f}.")
    if level.decision_finding(results) and not at:
        at = " before the overall change"
    error = error_against(row, _deciding_lead(rival), row["deviance"])
    return " ".join([*sentences, f"The verdict rests on its error in predicting {words.events}{at}, which is {error}."])


def _against(rival: Rival, results: Results) -> Ruling:
    if rival.id not in results.layout.rivals:
        if rival.role == "in force":
            return "not tested", "No separate incumbent's predictions were given."
        return "not tested", "There were no factors to fit it on."
    if results.claim_count < LEAST_CLAIMS:
        return "grey", f"The holdout has too few {results.words.events} to compare on."
    row = level.model_scores(results).loc[rival.id]
    if results.layout.part and rival.role == "baseline" and is_negligible(row, "shape_lead"):
        return "grey", f"This is one flat rate too, since no factor was shown to move {results.words.name}."
    status, finding = _outcome(rival, results, row)
    return status, " ".join(filter(None, [finding, advantage_over(results, rival), _sizes(rival, results)]))


def _outcome(rival: Rival, results: Results, row: Any) -> Ruling:
    """Colour the comparison with one rival, from its row of the scores, and say who wins."""
    lead, shape_lead = lead_sign(row, _deciding_lead(rival)), lead_sign(row, "shape_lead")
    seen, words = results.layout.seen_holdout, results.words
    if rival.role == "underneath" and lead >= 0:
        return "green", "No loss of accuracy is shown."
    if lead < 0 and rival.id in seen:
        return "amber", f"{capitalised(rival.phrase)} wins, but may have learned from the holdout."
    if lead > 0 and "price" in seen and (rival.role != "baseline" or beats_flat(results)):
        return "grey", SEEN_HOLDOUT
    if lead < 0:
        status: Status = "amber" if rival.role in ("challenger", "underneath") else "red"
        return status, f"{capitalised(rival.phrase)} wins."
    if rival.role == "baseline" and not beats_flat(results):
        evidence = min(row.get("sampled_claims", row["claims"]) / results.dispersion, results.claim_count)
        if evidence < ENOUGH_CLAIMS:
            return "grey", f"The holdout has too few {words.events} to show that this model beats one flat rate."
        return "red", f"This model is no better than one flat rate at telling {words.risks} apart."
    if lead == 0:
        return "grey", "The holdout cannot tell the two apart."
    if rival.role == "challenger" and not beats_flat(results):
        return "grey", "It leads, but that counts for nothing while it is no better than one flat rate."
    if shape_lead < 0:
        return "amber", f"This model wins only on the overall level: rebased, {rival.phrase} wins."
    if shape_lead == 0 and rival.role == "challenger":  # whose level anyone could put right
        return "grey", "It leads as they stand, but once both are rebased no difference is shown."
    if shape_lead == 0:
        return "green", "This model wins, but once both are rebased no difference is shown."
    return "green", "This model wins."


def _applies(rival: Rival, layout: Layout) -> bool:
    """Keep the check against each rival that a review has, and against each usual one, to say that it lacks it."""
    usual = (GBM, GLM) if layout.in_force or not layout.response.sets_prices else (INCUMBENT, GBM, GLM)
    return rival.id in layout.rivals or (rival in usual and not layout.part)


AGAINST_EACH = [
    Check(
        f"against_{rival.id}",
        f"Against {rival.phrase}",
        partial(_against, rival),
        "challengers",
        revision=3,
        applies=partial(_applies, rival),
    )
    for rival in RIVALS.values()
]
