"""What each column means and how the portfolio is to be built. Saved with every portfolio, and reusable."""

from datetime import date
from typing import Literal

from pydantic import BaseModel, Field, field_validator

# The columns that a portfolio adds to the user's own, which never start with an underscore.
CLAIMS, EXPOSURE, HOLDOUT, INCUMBENT, ROW = "_claims", "_exposure", "_holdout", "_incumbent", "_row"
AMOUNT = "_amount"  # incurred on the row
PREMIUM, INCUMBENT_COST = "_premium", "_incumbent_cost"  # for a policy-year; a peril's own premium is _premium_<k>
START = "_start"  # the first day of the row's cover, or the middle of its year, if the portfolio has dates or years

Unit = Literal["years", "months", "days"]
Surprise = Literal["rows-lost", "claims-lost", "no-claims", "frequency", "predictions", "no-holdout", "earned"]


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
    incumbent: str | None = None
    """Column of an existing model's predictions."""
    incumbent_is: Literal["rate", "count"] | None = None
    """Whether those are claims a year (rate) or expected claims (count)."""

    join: list[str] | None = None
    """Key columns shared with the claims file; write POLICY_COL=CLAIMS_COL where the names differ."""
    loss_date: str | None = None
    """Claims file: column of loss dates."""
    claim_id: str | None = None
    """Claims file: rows that share this column's value are one claim."""
    amount: str | None = None
    """Claims file: column of amounts, which tells nil claims and recoveries."""
    nil_claims: Literal["count", "exclude"] = "count"
    """Claims of zero amount."""
    recoveries: Literal["count", "exclude"] = "count"
    """Claims of negative amount."""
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

    @field_validator("confirm", mode="before")
    @classmethod
    def _from_an_answer(cls, value: object) -> object:
        """An answer is one piece of text, with commas between the things confirmed."""
        return [part.strip() for part in value.split(",") if part.strip()] if isinstance(value, str) else value

    def with_(self, **changes: object) -> "Mapping":
        return Mapping.model_validate(self.model_dump() | changes)

    def for_next_file(self) -> "Mapping":
        """Without what belongs to one extract alone."""
        needed = self.needs_valuation_date or self.valuation_date is not None
        return self.with_(
            needs_valuation_date=needed,
            control_rows=None,
            control_exposure=None,
            control_claims=None,
            valuation_date=None,
            extract_unit=None,
            confirm=None,
            claims=None if self.join else self.claims,
        )

    @property
    def key_pairs(self) -> list[tuple[str, str]]:
        return [(key.partition("=")[0], key.partition("=")[2] or key) for key in self.join or []]
