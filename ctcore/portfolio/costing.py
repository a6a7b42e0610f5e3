"""Adds a portfolio's money to its rows: amounts, the table of claims, premiums and who is covered."""

import numpy as np
import pandas as pd

from ctcore.errors import InputError
from ctcore.portfolio import perils, plausibility
from ctcore.portfolio.amounts import added_up, amount_columns, currency_in, read_amounts
from ctcore.portfolio.claims import Costs
from ctcore.portfolio.columns import refuse
from ctcore.portfolio.cover import Cover
from ctcore.portfolio.following import follow_amounts
from ctcore.portfolio.mapping import AMOUNT, CLAIMS, EXPOSURE, INCUMBENT_COST, PREMIUM, START, Mapping, pairs
from ctcore.portfolio.money import ALL_CLAIMS, Money, NotCovered, Peril, symbol
from ctcore.portfolio.parsing import Parser
from ctcore.portfolio.premiums import BASES, Earner
from ctcore.portfolio.reconciliation import Flow, Ledger
from ctcore.portfolio.suggestions import dropping_suggested
from ctcore.portfolio.timing import known_until, times_on_cover
from ctcore.wording import counted, listed

NEAR = 5  # times the amounts, or that fraction of them
_CLAIM_COLUMNS = ["row", "claim", "reference", "peril", "count", "amount", "lost", "booked"]


class Costing:
    """Writes its columns into `frame`, which holds the used rows under the file's row numbers."""

    def __init__(self, frame: pd.DataFrame, ledger: Ledger, whole: Cover, mapping: Mapping, notes: list[str]) -> None:
        self.frame, self.ledger, self.whole, self.mapping, self.notes = frame, ledger, whole, mapping, notes
        self.policies = ledger.policies
        self.money, self.flows = Money(), dict[str, Flow]()
        self.claims: pd.DataFrame | None = None
        self.perils: list[str] = []
        self.own_premiums: dict[int, str] = {}  # a peril's place -> its column

    def add(self, costs: Costs | None, claims: Parser | None, cover: Cover) -> None:
        if self.mapping.amount:
            with dropping_suggested(self.mapping, "amount"):
                self._amounts(costs or self._costs_of_rows())
                self._currency(claims or self.policies, amount_columns(claims or self.policies, self.mapping.amount))
            self._dates(cover)
            self._incumbent_in_money()
        elif self.mapping.not_covered:
            self.mapping = self.mapping.with_(not_covered=None)
        if self.mapping.premium or self.mapping.peril_premiums:
            self._premiums()
        if self.mapping.incumbent_cost:
            with dropping_suggested(self.mapping, "incumbent_cost"):
                self._incumbent_cost(self.mapping.incumbent_cost)
        if self.flows or self.mapping.incumbent_cost:
            self.mapping = self.mapping.with_(currency=self.mapping.currency or "GBP")
            self._set(currency=self.mapping.currency)
        if self.claims is not None:
            self._cover(self.claims)

    def _set(self, **fields: object) -> None:
        self.money = self.money.model_copy(update=fields)

    def _shown(self, amount: float) -> str:
        return f"{symbol(self.mapping.currency or 'GBP')}{amount:,.2f}"

    def _currency(self, source: Parser, names: list[str]) -> None:
        found, given = currency_in(source, names), self.mapping.currency
        # Many currencies are dollars.
        if found and given and found != given and (found != "USD" or given in ("GBP", "EUR")):
            raise InputError(f"The money in {listed(names)} is in {found}, but the portfolio's currency is {given}.")
        self.mapping = self.mapping.with_(currency=given or found)

    def _costs_of_rows(self) -> Costs:
        read, used = read_amounts(self.policies, self.mapping), self.ledger.used
        left, flow = follow_amounts(self.ledger, read["amount"].to_numpy(float))
        count = self.frame[CLAIMS]
        rows = read[used].assign(
            row=self.frame.index,
            count=count,
            amount=left[used].round(9),
            # A claim that a reversal passed on to this row has brought its amount.
            blank=read["amount"].isna()[used] & (count > 0) & (left[used] == 0),
        )
        rows = rows[(count > 0) | (rows["amount"] != 0) | rows["unreadable"]]
        if alone := int(((rows["count"] == 0) & (rows["amount"] != 0)).sum()):
            self.notes.append(f"Kept the amount on {counted(alone, 'row')} with no claims.")
        rows = rows.assign(claim=np.arange(len(rows)), reference=rows["row"].astype("str"), peril=ALL_CLAIMS)
        return Costs(rows.assign(lost=pd.NaT, booked=pd.NaT), flow)

    def _amounts(self, costs: Costs) -> None:
        rows = costs.rows.reset_index(drop=True)
        totals = rows.groupby("peril")[["count", "amount"]].sum().sort_values("amount", ascending=False, kind="stable")
        self.perils = list(totals.index) or [self.mapping.peril or ALL_CLAIMS]
        totals = totals.reindex(self.perils, fill_value=0)
        doubtful = rows["unreadable"] | (rows["blank"] & ("blank-amounts" not in (self.mapping.confirm or [])))
        in_doubt = rows[rows["claim"].isin(rows.loc[doubtful, "claim"])]
        unknown = int(in_doubt.groupby("claim")["count"].sum().clip(lower=1).sum())
        if unknown:
            remedy = "Mend them" if rows["unreadable"].any() else "If blanks are nil, say so (--confirm blank-amounts)"
            self.notes.append(
                f"Cost cannot be reviewed, as {self.mapping.amount} is blank or unreadable for "
                f"{counted(unknown, 'claim')}. {remedy}."
            )
        self._set(
            perils=[
                Peril(name=str(name), claims=row["count"], amount=row["amount"]) for name, row in totals.iterrows()
            ],
            unknown_amounts=unknown,
        )
        rows["peril"] = pd.Index(self.perils).get_indexer(pd.Index(rows["peril"]))
        kinds = {
            "row": "int64",
            "claim": "int64",
            "peril": "int64",
            "count": float,
            "amount": float,
            "reference": "str",
        }
        self.claims = rows[_CLAIM_COLUMNS].astype(kinds | dict.fromkeys(["lost", "booked"], "datetime64[us]"))
        self.frame[AMOUNT] = rows.groupby("row")["amount"].sum().reindex(self.frame.index, fill_value=0.0)
        self.flows["amount"] = costs.flow

    def _dates(self, cover: Cover) -> None:
        assert self.claims is not None
        lost, booked = self.claims["lost"], self.claims["booked"]
        self._set(has_loss_dates=bool(lost.notna().any()), has_booking_dates=bool(booked.notna().any()))
        times = times_on_cover(self.frame, self.policies, cover, self.mapping)
        valued = pd.Timestamp(self.mapping.valuation_date) if self.mapping.valuation_date else None
        as_at = known_until(pd.concat([lost, booked]), valued, self.notes)
        if times:
            self.frame[START] = times.start
            as_at = as_at or known_until(times.last, None, self.notes)
            lost = lost.fillna(self.claims["row"].map(times.middle))
        if as_at is None:
            return
        lost = lost.fillna(booked.groupby(self.claims["claim"]).transform("min"))
        self.claims["lost"] = lost = lost.fillna(lost.median()).clip(upper=as_at).dt.normalize()
        if self.money.has_booking_dates:
            if amiss := int((booked.isna() | ((booked < lost) & self.money.has_loss_dates)).sum()):
                self.notes.append(
                    f"{self.mapping.report_date} is missing or before the loss in {counted(amiss, 'row')}, so the "
                    "loss date stands in."
                )
            self.claims["booked"] = booked.where(booked > lost, lost).clip(upper=as_at)
        self._set(as_at=as_at.date())

    def _incumbent_in_money(self) -> None:
        mapping = self.mapping
        if not mapping.incumbent or (mapping.incumbent_cost and not mapping.only_suggested("incumbent_cost")):
            return
        values = self.policies.numbers(mapping.incumbent)[self.frame.index]
        totals = values.sum(), (values * self.frame[EXPOSURE]).sum()
        amount, too_many = self.frame[AMOUNT].sum(), plausibility.FURTHEST_PREDICTION * self.frame[CLAIMS].sum()
        if any(amount / NEAR < total < amount * NEAR and total > too_many for total in totals):
            self.notes.append(f"{mapping.incumbent} is money, so it was taken as the incumbent's burning cost.")
            basis = {"rate": "annual", "count": "written", None: mapping.incumbent_cost_is}[mapping.incumbent_is]
            self.mapping = mapping.with_(
                incumbent=None, incumbent_is=None, incumbent_cost=mapping.incumbent, incumbent_cost_is=basis
            )

    def _incumbent_cost(self, name: str) -> None:
        column = self.policies.numbers(name)
        missing = ~(column > 0) & self.ledger.used
        refuse(self.policies, name, missing, "is not a number above zero", "Every row needs a prediction")
        self._currency(self.policies, [name])
        earner, values = Earner(self.ledger, self.whole, self.mapping), column.to_numpy(float)
        basis = self.mapping.incumbent_cost_is or earner.basis(name, values, "incumbent_cost_is")
        self.frame[INCUMBENT_COST] = rates = earner.rates(values, basis, values)[0]
        earner.refuse_faults(name, values, basis, rates)
        if AMOUNT in self.frame:
            plausibility.check_cost(self.frame, self.mapping)
        self.notes.append(f"{name} was read as the expected cost {BASES[basis or 'written']}.")
        self.mapping = self.mapping.with_(incumbent_cost_is=basis)

    def _premiums(self) -> None:
        mapping, parts = self.mapping, dict(pairs(self.mapping.peril_premiums))
        columns, role = ([mapping.premium], "premium") if mapping.premium else (list(parts.values()), "peril_premiums")
        if mapping.peril and (place := perils.place_of(mapping.peril, list(parts))) is not None:
            parts = dict([list(parts.items())[place]])
            columns, role = list(parts.values()), "peril_premiums"
        elif mapping.peril and (role == "peril_premiums" or mapping.only_suggested(role)):
            with dropping_suggested(mapping, role):
                raise InputError(f"Only {mapping.peril} is counted. Say which column holds the premium for it alone.")
        earner, name = Earner(self.ledger, self.whole, mapping), " + ".join(columns)
        with dropping_suggested(mapping, role):
            self._currency(self.policies, columns)
            total = added_up(self.policies, columns).to_numpy(float)
            if mapping.peril and role == "peril_premiums":
                total = np.nan_to_num(total)  # no premium is no cover
            basis = mapping.premium_is or earner.basis(name, total, "premium_is")
            self.frame[PREMIUM], self.flows["premium"] = earner.rates(total, basis, total)
            if not (mapping.peril and role == "peril_premiums"):
                if nil := earner.refuse_faults(name, total, basis, self.frame[PREMIUM].to_numpy()):
                    self.notes.append(f"The premium is zero on {counted(nil, 'row')}.")
            if AMOUNT in self.frame:
                plausibility.check_loss_ratio(self.frame, name, mapping)
        self.notes.append(f"{name} was read as the premium {BASES[basis or 'written']}, and earned with the exposure.")
        self.mapping = self.mapping.with_(premium_is=basis)
        self._set(has_premium=True)
        with dropping_suggested(mapping, "peril_premiums"):
            for peril, column in parts.items():
                self._currency(self.policies, [column])
                rates = earner.rates(self.policies.numbers(column).to_numpy(float), basis, total)[0]
                self._peril_premium(peril, column, pd.Series(rates, self.frame.index))
        if role == "peril_premiums" and (bare := [p for k, p in enumerate(self.perils) if k not in self.own_premiums]):
            if parts and self.perils != [ALL_CLAIMS]:
                self.notes.append(f"The premium is the sum of the perils' premiums, with none for {listed(bare, 12)}.")

    def _peril_premium(self, peril: str, column: str, rates: "pd.Series") -> None:
        self.policies.refuse_lost_cells(column)
        unreadable = self.policies.numbers(column).isna() & ~self.policies.blank(column) & self.ledger.used
        refuse(self.policies, column, unreadable, "is not a number", "Mend it, or import without it")
        refuse(self.policies, column, rates < 0, "is negative", "Mend it, or import without it")
        if (place := perils.place_of(peril, self.perils)) is None or self.claims is None:
            if self.perils not in ([], [ALL_CLAIMS]):
                self.notes.append(f"No claim has the peril {peril}, so {column} counts only towards the whole premium.")
            return
        own, nil = self.claims[self.claims["peril"] == place], rates == 0
        claimed = own.loc[own["row"].map(nil), "count"].sum()
        usual = own["count"].sum() * self.frame.loc[nil, EXPOSURE].sum() / self.frame[EXPOSURE].sum()
        if claimed >= max(5, usual / 2) and perils.is_common(self.frame, nil):
            raise InputError(
                f"Column {column!r} is blank or zero on policies with {counted(claimed, 'claim')} for {peril}, so that "
                "cannot mean that they have no cover. Mend it, or import without it."
            )
        self.frame[f"{PREMIUM}_{place}"], self.own_premiums[place] = rates, column

    def _cover(self, claims: pd.DataFrame) -> None:
        rules = perils.given_rules(self.frame, self.perils, self.mapping)
        if self.mapping.not_covered is None:
            rules = {k: rule for k in range(len(self.perils)) if (rule := self._find_rule(k, claims))}
            written = [perils.written_rule(self.perils[k], rule) for k, rule in rules.items()]
            self.mapping = self.mapping.with_(not_covered=written)
        for place, rule in rules.items():
            uncovered = pd.Series(rule.holds(self.frame), self.frame.index)
            against = claims[(claims["peril"] == place) & claims["row"].map(uncovered)]
            if len(against):
                amount = self._shown(against["amount"].sum())
                self.notes.append(perils.contradiction(self.perils[place], against["count"].sum(), amount))
            if place in self.own_premiums and (odd := ((self.frame[f"{PREMIUM}_{place}"] == 0) != uncovered).sum()):
                self.notes.append(
                    f"{self.own_premiums[place]} and {rule.factor} disagree on who is covered in {counted(odd, 'row')}."
                )
        found = [
            peril.model_copy(update={"not_covered": rules.get(k), "has_premium": k in self.own_premiums})
            for k, peril in enumerate(self.money.perils)
        ]
        self._set(perils=found)
        self.mapping = self.mapping.with_(perils=list(dict.fromkeys([*self.perils, *self.mapping.perils])))

    def _find_rule(self, place: int, claims: pd.DataFrame) -> NotCovered | None:
        peril, factors = self.perils[place], self.mapping.categorical or []
        if column := self.own_premiums.get(place):
            nil = self.frame[f"{PREMIUM}_{place}"] == 0
            # A row with no premium at all says nothing about one peril, unless that is the only one.
            telling = nil.astype(float).where((self.frame[PREMIUM] > 0) | bool(self.mapping.peril))
            rule = perils.rule_from_premium(self.frame, telling, factors) if nil.any() else None
            if rule is None and perils.is_common(self.frame, telling == 1) and not nil.all():
                rule = self._add_flag(peril, column)
            why = f"as {column} is blank or zero there"
        elif peril == perils.NOT_GIVEN or len(self.perils) == 1:
            return None
        else:
            own = claims["count"] * (claims["peril"] == place)
            claimed = self.frame.loc[claims["row"], factors].reset_index(drop=True)
            rule = perils.rule_from_claims(claimed, own, claims["count"] - own)
            why = "as they have no such claims where chance would give many"
        if rule:
            self.notes.append(perils.described(peril, rule, why))
        return rule

    def _add_flag(self, peril: str, column: str) -> NotCovered:
        mapping, factor = self.mapping, f"{peril} covered".lstrip("_")
        while self.policies.has(factor):
            factor += " (by premium)"
        self.frame[factor] = perils.cover_flag(self.policies.numbers(column))
        self.mapping = mapping.with_(
            factors=[*(mapping.factors or []), factor],
            categorical=[*(mapping.categorical or []), factor],
            cover_flags=mapping.cover_flags | {factor: column},
        )
        self.notes.append(f"Added the factor {factor}, which is No where {column} is blank or zero.")
        return NotCovered(factor=factor, levels=["No"])
