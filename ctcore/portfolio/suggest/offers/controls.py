"""Settles what a model of offers may know: all that came before the offer, and nothing that came of it.

Whatever prices were set from must be a factor, or its effect on staying passes for a response to price. A column that
was worked out from the offer must not be, since it would leave no difference in price to learn from.
"""

import numpy as np
import pandas as pd
from scipy import special

from ctcore.errors import AmbiguityError, InputError, Question
from ctcore.portfolio.build.offers import compared_prices, count_offers
from ctcore.portfolio.partitions import pooling
from ctcore.portfolio.schema import OfferSchema
from ctcore.portfolio.sources.typed_table import TypedTable
from ctcore.portfolio.suggest import headings
from ctcore.portfolio.suggest.enquiry import Enquiry
from ctcore.portfolio.suggest.factor_roles import gives_claims_away, is_a_quantity
from ctcore.portfolio.suggest.headings import says
from ctcore.portfolio.suggest.leakage import groups_of
from ctcore.portfolio.suggest.offers.roles import is_price
from ctcore.portfolio.suggest.timing.deciding import find_reasons
from ctcore.portfolio.summary import TimingSign
from ctcore.wording import day, listed

NEARLY_GIVES = 0.9  # of the variance in the rank of the price change
BEYOND_CHANCE = 1e-9
FEW_ROWS = 30
_OF_THE_OFFER = (
    r"\b(test|arm|cell|discount\w*|change|uplift|increase|rise|delta|"
    r"diff(erence)?|competitive\w*|rank\w*|offer\w*|loading)\b"
)


def count_the_offers(enquiry: Enquiry) -> None:
    enquiry.counted = count_offers(enquiry.files.policies, enquiry.schema, enquiry.extract)
    enquiry.covered = enquiry.counted.covered


def ask_about_offers_not_due(enquiry: Enquiry) -> None:
    """Ask for a valuation date if the latest offers were never taken up, as happens when they are not yet due."""
    counted, offers = enquiry.counted, enquiry.schema.offers
    if not offers or enquiry.mapping.valuation_date or counted.time is None or counted.time.dtype.kind != "M":
        return
    renewed = counted.claims == int(offers.are_new_quotes)
    by_day = pooling.total("offers", renewed.groupby(counted.time[renewed.index]).agg(["size", "sum"]))
    last = by_day.index[by_day["sum"] > 0].max()
    if (later := int(by_day.loc[by_day.index > last, "size"].sum())) < FEW_ROWS:
        return
    if (1 - by_day["sum"].sum() / (by_day["size"].sum() - later)) ** later < BEYOND_CHANCE:
        wording = f"None of the {later:,} offers after {day(last)} was taken up. Up to which day are outcomes known?"
        choices = {
            f"{last:%Y-%m-%d}": "Later offers are not yet due",
            f"{by_day.index.max():%Y-%m-%d}": "All are known",
        }
        raise AmbiguityError(Question("valuation_date", wording, choices, is_likely=True))


def drop_what_followed(enquiry: Enquiry) -> None:
    """Take out the suggested factors that were written after the outcome, and ask about those that may have been."""
    find_reasons(enquiry)
    policies, mapping, offers = enquiry.counted.policies, enquiry.mapping, enquiry.schema.offers
    assert offers
    suggested, vouched = mapping.suggested.get("factors", []), mapping.known_at_inception or []
    chosen = [name for name in (*(mapping.factors or []), *offers.set_from, *offers.prices) if name not in suggested]
    unused = [name for name, reason in enquiry.reasons.items() if reason in ("price", "prediction", "outcome")]
    for name in dict.fromkeys([*suggested, *chosen, *unused]):
        if name in policies.frame and (sign := _sign(policies.column(name), enquiry.counted.claims)):
            enquiry.timing[name] = sign
            if sign == "own-outcome" and name in chosen:
                raise InputError(f"{name!r} tells which offers were taken up, so a model cannot use it. Leave it out.")
    doubtful = [name for name in suggested if enquiry.timing.get(name) == "like-outcome"]
    if doubtful and mapping.known_at_inception is None:
        wording = "Which of these were known before the offer was made? One that came later must not be a factor."
        choices = {name: f"{name}, which has a value that is found with only one outcome" for name in doubtful}
        raise AmbiguityError(Question("known_at_inception", wording, choices, is_likely=True, takes_list=True))
    _without(enquiry, [name for name in suggested if name in enquiry.timing and name not in vouched])


def settle_controls(enquiry: Enquiry) -> None:
    """Settle which other prices, predictions and claims the offers were set from, and add the factors of price."""
    enquiry.decide_on_sample(_choose_controls)
    count_the_offers(enquiry)
    offers, ratios = enquiry.schema.offers, list(compared_prices(enquiry.schema))
    assert offers
    enquiry.settle(price_factors=[offers.last_premium, *ratios, offers.price_change])
    enquiry.notes.append(
        f"Offers are compared like for like on the factors, among them {listed([offers.last_premium, *ratios], 10)}. "
        "Anything else that they were set from should be a factor too."
    )


def _choose_controls(enquiry: Enquiry) -> None:
    policies, mapping, offers = enquiry.counted.policies, enquiry.mapping, enquiry.schema.offers
    assert offers
    suggested = [name for name in mapping.suggested.get("factors", []) if name in (mapping.factors or [])]
    unused = [
        name
        for name, reason in enquiry.reasons.items()
        if reason in ("price", "prediction", "outcome")
        and name not in enquiry.timing
        and name in enquiry.files.policies.frame
    ]
    restating = [name for name in (*suggested, *unused) if _nearly_gives_the_offer(policies, name, offers)]
    doubtful = [
        name for name in suggested if name in restating or says(name, _OF_THE_OFFER) or is_price(policies, name)
    ]
    doubtful += [name for name in unused if policies.column(name).nunique() > 1]
    if doubtful and mapping.set_from is None:
        raise AmbiguityError(_question(policies, doubtful, restating))

    set_from = [name for name in offers.set_from if name not in (*offers.prices, offers.outcome)]
    if len(set_from) < len(offers.set_from):
        raise InputError(
            "The offer, its outcome and the prices that have a role cannot also be among what offers were set from "
            "(--set-from)."
        )
    if barred := [name for name in set_from if name in (*(mapping.audit_only or []), mapping.policy)]:
        raise InputError(f"{barred[0]!r} is kept for audit or names a policy, so no model may use it.")
    left_out = [name for name in doubtful if name not in set_from]
    prices = [name for name in set_from if is_price(policies, name)]
    _without(enquiry, [*left_out, *prices])
    enquiry.reasons |= dict.fromkeys(left_out, "not-set-from")
    _with(enquiry, [name for name in (*set_from, offers.channel, offers.tenure) if name and name not in prices])

    ratios = list(compared_prices(enquiry.schema))
    if clash := [name for name in (*ratios, offers.price_change) if enquiry.files.policies.has(name)]:
        raise InputError(f"The import works out a factor called {clash[0]!r}. Rename the file's column of that name.")
    suggested_roles = {role: names for role, names in mapping.suggested.items() if role != "factors"}
    enquiry.settle(set_from=set_from, suggested=suggested_roles)


def _sign(column: "pd.Series", counted: "pd.Series") -> TimingSign | None:
    """Return whether a column gives the outcome away, or has a value that goes with one outcome beyond all chance."""
    if gives_claims_away(column, counted) or gives_claims_away(column, 1 - counted):
        return "own-outcome"
    groups = counted.groupby(groups_of(column)).agg(["size", "sum"])
    rarer = np.where(2 * groups["sum"] > groups["size"], groups["size"] - groups["sum"], groups["sum"])
    usual = np.where(2 * groups["sum"] > groups["size"], 1 - counted.mean(), counted.mean())
    is_pure = (rarer <= 0.02 * usual * groups["size"]) & (special.bdtr(rarer, groups["size"], usual) < BEYOND_CHANCE)
    return "like-outcome" if is_pure.any() else None


def _nearly_gives_the_offer(policies: TypedTable, name: str, offers: OfferSchema) -> bool:
    """Return whether a column, with one of the other prices, nearly tells where an offer ranks."""
    offer, last_premium = policies.numbers(offers.offer), policies.numbers(offers.last_premium)
    pairs = [(policies.column(name), offer / last_premium), (policies.column(name), offer - last_premium)]
    if policies.numeric_share(name) > 0.95:
        numbers = policies.numbers(name)
        pairs = [(numbers, offer / policies.numbers(price)) for price in offers.prices[1:]]
        pairs += [(numbers, offer - policies.numbers(price)) for price in offers.prices[1:]]
        pairs.append((numbers / last_premium, offer / last_premium))
    for column, target in pairs:
        ranks = target.round(4).rank()
        groups = ranks.groupby(groups_of(column))
        freedom = ranks.count() - groups.ngroups
        within = ((ranks - groups.transform("mean")) ** 2).sum() / max(freedom, 1)
        if freedom >= FEW_ROWS and within < (1 - NEARLY_GIVES) * ranks.var():
            return True
    return False


def _question(policies: TypedTable, doubtful: list[str], restating: list[str]) -> Question:
    """Ask what the offers were set from. In doubt the guess is yes, since a wrong no biases the answer unseen."""
    figures = [name for name in restating if policies.column(name).nunique() > FEW_ROWS]
    of_the_offer = f"{_OF_THE_OFFER}|{headings.RENEWAL}|retention|paid|tax|commission"
    likely = [name for name in doubtful if name not in figures and not says(name, of_the_offer)]
    wording = (
        f"Which of these came before the offer, and could have helped to set it: {listed(doubtful, len(doubtful))}? "
        "Those must be factors. One that was worked out from the offer, or names a price test's group, must not be."
    )
    if restating:
        wording += f" The offer can nearly be rebuilt from {listed(restating)}, which would leave little to learn from."
    answers = dict.fromkeys(",".join(names) for names in (likely, [], doubtful))
    return Question("set_from", wording, {answer: answer.replace(",", ", ") or "None of them" for answer in answers})


def _without(enquiry: Enquiry, names: list[str]) -> None:
    mapping = enquiry.mapping
    enquiry.reasons |= dict.fromkeys(names)
    enquiry.settle(
        **{
            role: [name for name in getattr(mapping, role) or [] if name not in names]
            for role in ("factors", "categorical", "continuous")
        }
    )


def _with(enquiry: Enquiry, names: list[str]) -> None:
    for name in names:
        mapping = enquiry.mapping
        if name not in (*(mapping.factors or []), *(mapping.audit_only or [])):
            kind = "continuous" if is_a_quantity(enquiry.counted.policies, name) else "categorical"
            enquiry.settle(factors=[*(mapping.factors or []), name], **{kind: [*getattr(mapping, kind), name]})
