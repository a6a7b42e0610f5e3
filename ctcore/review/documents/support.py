"""Says what the evidence supports, in a few sentences. They are worked out from the verdicts, and never say more."""

from ctcore.analysis.performance import lead_sign
from ctcore.analysis.rivals import FITTED, FLAT, RIVALS
from ctcore.review.results import Results
from ctcore.review.sections import Status, Verdict
from ctcore.review.topics.accuracy import level, steadiness
from ctcore.review.topics.accuracy.judging import CIRCULAR, is_circular, level_status
from ctcore.wording import counted, listed, with_interval

MOST_REDS = 2  # that are quoted
_OVERALL: dict[Status, str] = {
    "green": "the model is close to the claims overall",
    "amber": "the model is not shown to be right overall",
    "red": "the model is wrong overall",
    "grey": "there are too few claims to tell whether the model is right overall",
    "not tested": "the model's overall level was not tested",
}
_FAULTS = {
    "segment_ae": "in some segments",
    "tails": "at the edge of a factor's range",
    "by_peril": "for part of a peril",
}


def sentences(results: Results, verdicts: list[Verdict]) -> list[str]:
    """Say whether the model is right, whether it beats the others, and what is left for the committee to weigh."""
    colours = {verdict.id: verdict.status for verdict in verdicts}
    if colours.get("leakage") == "red":
        return [
            "No result here can be relied on yet, because a factor or a prediction seems to know the "
            f"{results.words.events} already.",
            "Until that is explained, a lead over another model counts for nothing.",
            *_reds(verdicts),
            _to_weigh(verdicts),
        ]
    # A red is quoted whole, with its trend.
    trend = steadiness.trend_finding(results) if colours.get("overall_ae") == "amber" else ""
    findings = [_accuracy(results, colours), trend, _rivals(results, colours), *_reds(verdicts), _to_weigh(verdicts)]
    return list(filter(None, findings))


def _accuracy(results: Results, colours: dict[str, Status]) -> str:
    overall, words = colours.get("overall_ae", "not tested"), results.words
    faults = [where for check, where in _FAULTS.items() if colours.get(check) in ("red", "amber")]
    # A trend or a cut turns the check amber, but says nothing against the level on the holdout.
    if overall == "amber":
        overall = level_status(results)
    has_seen_holdout = "price" in results.layout.seen_holdout
    if has_seen_holdout and overall not in ("red", "amber"):
        unseen = "The model may have learned from the holdout, so nothing here shows that it is right on new data."
        return f"{unseen} Even so, it is wrong {listed(faults)}." if faults else unseen
    if faults:
        segments = f"It is wrong {listed(faults)}."
    elif colours.get("segment_ae") == "green":
        segments = f"No segment is shown to be mis{words.estimated}."
    else:
        segments = "Errors in segments cannot be ruled out."
    ae = with_interval(level.model_scores(results).loc["price"], "ae", "2")
    measure = f"actual over expected {words.events} (A/E)"
    on_holdout, caveat = f"On the holdout, {words.reworded(_OVERALL[overall])}, with {measure} of {ae}.", ""
    if is_circular(results) and level_status(results) == "green":
        on_holdout, caveat = f"On the holdout, {measure} is {ae}.", CIRCULAR
    return " ".join(filter(None, [on_holdout, level.decision_finding(results), caveat, segments]))


def _rivals(results: Results, colours: dict[str, Status]) -> str:
    scores, beaten, tied, ahead = level.model_scores(results), [], [], []
    for rival in RIVALS.values():
        status = colours.get(f"against_{rival.id}", "not tested")
        # Green against the fitted model says only that a proposal loses nothing.
        if status == "not tested" or (rival is FITTED and status == "green"):
            continue
        if status == "green":
            only_level = not scores["shape_lead_low"].get(rival.id, 0) > 0
            beaten.append(f"{rival.phrase} (on the overall level only)" if only_level else rival.phrase)
        elif status == "grey" or (rival is FLAT and lead_sign(scores.loc[FLAT.id], "deviance_lead") >= 0):
            tied.append(rival.phrase)
        else:
            ahead.append(rival.phrase)
    clauses = []
    if beaten:
        clauses.append(f"beats {listed(beaten, 6)}")
    if tied:
        clauses.append(f"is not shown to beat {' or '.join(tied)}")
    if ahead:
        clauses.append(f"falls behind {listed(ahead, 6)}")
    if results.response.sets_prices and not results.layout.in_force:
        clauses.append("was not compared with the rates now in use")
    sentence = f"{'As proposed, it' if results.layout.is_proposal else 'It'} {'; it '.join(clauses)}."
    if results.layout.history:
        sentence += f" It sees each risk's earlier {results.words.events}, which the challengers were not given."
    return sentence


def _reds(verdicts: list[Verdict]) -> list[str]:
    """Quote what the first reds found, since a check's title does not say."""
    reds = [verdict for verdict in verdicts if verdict.status == "red"]
    return [f"{red.title} is red: {red.finding}" for red in reds[:MOST_REDS]]


def _to_weigh(verdicts: list[Verdict]) -> str:
    def those(status: Status) -> str:
        titles = [verdict.title for verdict in verdicts if verdict.status == status]
        if not titles:
            return f"none is {status}"
        names = "; ".join(titles[:4]) + ("; and others" if titles[4:] else "")
        return f"{len(titles)} {'is' if len(titles) == 1 else 'are'} {status} ({names})"

    tally = f"Of {counted(len(verdicts), 'check')}, {those('red')} and {those('amber')}"
    if unsettled := sum(verdict.status in ("grey", "not tested") for verdict in verdicts):
        return f"{tally}; {unsettled} could not be settled, which is no pass."
    return f"{tally}."
