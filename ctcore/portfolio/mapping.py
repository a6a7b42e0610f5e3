"""What each column means and how the portfolio is to be built. Saved with every portfolio, and reusable."""

from datetime import date
from typing import Literal

from pydantic import BaseModel, Field, field_validator

from ctcore.errors import InputError

Unit = Literal["years", "months", "days"]
Basis = Literal["written", "earned", "annual"]
Surprise = Literal[
    "rows-lost", "claims-lost", "no-claims", "frequency", "predictions", "no-holdout", "earned", "blank-amounts",
    "loss-ratio",
]  # fmt: skip
# The fields that an import fills in for the next one, and a user never sets.
REMEMBERED = ("needs_valuation_date", "long_exposure", "levels", "columns", "perils", "cover_flags", "suggested")


def pairs(entries: list[str] | None) -> list[tuple[str, str]]:
    """The two sides of each PERIL=... entry."""
    if bad := [entry for entry in entries or [] if not all(side.strip() for side in entry.partition("="))]:
        raise InputError(f"{bad[0]!r} must name a peril, then =, and then its column or who is not covered.")
    return [(entry.partition("=")[0].strip(), entry.partition("=")[2].strip()) for entry in entries or []]


class Mapping(BaseModel, frozen=True, extra="forbid", use_attribute_docstrings=True):
    """A field left as None is suggested from the file."""

    claims: str | None = None
    """Column of claim counts."""
    exposure: str | None = None
    """Column of exposure."""
    exposure_unit: Unit | None = None
    """Unit of the exposure column."""
    extract_unit: Unit | None = None
    """Unit of this extract's exposure column, where its values contradict a remembered mapping."""
    each_row: Literal["year", "quarter", "month"] | None = None
    """Time on cover of every row, for a file with no exposure or cover dates."""
    vehicles: str | None = None
    """Column that counts the vehicles on a row, by which its exposure is multiplied."""
    start: str | None = None
    """Column of cover start dates."""
    end: str | None = None
    """Column of cover end dates."""
    end_date: Literal["exclusive", "inclusive"] | None = None
    """Whether the end date is a day on cover (inclusive) or, as is assumed, not."""
    valuation_date: date | None = None
    """Last day of experience, as YYYY-MM-DD; later cover is not yet earned."""
    immature_months: int = Field(0, ge=0, le=120)
    """Months before the valuation date to leave out."""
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
    outcomes: list[str] | None = None
    """Further columns of numbers that are known only afterwards. They are kept, and are never factors."""
    incumbent: str | None = None
    """Column of an existing model's predictions."""
    incumbent_is: Literal["rate", "count"] | None = None
    """Whether those are claims a year (rate) or expected claims (count)."""

    amount: str | None = None
    """Column of claim amounts, in the claims file if there is one; write A+B to add columns up."""
    amounts_are: Literal["incurred", "paid"] | None = None
    """Whether those amounts include what is outstanding (incurred), or only what has been paid."""
    premium: str | None = None
    """Column of premiums."""
    peril_premiums: list[str] | None = None
    """Each peril's premium, as PERIL=COLUMN. With no column of premiums, these are added up."""
    premium_is: Basis | None = None
    """Whether a premium is for the row's whole cover (written), the part that has run (earned), or a year (annual)."""
    tax: str | None = None
    """Column of premium tax."""
    premium_tax: Literal["included", "excluded"] | None = None
    """Whether the premium includes that tax, which is then taken out."""
    incumbent_cost: str | None = None
    """Column of an existing model's burning cost."""
    incumbent_cost_is: Basis | None = None
    """What time on cover that cost is for, as with premiums."""
    not_covered: list[str] | None = None
    """Who has no cover for a peril, as PERIL=FACTOR:LEVEL|LEVEL."""
    currency: str | None = Field(None, pattern="^[A-Z]{3}$")
    """Currency of the money, as a code such as GBP."""

    join: list[str] | None = None
    """Key columns shared with the claims file; write POLICY_COL=CLAIMS_COL where the names differ."""
    loss_date: str | None = None
    """Claims file: column of loss dates."""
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
    claim_gaps: Literal["leave-out", "keep"] | None = None
    """Stretches of cover with no claims, or before a peril starts: learn nothing from them, or take them as real."""
    peril_column: str | None = None
    """Claims file: column of perils."""
    peril: str | None = None
    """The one peril to count."""

    duplicates: Literal["exclude", "keep"] | None = None
    """Rows that repeat an earlier row of the same policy in every column. A few are excluded without a question."""
    overlaps: Literal["same-details", "adjustments", "exclude", "keep"] | None = None
    """Where a policy's cover overlaps: exclude rows alike in all but dates, end each row where the next starts,
    exclude all, or keep all."""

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

    control_rows: float | None = Field(None, gt=0)
    """Your own count of the file's rows."""
    control_exposure: float | None = Field(None, gt=0)
    """Your own total of the file's exposure, in years."""
    control_claims: float | None = Field(None, gt=0)
    """Your own count of claims."""
    control_amount: float | None = Field(None, gt=0)
    """Your own total of the claim amounts."""
    control_premium: float | None = Field(None, gt=0)
    """Your own total of the premium column."""
    confirm: list[Surprise] | None = None
    """What is surprising about this extract but really so, as the import's question names it."""

    sheet: str | None = None
    """Workbook sheet that holds the policies."""
    claims_sheet: str | None = None
    """Workbook sheet that holds the claims."""
    encoding: str | None = None
    """Character encoding of text files that are not UTF-8, such as cp1252."""
    decimal: Literal["point", "comma"] | None = None
    """Decimal mark, where the file leaves it in doubt."""
    date_order: Literal["day-first", "month-first"] | None = None
    """Order of dates such as 03/04/2025, where the file leaves it in doubt."""

    needs_valuation_date: bool = False
    """The mapping was saved with a valuation date, so each later extract must give its own."""
    long_exposure: float | None = None
    """The upper quartile of the exposure column, as written, when the mapping was saved."""
    levels: dict[str, list[str]] = {}
    """The levels of each categorical factor when the mapping was saved."""
    columns: list[str] = []
    """The file's columns when the mapping was saved."""
    perils: list[str] = []
    """The perils when the mapping was saved."""
    cover_flags: dict[str, str] = {}
    """The factors that say whether a peril is covered, each with the column of premiums that it is worked out from."""
    suggested: dict[str, list[str]] = {}
    """By field, what was suggested and not chosen. It is left out if it proves unusable."""

    @field_validator("currency", mode="before")
    @classmethod
    def _as_a_code(cls, value: object) -> object:
        return value.strip().upper() or None if isinstance(value, str) else value

    @field_validator("confirm", mode="before")
    @classmethod
    def _from_an_answer(cls, value: object) -> object:
        """An answer is one piece of text, with commas between the things confirmed."""
        return [part.strip() for part in value.split(",") if part.strip()] if isinstance(value, str) else value

    def with_(self, **changes: object) -> "Mapping":
        return Mapping.model_validate(self.model_dump() | changes)

    def only_suggested(self, role: str) -> bool:
        value = getattr(self, role)
        if role == "amount" and "exclude" in (self.nil_claims, self.recoveries):
            return False  # the counts depend on it
        return bool(value) and self.suggested.get(role) == ([value] if isinstance(value, str) else value)

    def for_next_file(self) -> "Mapping":
        """Without what belongs to one extract alone."""
        needed = self.needs_valuation_date or self.valuation_date is not None
        # With no currency, the amounts only ever told nil claims from the rest, and may be just a part of the cost.
        unsure = self.amount and not self.currency and "exclude" not in (self.nil_claims, self.recoveries)
        return self.with_(
            amount=None if unsure else self.amount,
            peril_column=self.peril_column if self.currency else self.peril_column or None,
            needs_valuation_date=needed,
            control_rows=None,
            control_exposure=None,
            control_claims=None,
            control_amount=None,
            control_premium=None,
            valuation_date=None,
            extract_unit=None,
            confirm=None,
            claim_gaps=None,
            claims=None if self.join else self.claims,
        )

    @property
    def premium_columns(self) -> list[str]:
        return [*([self.premium] if self.premium else []), *(column for _, column in pairs(self.peril_premiums))]

    @property
    def key_pairs(self) -> list[tuple[str, str]]:
        return [(key.partition("=")[0], key.partition("=")[2] or key) for key in self.join or []]
