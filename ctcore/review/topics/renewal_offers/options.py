"""What a user can say about a test of renewal offers. Each field is an option of `ctcore check-offers`."""

from datetime import date
from typing import Literal

from pydantic import BaseModel, Field, field_validator

OWN = "own"  # in `as_new`: the column describes the risk, so each offer keeps its value
ALIKE, UNKNOWN = "alike", "unknown"  # in `add_ons`, in place of a column


class OfferTestOptions(BaseModel, frozen=True, extra="forbid"):
    """The answers that put offers and a tariff on one footing. None leaves a matter to the data, or to a question."""

    tax: float | None = Field(
        None, ge=0, lt=1, description="The rate of premium tax that the offers include, such as 0.12, or 0."
    )
    add_ons: str | None = Field(
        None, description="The column of add-ons that are in the offers and not the tariff; or alike, or unknown."
    )
    without_covers: list[str] = Field([], description="Covers of the tariff that the offers do not include.")
    in_force_from: Literal["start", "later", "unknown"] | date | None = Field(
        None, description="The first date of an offer under this tariff, as YYYY-MM-DD; or start, later or unknown."
    )
    minimum: float | None = Field(
        None, ge=0, allow_inf_nan=False, description="A minimum premium for new business that the tariff lacks, or 0."
    )
    rounding: float | None = Field(
        None, ge=0.01, le=1, description="What new customers' prices are rounded to: 0.01, or 1 for whole units."
    )
    as_new: list[str] = Field(
        [], description="A new customer's value for a table of the tariff, as NAME=VALUE; NAME=own keeps each offer's."
    )
    columns: list[str] = Field([], description="The offers' column for each table named otherwise, as NAME=COLUMN.")
    cost_column: str | None = Field(
        None, description="A column of expected claims for a year. By default, any technical price."
    )

    @field_validator("in_force_from", mode="before")
    @classmethod
    def _a_word_or_a_date(cls, value: object) -> object:
        if not isinstance(value, str) or value in ("start", "later", "unknown"):
            return value
        try:
            return date.fromisoformat(value)
        except ValueError:
            raise ValueError("give a date as YYYY-MM-DD, or else start, later or unknown") from None
