"""Judges whether the model beats each of its rivals."""

from functools import partial

from ctcore.analysis.layout import Layout
from ctcore.analysis.rivals import FLAT, GBM, GLM, INCUMBENT, RIVALS, Rival
from ctcore.review.check import SEEN_HOLDOUT, Check, Ruling
from ctcore.review.exhibits import error_against
from ctcore.review.results import Results
from ctcore.review.sections import Status
from ctcore.review.topics.history.presenting import advantage_over
from ctcore.wording import capitalised, shown, with_interval

ENOUGH_CLAIMS = 1000  # in the holdout, for a model with any real signal to show it


def beats_flat(results: Results) -> bool:
    """Say whether the model beats one flat rate with both rebased, so that the right level is not enough."""
    return bool(results.by_model.loc[FLAT.id, "shape_lead_low"] > 0)


def _sizes(rival: Rival, results: Results) -> str:
    """Give the lead in ranking, and then in deviance, on which the colour rests."""
    reviewed, row = results.overall, results.by_model.loc[rival.id]
    ranking = (
        f"This model ranks {results.words.risks} with a Gini of {shown(reviewed['gini'], '3')} against "
        f"{shown(row['gini'], '3')}, a "
        "lead of "
        f"{with_interval(row, 'gini_lead', 'signed')}."
    )
    if abs(reviewed["ae"] - row["ae"]) > results.thresholds.ae_green:
        ranking += f" Its overall A/E is {reviewed['ae']:.2f} against {row['ae']:.2f}."
    error = error_against(row, "deviance_lead", row["deviance"])
    return f"{ranking} The verdict rests on its error in predicting {results.words.events}, which is {error}."


def _against(rival: Rival, results: Results) -> Ruling:
    if rival.id not in results.layout.rivals:
        if rival.role == "in force":
            return "not tested", "No separate incumbent's predictions were given."
        return "not tested", "There were no factors to fit it on."
    row = results.by_model.loc[rival.id]
    lead = f"{advantage_over(results, rival)} {_sizes(rival, results)}".strip()
    if row["claims"] == 0:
        return "grey", "The holdout has no claims to compare on."
    if rival.role == "underneath" and row["deviance_lead_high"] >= 0:
        return "green", f"No loss of accuracy is shown. {lead}"
    seen = results.layout.seen_holdout
    if row["deviance_lead_high"] < 0 and rival.id in seen:
        return "amber", f"{capitalised(rival.phrase)} wins, but may have learned from the holdout. {lead}"
    if row["deviance_lead_low"] > 0 and "price" in seen and (rival.role != "baseline" or beats_flat(results)):
        return "grey", f"{SEEN_HOLDOUT} {lead}"
    if row["deviance_lead_high"] < 0:
        status: Status = "amber" if rival.role in ("challenger", "underneath") else "red"
        return status, f"{capitalised(rival.phrase)} wins. {lead}"
    if rival.role == "baseline" and not beats_flat(results):
        if row.get("sampled_claims", row["claims"]) < ENOUGH_CLAIMS * results.dispersion:
            return (
                "grey",
                f"The holdout has too few {results.words.events} to show that this model beats one flat rate. {lead}",
            )
        return "red", f"This model is no better than one flat rate at telling {results.words.risks} apart. {lead}"
    if row["deviance_lead_low"] > 0 and rival.role == "challenger" and not beats_flat(results):
        return "grey", f"It leads, but that counts for nothing while it is no better than one flat rate. {lead}"
    if row["deviance_lead_low"] <= 0:
        return "grey", f"The holdout cannot tell the two apart. {lead}"
    if row["shape_lead_high"] < 0:
        return "amber", f"This model wins only on the overall level: rebased, {rival.phrase} wins. {lead}"
    if row["shape_lead_low"] <= 0:
        return "green", f"This model wins, but once both are rebased no difference is shown. {lead}"
    return "green", f"This model wins. {lead}"


def _applies(rival: Rival, layout: Layout) -> bool:
    """Keep the check against each rival that a review has, and against each usual one, to say that it lacks it."""
    usual = (GBM, GLM) if layout.rivals_in("in force") or not layout.response.sets_prices else (INCUMBENT, GBM, GLM)
    return rival.id in layout.rivals or (rival in usual and not layout.part)


AGAINST_EACH = [
    Check(
        f"against_{rival.id}",
        f"Against {rival.phrase}",
        partial(_against, rival),
        "challengers",
        revision=2,
        applies=partial(_applies, rival),
    )
    for rival in RIVALS.values()
]
