"""What a portfolio's files hold, once every doubt is settled. Here None means that there is no such column."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import Literal

from ctcore.errors import InputError
from ctcore.portfolio.columns import PRICE_CHANGE, PRICE_GAP
from ctcore.portfolio.mapping import NO_COUNTS, NO_CURRENCY, ExposureUnit, Mapping, PremiumBasis, Surprise, pairs
from ctcore.portfolio.money import ALL_CLAIMS, NotCovered
from ctcore.portfolio.options.derivations import Derivation
from ctcore.portfolio.options.gap import Gap
from ctcore.portfolio.rate_unit import MEASURES, RateUnit

MOST_FACTORS, MOST_LEVELS = 100, 20_000


@dataclass(frozen=True)
class CoverSchema:
    """What a row is, and where its exposure comes from: a column, a fixed length, or else its dates."""

    exposure: str | None = None
    unit: ExposureUnit = "years"  # of that column
    rate_per: float = 1.0  # so much of it is a stored exposure of 1
    pooled_years: bool = False  # its years are of many policies or terms, and say nothing of when a row was on cover
    each_row: Literal["year", "quarter", "month"] | None = None
    start: str | None = None
    end: str | None = None
    end_date: Literal["exclusive", "inclusive"] = "exclusive"
    cancel_date: str | None = None
    vehicles: str | None = None  # a count, by which the exposure is multiplied
    vehicle_ids: list[str] = field(default_factory=list)
    duplicates: Literal["exclude", "keep"] = "exclude"
    overlaps: Literal["same-details", "adjustments", "exclude", "keep"] = "same-details"
    immature_months: int = 0

    @classmethod
    def of(cls, mapping: Mapping) -> "CoverSchema":
        return cls(
            exposure=mapping.exposure or None,
            unit=(mapping.exposure and mapping.exposure_unit) or "years",
            rate_per=mapping.rate_per or 1.0,
            pooled_years=mapping.pooled_years,
            each_row=mapping.each_row,
            start=mapping.start or None,
            end=mapping.end or None,
            end_date=mapping.end_date or "exclusive",
            cancel_date=mapping.cancel_date or None,
            vehicles=mapping.vehicles or None,
            vehicle_ids=mapping.vehicle_ids,
            duplicates=mapping.duplicates or "exclude",
            overlaps=mapping.overlaps or ("keep" if mapping.duplicates == "keep" else "same-details"),
            immature_months=mapping.immature_months,
        )

    @property
    def from_dates(self) -> bool:
        return bool(self.start and self.end and not self.exposure and not self.each_row)

    @property
    def rate_unit(self) -> RateUnit:
        return RateUnit(measure=MEASURES[self.unit], size=self.rate_per)

    @property
    def is_stock(self) -> bool:
        """Whether the column is what stands at risk at any one time, and so is multiplied by the years on cover."""
        return self.unit in ("members", "sum-insured")

    @property
    def is_volume(self) -> bool:
        """Whether the column is a stock or an amount over the row's whole period, and not a length of time."""
        return self.is_stock or not self.rate_unit.is_time

    @property
    def is_time_on_cover(self) -> bool:
        """Whether a row's exposure, for each of its vehicles, is how long it was on cover."""
        return not (self.is_volume or self.pooled_years)

    @property
    def is_earned_by_dates(self) -> bool:
        """Whether the exposure is surely for the whole of the cover's dates, so that a valuation date can cut it."""
        return self.from_dates or bool(self.start and self.end and self.is_volume)


@dataclass(frozen=True)
class PerilColumns:
    """The columns of the policy file that hold one peril's claims."""

    name: str
    count: str | None  # None in a book with no counts
    amount: str | None = None  # a column, or several written as A+B

    @classmethod
    def parsed(cls, entries: list[str] | None) -> list["PerilColumns"]:
        """Return the perils that are written as NAME=COUNT, NAME=COUNT:AMOUNT or NAME=:AMOUNT."""
        perils = []
        for name, columns in pairs(entries):
            count, colon, amount = (part.strip() for part in columns.partition(":"))
            if colon and not amount:
                raise InputError(
                    f"Write the peril {name!r} as NAME=COUNT or NAME=COUNT:AMOUNT, or as NAME=:AMOUNT if there are no "
                    f"counts, not with {columns!r}."
                )
            perils.append(cls(name, count or None, amount or None))
        if 0 < len(bare := [peril.name for peril in perils if not peril.count]) < len(perils):
            raise InputError(f"The peril {bare[0]!r} has no column of counts. Give every peril one, or give none.")
        return perils

    @property
    def written(self) -> str:
        return f"{self.name}={self.count or ''}:{self.amount}" if self.amount else f"{self.name}={self.count}"


@dataclass(frozen=True)
class ClaimsFileSchema:
    """How a file with a row for each claim, for each movement or for each total is joined and counted."""

    keys: list[tuple[str, str]]  # the policy file's column, and the claims file's
    amount: str | None = None  # a column, or several written as A+B
    loss_date: str | None = None
    report_date: str | None = None
    year_is: Literal["calendar", "underwriting"] = "calendar"  # of a policy row that has a year and no dates
    count: str | None = None  # the column that says how many claims a row stands for
    claim_id: str | None = None
    rows_are: Literal["movements", "totals", "copies"] = "movements"  # those that share a claim number
    excludes_nil_claims: bool = False
    excludes_recoveries: bool = False
    peril_column: str | None = None
    only_peril: str | None = None
    known_perils: list[str] = field(default_factory=list)  # whose spellings are kept

    @classmethod
    def of(cls, mapping: Mapping) -> "ClaimsFileSchema":
        return cls(
            keys=[(key.partition("=")[0], key.partition("=")[2] or key) for key in mapping.join or []],
            amount=mapping.amount or None,
            loss_date=mapping.loss_date or None,
            report_date=mapping.report_date or None,
            year_is=mapping.year_is or "calendar",
            count=mapping.claim_count or None,
            claim_id=mapping.claim_id or None,
            rows_are=mapping.claim_rows or "movements",
            excludes_nil_claims=mapping.nil_claims == "exclude",
            excludes_recoveries=mapping.recoveries == "exclude",
            peril_column=mapping.peril_column or None,
            only_peril=mapping.peril or None,
            known_perils=mapping.known_perils,
        )


@dataclass(frozen=True)
class PremiumSchema:
    """The columns of premium, and what they pay for."""

    total: str | None = None
    by_peril: dict[str, list[str]] = field(default_factory=dict)  # the columns that add up to it
    add_ons: list[str] = field(default_factory=list)  # within the whole, and passing through
    basis: PremiumBasis = "written"
    tax: str | None = None
    includes_tax: bool = False
    parts_exclude_tax: bool = False  # though the total includes it
    is_net_of_refunds: bool = False  # on rows with a cancellation date
    is_additional: bool = False  # on the rows of mid-term adjustments

    @classmethod
    def of(cls, mapping: Mapping) -> "PremiumSchema":
        by_peril: dict[str, list[str]] = {}
        for peril, column in pairs(mapping.peril_premiums):
            by_peril.setdefault(peril, []).append(column)
        return cls(
            total=mapping.premium or None,
            by_peril=by_peril,
            add_ons=(mapping.add_ons or []) if mapping.premium or by_peril else [],
            basis=mapping.premium_is or "written",
            tax=mapping.tax or None,
            includes_tax=mapping.premium_tax == "included",
            parts_exclude_tax=bool(mapping.premium) and mapping.parts_tax == "excluded",
            is_net_of_refunds=mapping.cancelled_premium == "net"
            or (mapping.cancelled_premium is None and mapping.premium_is == "earned"),
            is_additional=mapping.adjustment_premium == "additional",
        )

    @property
    def columns(self) -> list[str]:
        named = [*filter(None, [self.total]), *(name for names in self.by_peril.values() for name in names)]
        return [*named, *(name for name in self.add_ons if name not in named)]

    @property
    def whole(self) -> list[str]:
        """The columns that add up to a row's premium."""
        return [self.total] if self.total else self.columns


@dataclass(frozen=True)
class OfferSchema:
    """The user's columns in a file of renewal offers or new quotes."""

    outcome: str
    offer: str
    last_premium: str  # what the offer is compared with: for a new quote, its market or technical price
    outcome_is: Literal["renewed", "lapsed"] = "renewed"  # what a yes in the outcome means
    renewed_value: str | None = None  # which overrules that
    market_price: str | None = None
    technical_price: str | None = None
    channel: str | None = None
    tenure: str | None = None
    set_from: tuple[str, ...] = ()  # other columns that came before the offer
    are_new_quotes: bool = False

    @classmethod
    def of(cls, mapping: Mapping) -> "OfferSchema | None":
        """Return the columns that a mapping names, or None unless it has all that make a row an offer."""
        outcome = mapping.renewed or mapping.lapsed
        reference = (mapping.market_price or mapping.technical_price) if mapping.new_quotes else mapping.last_premium
        if not (outcome and mapping.offer and reference):
            return None
        return cls(
            outcome=outcome,
            offer=mapping.offer,
            last_premium=reference,
            outcome_is="renewed" if mapping.renewed else "lapsed",
            renewed_value=mapping.renewed_value or None,
            market_price=mapping.market_price or None,
            technical_price=mapping.technical_price or None,
            channel=mapping.channel or None,
            tenure=mapping.tenure or None,
            set_from=tuple(mapping.set_from or ()),
            are_new_quotes=bool(mapping.new_quotes),
        )

    @property
    def prices(self) -> list[str]:
        named = [self.offer, self.last_premium, self.market_price, self.technical_price]
        return list(dict.fromkeys(filter(None, named)))

    @property
    def unit(self) -> RateUnit:
        return RateUnit(measure="quotes" if self.are_new_quotes else "offers")

    @property
    def counts(self) -> str:
        """What the portfolio counts in place of claims. It is the rarer outcome, on which a test has most power."""
        return "sale" if self.are_new_quotes else "lapse"

    @property
    def price_change(self) -> str:
        """The name of the factor that holds the offer over the last premium."""
        return PRICE_GAP if self.are_new_quotes else PRICE_CHANGE


@dataclass(frozen=True)
class HoldoutSchema:
    """Which rows no model may learn from."""

    by: Literal["random", "column", "time"] = "random"
    share: float = 0.2
    column: str | None = None
    value: str | None = None  # of that column, on holdout rows
    first: str | None = None  # date or year

    @classmethod
    def of(cls, mapping: Mapping) -> "HoldoutSchema":
        return cls(
            by=mapping.holdout or "random",
            share=mapping.holdout_share,
            column=mapping.holdout_column or None,
            value=mapping.holdout_value or None,
            first=mapping.holdout_from or None,
        )


@dataclass(frozen=True)
class Schema:
    """The role of each column, what a row is, and when each column is known."""

    cover: CoverSchema
    policy: str | None = None
    time: str | None = None
    holdout: HoldoutSchema = HoldoutSchema()
    columns: list[str] = field(default_factory=list)  # all of the policy file's

    # Known at inception.
    factors: list[str] = field(default_factory=list)
    categorical: list[str] = field(default_factory=list)
    continuous: list[str] = field(default_factory=list)
    levels: dict[str, list[str]] = field(default_factory=dict)  # of each categorical factor
    cover_flags: dict[str, str] = field(default_factory=dict)  # factor -> the premium that it is worked out from
    not_covered: dict[str, NotCovered] = field(default_factory=dict)  # by peril
    derived: list[Derivation] = field(default_factory=list)
    audit_only: list[str] = field(default_factory=list)
    premium: PremiumSchema = field(default_factory=PremiumSchema)
    incumbent: str | None = None
    incumbent_is: Literal["rate", "count"] = "rate"
    incumbent_cost: str | None = None
    incumbent_cost_is: PremiumBasis = "written"

    # Known afterwards. Claims are in `perils` or in `claims_file`. One plain column of them is the peril ALL_CLAIMS.
    perils: list[PerilColumns] = field(default_factory=list)
    claims_file: ClaimsFileSchema | None = None
    paid_only: bool = False  # the amounts leave out what is outstanding
    outcomes: list[str] = field(default_factory=list)  # further ones, kept as numbers

    offers: OfferSchema | None = None  # if the rows are offers, with no claims or exposure
    currency: str = NO_CURRENCY

    @classmethod
    def of(cls, mapping: Mapping, not_covered: dict[str, NotCovered] | None = None) -> "Schema":
        """Return what a mapping with its gaps filled says. Its rules on cover are given, as read against the data."""
        perils = PerilColumns.parsed(mapping.perils)
        if mapping.claims and not perils:
            count = None if mapping.claims == NO_COUNTS else mapping.claims
            perils = [PerilColumns(ALL_CLAIMS, count, None if mapping.join else mapping.amount or None)]
        return cls(
            cover=CoverSchema.of(mapping),
            policy=mapping.policy or None,
            time=mapping.time or None,
            holdout=HoldoutSchema.of(mapping),
            columns=mapping.columns,
            factors=[*(mapping.factors or []), *mapping.price_factors],
            categorical=mapping.categorical or [],
            continuous=[*(mapping.continuous or []), *mapping.price_factors],
            levels=mapping.levels,
            cover_flags=mapping.cover_flags,
            not_covered=not_covered or {},
            derived=mapping.derived,
            audit_only=mapping.audit_only or [],
            premium=PremiumSchema.of(mapping),
            incumbent=mapping.incumbent or None,
            incumbent_is=mapping.incumbent_is or "rate",
            incumbent_cost=mapping.incumbent_cost or None,
            incumbent_cost_is=mapping.incumbent_cost_is or "written",
            perils=perils,
            claims_file=ClaimsFileSchema.of(mapping) if mapping.join else None,
            paid_only=mapping.amounts_are == "paid",
            outcomes=mapping.outcomes or [],
            offers=OfferSchema.of(mapping),
            currency=mapping.currency or NO_CURRENCY,
        )

    @property
    def rate_unit(self) -> RateUnit:
        return self.offers.unit if self.offers else self.cover.rate_unit

    @property
    def holds_renewal_offers(self) -> bool:
        return self.offers is not None and not self.offers.are_new_quotes

    @property
    def counts(self) -> list[str]:
        """The policy file's columns of claim counts. A claims file overrules them."""
        return [peril.count for peril in self.perils if peril.count]

    @property
    def has_counts(self) -> bool:
        """Whether claims are counted. If not, each row and peril with an amount above nil stands for one claim."""
        return all(peril.count for peril in self.perils)

    @property
    def amounts(self) -> list[str]:
        """The columns of claim amounts, in whichever file holds the claims."""
        amounts = [self.claims_file.amount] if self.claims_file else [peril.amount for peril in self.perils]
        return list(filter(None, amounts))

    @property
    def has_named_perils(self) -> bool:
        """Whether the policy file has perils in columns, and not one plain column of claims."""
        return any(peril.name != ALL_CLAIMS for peril in self.perils)

    @property
    def is_earned_by_periods(self) -> bool:
        """Whether each row has no end date and holds its whole period's exposure, so that a valuation date cuts it."""
        if self.offers or (self.cover.start and self.cover.end):
            return False
        is_by_inception = self.claims_file is not None and self.claims_file.year_is == "underwriting"
        return self.cover.is_volume or not (self.cover.exposure or is_by_inception)

    @property
    def loss_date(self) -> str | None:
        return self.claims_file.loss_date if self.claims_file else None

    @property
    def only_peril(self) -> str | None:
        return self.claims_file.only_peril if self.claims_file else None


@dataclass(frozen=True)
class ExtractFacts:
    """What is settled for one extract alone."""

    valuation_date: date | None = None
    confirmed: Sequence[Surprise] = ()
    gaps: Sequence[Gap] = ()  # from which nothing is to be learned

    @classmethod
    def of(cls, mapping: Mapping, gaps: Sequence[Gap] = ()) -> "ExtractFacts":
        return cls(mapping.valuation_date, mapping.confirm or (), gaps)

    @property
    def blank_amounts_are_nil(self) -> bool:
        return "blank-amounts" in self.confirmed
