"""Re-rates a portfolio on an adopted tariff or model, which gives a new portfolio with those rates beside each row."""

import shutil
from concurrent.futures import Executor
from contextlib import suppress
from functools import partial
from pathlib import Path
from threading import Lock

import numpy as np
import pandas as pd
from cachetools import LRUCache, cached

from ctcore.arrays import Floats
from ctcore.errors import InputError
from ctcore.outside import opening
from ctcore.outside.pricing import priced
from ctcore.outside.rates import OutsideRates
from ctcore.outside.tariff import OutsideTariff
from ctcore.portfolio.adopted import AdoptedRates, PremiumReconciliation
from ctcore.portfolio.columns import (
    ADD_ONS,
    EXPOSURE,
    INCEPTION,
    INCUMBENT,
    INCUMBENT_COST,
    ON_LEVEL,
    PREMIUM,
    RENEWING,
    RERATED,
    RIVAL,
    START,
)
from ctcore.portfolio.dataset import write_rows
from ctcore.portfolio.money import MoneyFacts, symbol
from ctcore.portfolio.partitions import pooling, stored
from ctcore.portfolio.periods import days
from ctcore.portfolio.spelling import folded
from ctcore.portfolio.summary import Summary
from ctcore.wording import listed
from ctcore.workspace.records import Adopted, Portfolio
from ctcore.workspace.store import Workspace

_IN_ADVANCE = ("categorical", "continuous", "audit-only", "time", "not-modelled")
_UNUSED_IN_ADVANCE = ("constant", "calendar-year", "many-levels")


def rates_of(workspace: Workspace, adopted: str) -> OutsideRates:
    """Open an adopted tariff or model, by its id."""
    return _opened(workspace.path(workspace.get(Adopted, adopted), "rates"))


@cached(LRUCache(4), lock=Lock())
def _opened(path: Path) -> OutsideRates:
    return opening.load(path.read_bytes())


def known_in_advance(summary: Summary) -> list[str]:
    """Name the columns that a price may depend on."""
    return [c.column for c in summary.profile if c.role in _IN_ADVANCE or c.reason in _UNUSED_IN_ADVANCE]


def check(adopted: Adopted, summary: Summary, response: str, *, as_model: bool = False) -> None:
    """Refuse a portfolio or a response that it cannot be set beside. A model may use only the rating factors."""
    if summary.schema.offers:
        raise InputError(
            f"A review of offers has no use for {adopted.name}. To test the offers against it, use Renewal offers, on "
            "the Impact page, or ctcore check-offers."
        )
    if refusal := adopted.units.mismatch(summary):
        raise InputError(refusal)
    if not beside(adopted, summary, None).serves(response):
        other = "frequency" if adopted.gives == "frequency" else "cost"
        raise InputError(
            f"{adopted.name} gives {adopted.gives}, so it is for a review of {other} (--response {other})."
        )
    allowed = summary.schema.factors if as_model else known_in_advance(summary)
    if absent := [name for name in adopted.inputs if name not in allowed]:
        role = "a rating factor" if as_model else "a column that is known when cover begins"
        raise InputError(
            f"{adopted.name} prices from {listed(absent, 8)}, which is not {role} in this portfolio. Import it again "
            "with that as a factor."
        )


def suitable(workspace: Workspace, summary: Summary, response: str) -> list[Adopted]:
    """List the adopted rates that can be set beside a portfolio and a response, newest first."""
    passed = []
    for adopted in reversed(workspace.records(Adopted)):
        with suppress(InputError):
            check(adopted, summary, response)
            passed.append(adopted)
    return passed


def without_add_ons(
    rates: OutsideRates, summary: Summary, rows: pd.DataFrame, premiums: Floats
) -> tuple[Floats, str, list[str]]:
    """Return a tariff's premiums without add-ons, a note on how if the portfolio has any, and the covers left out.

    A tariff may leave add-ons out, have covers for them, or hold them within its premium. The reading that comes
    closest to what the latest policies were charged is taken.
    """
    rule = rates.pricing if isinstance(rates, OutsideTariff) else None
    if not summary.money.has_add_ons or (rule and rule.has_add_ons):
        return premiums, "", []
    readings = {"to leave out the add-ons": premiums}
    covers_left_out: dict[str, list[str]] = {}
    if isinstance(rates, OutsideTariff):
        is_peril = np.isin(list(map(folded, rates.covers)), [folded(peril.name) for peril in summary.money.perils])
        if is_peril.any() and not is_peril.all():
            by_cover, others = rates.by_cover(rows), np.array(rates.covers)[~is_peril].tolist()
            share = by_cover[:, is_peril].sum(1) / np.maximum(by_cover.sum(1), 1e-300)
            as_covers = f"to price the add-ons as {listed(others, 8)}, which are left out"
            readings[as_covers], covers_left_out[as_covers] = premiums * share, others
    rest = premiums - rows[ADD_ONS].to_numpy()
    if pooling.everywhere("above the add-ons", (rest > 0)[premiums > 0]):
        readings["to include the add-ons, so each row's own are taken off"] = rest.clip(min=0)
    latest = ((rows[RENEWING] > 0) & (rows[PREMIUM] > 0)).to_numpy() & (premiums > 0)

    def distance(reading: str) -> float:
        gaps = np.log(readings[reading][latest].clip(min=1e-300) / rows[PREMIUM].to_numpy()[latest])
        # A tariff that is newer than the policies differs in level, so that counts for little.
        return round(float(np.median(np.abs(gaps - np.median(gaps))) + 0.1 * abs(np.median(gaps))), 4)

    closest = pooling.from_sample("add-ons", lambda: min(readings, key=distance))
    note = f"The tariff in force is taken {closest}. That fits the premiums charged most closely."
    return readings[closest], note, covers_left_out.get(closest, [])


def reconciled(summary: Summary, rows: pd.DataFrame, premiums: Floats) -> PremiumReconciliation | None:
    """Set a tariff's premiums against those that were charged, if the portfolio has any."""
    if not summary.schema.premium.columns:
        return None
    from ctcore.outside.reconciling import reconcile

    rows, premiums = rows[premiums > 0], premiums[premiums > 0]
    roles = {c.column: c.role for c in summary.profile}
    searched = [name for name in known_in_advance(summary) if roles[name] not in ("time", "unused")]
    return reconcile(
        rows[PREMIUM].to_numpy(float),
        premiums,
        rows[EXPOSURE].to_numpy(float),
        rows.get(INCEPTION if INCEPTION in rows else START),
        rows[searched].select_dtypes(["number", "category", "bool"]),
        symbol(summary.money.currency),
    )


def beside(adopted: Adopted, summary: Summary, reconciliation: PremiumReconciliation | None) -> AdoptedRates:
    """Describe adopted rates as they stand beside a portfolio."""
    if reconciliation and not reconciliation.is_on_tariff:
        if not adopted.tariff_is:
            raise InputError(
                f"This portfolio's latest policies do not pay the premiums of {adopted.name}. If it is still the live "
                "tariff, adopt it again on this portfolio, and say why."
            )
        reconciliation = reconciliation.model_copy(update={"is_newer": adopted.tariff_is == "newer"})
    left_it_out = adopted.learned_from == "learning-rows" and adopted.holdout == summary.holdout
    return AdoptedRates(
        adopted=adopted.id,
        name=adopted.name,
        gives=adopted.gives,
        may_have_seen_holdout=not (left_it_out or adopted.learned_from == "other-data"),
        has_tables=adopted.title == OutsideTariff.title,
        at_one=adopted.at_one,
        reconciliation=reconciliation,
    )


def with_in_force(summary: Summary, adopted: Adopted, reconciliation: PremiumReconciliation | None) -> Summary:
    """Describe a portfolio that has been re-rated on the rates in force."""
    money = summary.money
    if adopted.gives == "premium":
        money = money.model_copy(update={"has_premium": True, "is_rerated": True})
    return summary.model_copy(update={"in_force": beside(adopted, summary, reconciliation), "money": money})


def rerate(
    workspace: Workspace,
    portfolio: Portfolio,
    in_force: Adopted | None,
    rival: Adopted | None,
    executor: Executor | None = None,
) -> Portfolio:
    """Store a portfolio with the rates of the tariff or model in force, of a rival, or of both.

    One that was re-rated already keeps whichever of the two is not given.
    """
    workspace.actor.require("preparer")
    if portfolio.rerated_from:
        if not in_force and portfolio.summary.in_force:
            in_force = workspace.get(Adopted, portfolio.summary.in_force.adopted)
        if not rival and portfolio.summary.rival:
            rival = workspace.get(Adopted, portfolio.summary.rival.adopted)
        portfolio = workspace.get(Portfolio, portfolio.rerated_from)
    dataset = workspace.dataset(portfolio)
    live, other = ((each, rates_of(workspace, each.id)) if each else None for each in (in_force, rival))
    names = [f"{word} {each.name}" for word, each in (("on", in_force), ("beside", rival)) if each]
    with workspace.scratch() as folder:
        work = partial(_rerate_rows, portfolio.summary, live, other, folder)
        summary = stored.over_rows(dataset, stored.sample_of(dataset), work, executor)
        files = {role: folder / role for role in portfolio.files}
        for role in (role for role in files if not files[role].exists()):  # the claims and exclusions stay as they are
            shutil.copyfile(workspace.path(portfolio, role), files[role])
        name = ", ".join([portfolio.name, *names])
        record = Portfolio(name=name, sources=portfolio.sources, summary=summary, rerated_from=portfolio.id)
        with workspace.changing() as change:
            return change.add(record, f"Re-rated portfolio {record.name}", files)


def _rerate_rows(
    summary: Summary,
    in_force: tuple[Adopted, OutsideRates] | None,
    rival: tuple[Adopted, OutsideRates] | None,
    folder: Path,
    rows: pd.DataFrame,
    partition: int | None,
    may_be_kept: bool,
) -> Summary:
    """Write some rows with their new rates, and return the summary of the whole re-rated portfolio."""
    if in_force:
        summary = _put_in_force(in_force[1], in_force[0], summary, rows)
    if rival:
        rows[RIVAL] = _above_nil(priced(rival[1], rows))
        summary = summary.model_copy(update={"rival": beside(rival[0], summary, None)})
    if may_be_kept:
        write_rows(folder, "data", rows, partition)
    return summary


def _above_nil(rates: Floats) -> Floats:
    """Return rates that each have a deviance. Only a row with no cover, and so no claims, was at nil."""
    return rates.clip(min=1e-9 * pooling.mean("rate", pd.Series(rates)))


def _put_in_force(rates: OutsideRates, adopted: Adopted, summary: Summary, rows: pd.DataFrame) -> Summary:
    """Add the columns of the rates in force to `rows`, and return the summary that describes them."""
    prices = priced(rates, rows)
    if adopted.gives != "premium":
        rows[INCUMBENT if adopted.gives == "frequency" else INCUMBENT_COST] = _above_nil(prices)
        return with_in_force(summary, adopted, None)
    prices, note, add_on_covers = without_add_ons(rates, summary, rows, prices)
    summary = summary.model_copy(update={"notes": [*summary.notes, note]}) if note else summary
    if not summary.money.has_premium:
        rows[PREMIUM] = prices
    summary = with_in_force(summary, adopted, reconciled(summary, rows, prices))
    assert summary.in_force
    in_force = summary.in_force.model_copy(update={"add_on_covers": add_on_covers})
    summary = summary.model_copy(update={"in_force": in_force})
    rows[RERATED], rows[ON_LEVEL] = (
        _above_nil(prices),
        _as_charged_today(in_force.reconciliation, summary, rows, prices),
    )
    if isinstance(rates, OutsideTariff):
        return summary.model_copy(update={"money": _shared_among_perils(rates, summary.money, rows)})
    return summary


def _as_charged_today(
    compared: PremiumReconciliation | None, summary: Summary, rows: pd.DataFrame, prices: Floats
) -> Floats:
    """Return the tariff's premiums with each level's own discount, scaled to what the latest business was charged."""
    if not compared or compared.is_newer:
        return prices
    from ctcore.outside.reconciling import multipliers

    premiums, weights = prices * multipliers(compared.lasting(summary.schema.audit_only), rows), rows[EXPOSURE]
    if compared.since:
        weights = weights * (days(rows[INCEPTION if INCEPTION in rows else START]) >= days(compared.since))
    return np.asarray(premiums * compared.charged / pooling.total("on level", premiums @ weights))


def _shared_among_perils(tariff: OutsideTariff, money: MoneyFacts, rows: pd.DataFrame) -> MoneyFacts:
    """Give each peril that has no premium of its own, but is one of the tariff's covers, that cover's share."""
    by_cover, covers, perils = tariff.by_cover(rows), list(map(folded, tariff.covers)), []
    shares = by_cover / np.maximum(by_cover.sum(1, keepdims=True), 1e-300)
    for k, peril in enumerate(money.perils):
        if len(money.perils) > 1 and not peril.has_premium and folded(peril.name) in covers:
            rows[f"{PREMIUM}_{k}"] = rows[PREMIUM] * shares[:, covers.index(folded(peril.name))]
            peril = peril.model_copy(update={"has_premium": True})
        perils.append(peril)
    return money.model_copy(update={"perils": perils})
