"""What a user can say about their files: the options of an import, and the flat JSON in which they are saved.

A `Mapping` is the input of suggesting, and None in it means "suggest it". With its gaps filled it is stored with the
portfolio, for the next extract. Code that needs to know what a column is reads the `Schema` that it settles.
"""

from datetime import date
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, Field, field_validator, model_validator

from ctcore.errors import InputError
from ctcore.portfolio.options.derivations import Derivation

ExposureUnit = Literal[
    "years", "months", "days", "member-years", "members", "hours", "payroll", "turnover", "sum-insured", "units",
]  # fmt: skip
DayOrigin = Literal["sas", "r", "excel"]
PremiumBasis = Literal["written", "earned", "annual"]
Surprise = Literal[
    "rows-lost", "claims-lost", "no-claims", "frequency", "predictions", "no-holdout", "earned", "blank-amounts",
    "loss-ratio", "shared-claims",
]  # fmt: skip
NO_CURRENCY = "XXX"  # ISO 4217's code for none: neither the files nor the user said which
NO_COUNTS = "none"  # in place of a column of claims: the book has costs, and no counts


def pairs(entries: list[str] | None) -> list[tuple[str, str]]:
    """Return the two sides of each PERIL=... entry."""
    if bad := [entry for entry in entries or [] if not all(side.strip() for side in entry.partition("="))]:
        raise InputError(f"{bad[0]!r} must name a peril, then =, and then its column or who is not covered.")
    return [(entry.partition("=")[0].strip(), entry.partition("=")[2].strip()) for entry in entries or []]


def _split_at_commas(value: object) -> object:
    return [part.strip() for part in value.split(",") if part.strip()] if isinstance(value, str) else value


_FROM_AN_ANSWER = BeforeValidator(_split_at_commas)  # the answer to a question is one piece of text


class _Options(BaseModel, frozen=True, extra="forbid", use_attribute_docstrings=True):
    """A group of settings. Each field's docstring is its help, on the page and on the command line."""


class CoverOptions(_Options, frozen=True):
    """What a row is, and how long it is on cover."""

    exposure: str | None = None
    """Column of exposure."""
    exposure_unit: ExposureUnit | None = None
    """Unit of the exposure column. Members and sums insured are multiplied by the row's years on cover."""
    rate_per: float | None = Field(None, gt=0, allow_inf_nan=False)
    """How much of an exposure that is not time each rate is for, such as 200000 hours. By default, a power of ten."""
    each_row: Literal["year", "quarter", "month"] | None = None
    """Time on cover of every row, for a file with no cover dates and no column that gives it."""
    vehicles: str | None = None
    """Column that counts the vehicles on a row, by which its exposure is multiplied."""
    start: str | None = None
    """Column of cover start dates."""
    end: str | None = None
    """Column of cover end dates."""
    end_date: Literal["exclusive", "inclusive"] | None = None
    """Whether the end date is a day on cover (inclusive) or, as is assumed, not."""
    cancel_date: str | None = None
    """Column of cancellation dates, which end cover early."""
    immature_months: int = Field(0, ge=0, le=120)
    """Months before the valuation date to leave out."""
    duplicates: Literal["exclude", "keep"] | None = None
    """Rows that repeat an earlier row of the same policy in every column. A few are excluded without a question."""
    overlaps: Literal["same-details", "adjustments", "exclude", "keep"] | None = None
    """Where a policy's cover overlaps: exclude rows alike in all but dates, end each row where the next starts,
    exclude all, or keep all."""


class RoleOptions(_Options, frozen=True):
    """The part that each other column of the policy file plays."""

    claims: str | None = None
    """Column of claim counts, or none for a book that has amounts and no counts."""
    perils: list[str] | None = None
    """Perils in columns, each as NAME=COUNT, NAME=COUNT:AMOUNT or NAME=:AMOUNT, in place of one column of claims."""
    outcomes: list[str] | None = None
    """Further columns of numbers that are known only afterwards. They are kept, and are never factors."""
    known_at_inception: list[str] | None = None
    """Columns that look like outcomes, but were known when cover began, such as earlier years' claims."""
    policy: str | None = None
    """Column that identifies a policy."""
    time: str | None = None
    """Column of dates or years that orders the rows."""
    factors: list[str] | None = None
    """Rating factors."""
    categorical: list[str] | None = None
    """Factors to treat as categories even if they hold numbers."""
    continuous: list[str] | None = None
    """Factors to treat as numbers."""
    audit_only: list[str] | None = None
    """Columns for group outcomes, which no model may use."""
    incumbent: str | None = None
    """Column of an existing model's predictions."""
    incumbent_is: Literal["rate", "count"] | None = None
    """Whether those are claims for a year or other unit of exposure (rate) or expected claims (count)."""


class MoneyOptions(_Options, frozen=True):
    """The columns of money, and what they hold."""

    amount: str | None = None
    """Column of claim amounts, in the claims file if there is one; write A+B to add columns up."""
    amounts_are: Literal["incurred", "paid"] | None = None
    """Whether those amounts include what is outstanding (incurred), or only what has been paid."""
    premium: str | None = None
    """Column of premiums."""
    peril_premiums: list[str] | None = None
    """Each peril's premium, as PERIL=COLUMN or PERIL=A+B. With no column of premiums, these are added up."""
    add_ons: list[str] | None = None
    """Columns of premium for add-ons with no claims in the files. It passes through, outside every ratio and limit."""
    premium_is: PremiumBasis | None = None
    """Whether a premium is for the row's whole cover (written), the part that has run (earned), or a year (annual)."""
    cancelled_premium: Literal["full", "net"] | None = None
    """Whether a row with a cancellation date holds its whole term's premium (full), or what was kept of it (net)."""
    adjustment_premium: Literal["whole", "additional"] | None = None
    """Whether a mid-term adjustment's row holds the whole premium for its cover, or only the additional premium."""
    tax: str | None = None
    """Column of premium tax."""
    premium_tax: Literal["included", "excluded"] | None = None
    """Whether the premium includes that tax, which is then taken out."""
    parts_tax: Literal["included", "excluded"] | None = None
    """Where the premium includes tax, whether the columns for add-ons and perils do too."""
    incumbent_cost: str | None = None
    """Column of an existing model's burning cost."""
    incumbent_cost_is: PremiumBasis | None = None
    """What time on cover that cost is for, as with premiums."""
    not_covered: list[str] | None = None
    """Who has no cover for a peril, as PERIL=FACTOR:LEVEL|LEVEL."""
    currency: str | None = Field(None, pattern="^[A-Z]{3}$")
    """Currency of the money, as a code such as GBP. If the files show none either, no sign is printed."""

    @field_validator("currency", mode="before")
    @classmethod
    def _as_a_code(cls, value: object) -> object:
        return value.strip().upper() or None if isinstance(value, str) else value


class OfferOptions(_Options, frozen=True):
    """The columns of a file of renewal offers or new quotes, which has no claims or exposure."""

    renewed: str | None = None
    """Offers: column that says whether the offer was taken up."""
    lapsed: str | None = None
    """Offers: or the column that says whether it was not."""
    renewed_value: str | None = None
    """Offers: the value of that column which means taken up, if its words do not say."""
    offer: str | None = None
    """Offers: column of the prices offered or quoted."""
    last_premium: str | None = None
    """Offers: column of last year's premiums."""
    market_price: str | None = None
    """Offers: column of competitors' prices for the same risk."""
    technical_price: str | None = None
    """Offers: column of your own technical prices."""
    channel: str | None = None
    """Offers: column of sales channels."""
    tenure: str | None = None
    """Offers: column of years as a customer."""
    set_from: Annotated[list[str] | None, _FROM_AN_ANSWER] = None
    """Offers: other prices, predictions and claims that were known before the offer, and that it was set from."""
    new_quotes: bool | None = None
    """The rows are quotes for new business, each set against its market price or else its technical price."""


class ClaimsFileOptions(_Options, frozen=True):
    """How a second file, with a row for each claim or movement, is joined and counted."""

    join: Annotated[list[str] | None, _FROM_AN_ANSWER] = None
    """Key columns shared with the claims file; write POLICY_COL=CLAIMS_COL where the names differ."""
    loss_date: str | None = None
    """Claims file: column of loss dates."""
    year_is: Literal["calendar", "underwriting"] | None = None
    """Whether a policy row's year is the one that it covers (calendar), or the one in which it began (underwriting)."""
    claim_count: str | None = None
    """Claims file: column of counts, if a row stands for several claims or for none."""
    claim_id: str | None = None
    """Claims file: rows that share this column's value are one claim."""
    claim_rows: Literal["movements", "totals", "copies"] | None = None
    """Claims file: add up a claim's rows (movements), take its latest (totals), or skip exact repeats (copies)."""
    report_date: str | None = None
    """Claims file: column of the days on which claims were reported or movements booked."""
    nil_claims: Literal["count", "exclude"] = "count"
    """Claims of zero amount."""
    recoveries: Literal["count", "exclude"] = "count"
    """Claims of negative amount."""
    peril_column: str | None = None
    """Claims file: column of perils."""
    peril: str | None = None
    """The one peril to count."""


class HoldoutOptions(_Options, frozen=True):
    """Which rows no model may learn from."""

    holdout: Literal["random", "column", "time"] | None = None
    """How the holdout is chosen."""
    holdout_column: str | None = None
    """Column that marks the holdout."""
    holdout_value: str | None = None
    """The value of that column on holdout rows."""
    holdout_from: str | None = None
    """First date (YYYY-MM-DD) or year of a holdout by time."""
    holdout_share: float = Field(0.2, gt=0, lt=1)
    """Share of policies in a random holdout."""


class ExtractOptions(_Options, frozen=True):
    """Answers and control totals that hold for one extract alone, and are not carried over to the next."""

    valuation_date: date | None = None
    """Last day of experience, as YYYY-MM-DD; later cover is not yet earned."""
    extract_unit: ExposureUnit | None = None
    """Unit of this extract's exposure column, where its values contradict a remembered mapping."""
    claim_gaps: Literal["leave-out", "keep"] | None = None
    """Stretches of cover with no claims, or before a peril starts: learn nothing from them, or take them as real."""
    control_rows: float | None = Field(None, gt=0)
    """Your own count of the file's rows."""
    control_exposure: float | None = Field(None, gt=0)
    """Your own total of the file's exposure: in years if it is time, or else of its column."""
    control_claims: float | None = Field(None, gt=0)
    """Your own count of claims."""
    control_amount: float | None = Field(None, gt=0)
    """Your own total of the claim amounts."""
    control_premium: float | None = Field(None, gt=0)
    """Your own total of the premium column."""
    confirm: Annotated[list[Surprise] | None, _FROM_AN_ANSWER] = None
    """What is surprising about this extract but really so, as the import's question names it."""


class ReadingOptions(_Options, frozen=True):
    """How to read the files' bytes, numbers and dates."""

    sheet: str | None = None
    """Workbook sheet that holds the policies."""
    claims_sheet: str | None = None
    """Workbook sheet that holds the claims."""
    encoding: str | None = None
    """Character encoding of text files that are not UTF-8, such as cp1252."""
    decimal: Literal["point", "comma"] | None = None
    """Decimal mark, where the file leaves it in doubt."""
    year_columns: Literal["rows", "keep"] | None = None
    """Columns such as claims_2021 and claims_2022: make a row for each policy and year, or keep them as they are."""
    date_order: Literal["day-first", "month-first"] | None = None
    """Order of dates such as 03/04/2025, where the file leaves it in doubt."""
    day_origin: DayOrigin | None = None
    """What the policy file's day numbers count from: 1960 (sas), 1970 (r) or 1899 (excel)."""
    claims_day_origin: DayOrigin | None = None
    """What the claims file's day numbers count from."""
    derived: list[Derivation] = []
    """Factors that are worked out from other columns. They are made on the page, or in a saved mapping."""


class Remembered(_Options, frozen=True):
    """What an import records for the next one. A user never sets it."""

    needs_valuation_date: bool = False
    """The mapping was saved with a valuation date, so each later extract must give its own."""
    long_exposure: float | None = None
    """The upper quartile of the exposure column, as written, when the mapping was saved."""
    pooled_years: bool = False
    """The exposure column holds more years than its rows are on cover, as cells of many policies do."""
    levels: dict[str, list[str]] = {}
    """The levels of each categorical factor when the mapping was saved."""
    columns: list[str] = []
    """The file's columns when the mapping was saved."""
    known_perils: list[str] = []
    """The perils when the mapping was saved."""
    cover_flags: dict[str, str] = {}
    """The factors that say whether a peril is covered, each with the column of premiums that it is worked out from."""
    vehicle_ids: list[str] = []
    """The columns that tell a policy's vehicles apart."""
    holds_offers: bool = False
    """The rows are known to be renewal offers or new quotes."""
    price_factors: list[str] = []
    """The factors that an import of offers works out from its prices."""
    suggested: dict[str, list[str]] = {}
    """By field, what was suggested and not chosen. It is left out if it proves unusable."""


class Mapping(
    Remembered,
    ReadingOptions,
    ExtractOptions,
    HoldoutOptions,
    ClaimsFileOptions,
    OfferOptions,
    MoneyOptions,
    RoleOptions,
    CoverOptions,
    frozen=True,
):
    """Every setting of an import, side by side. A field left as None is suggested, and an empty one means none."""

    @model_validator(mode="before")
    @classmethod
    def _from_format_2(cls, fields: Any) -> Any:
        if isinstance(fields, dict) and fields.get("columns") and "perils" in fields and "known_perils" not in fields:
            from ctcore.legacy.mapping import upgraded

            return upgraded(fields)
        return fields

    @model_validator(mode="before")
    @classmethod
    def _saved_without_add_ons(cls, fields: Any) -> Any:
        """Keep the premium whole under a mapping that was saved before any passed through, as its models expect."""
        return {"add_ons": []} | fields if isinstance(fields, dict) and fields.get("columns") else fields

    def with_(self, **changes: object) -> "Mapping":
        return Mapping.model_validate(self.model_dump() | changes)

    def only_suggested(self, role: str) -> bool:
        """Return whether a role's columns are ones that were suggested, and not ones that the user chose."""
        value = getattr(self, role)
        if role == "amount" and self._counts_need_amounts:
            return False
        return bool(value) and self.suggested.get(role) == ([value] if isinstance(value, str) else value)

    @property
    def _counts_need_amounts(self) -> bool:
        return self.claims == NO_COUNTS or "exclude" in (self.nil_claims, self.recoveries)

    def for_next_file(self) -> "Mapping":
        """Return the mapping without what belongs to one extract alone."""
        # With no currency, the amounts only ever told nil claims from the rest, and may be just a part of the cost.
        unsure = self.amount and not self.currency and not self._counts_need_amounts
        return self.with_(
            **ExtractOptions().model_dump(),
            needs_valuation_date=self.needs_valuation_date or self.valuation_date is not None,
            amount=None if unsure else self.amount,
            peril_column=self.peril_column if self.currency else self.peril_column or None,
            claims=None if self.join and self.claims != NO_COUNTS else self.claims,
        )
