"""What a person sets. Whatever is left unset is estimated where the data allows, and the pack says which is which."""

from datetime import date
from typing import Annotated, Self

from pydantic import BaseModel, Field, field_validator, model_validator

from ctcore.errors import InputError
from ctcore.portfolio.money import Money
from ctcore.wording import day

ByYear = dict[Annotated[int, Field(ge=1900, le=2200)], Annotated[float, Field(ge=0.2, le=20)]]

JUDGED = {
    "cap": "cap", "loading": "loading", "development": "development", "trend": "trend", "trend_factors": "trend",
    "on_level": "on-level factors", "rates_from": "start of the rates",
}  # fmt: skip


class Judgements(BaseModel, frozen=True, extra="forbid", use_attribute_docstrings=True, allow_inf_nan=False):
    cap: float | None = Field(None, gt=0)
    """The most that one claim counts for in severity."""
    loading: float | None = Field(None, ge=0, le=5)
    """The cost above the cap, as a share of the cost below it: 0.15 for 15%."""
    development: ByYear = {}
    """Factors to ultimate by year of loss, as 2023=1.05,2024=1.3. A year that is not named gets 1."""
    trend: float | None = Field(None, ge=-0.3, le=0.5)
    """The yearly change in cost: 0.06 for 6%."""
    trend_factors: ByYear = {}
    """In place of a yearly trend, a factor for every year of loss, as 2023=1.15,2024=1.08."""
    on_level: ByYear = {}
    """Factors that bring each year's premium to today's rates, as 2023=1.06. A year that is not named gets 1."""
    rates_from: date | None = None
    """The first day of the year for which the rates will be sold, as YYYY-MM-DD. By default it follows the data."""

    @field_validator("development", "trend_factors", "on_level", mode="before")
    @classmethod
    def _from_text(cls, value: object) -> object:
        if not isinstance(value, str):
            return value
        pairs = [part.partition("=") for part in value.replace(";", ",").split(",") if part.strip()]
        if not all(sign for _, sign, _ in pairs) or len({year.strip() for year, _, _ in pairs}) < len(pairs):
            raise ValueError("give each year once, with its factor, as 2023=1.05,2024=1.3")
        return {year.strip(): factor.strip() for year, _, factor in pairs}

    @model_validator(mode="after")
    def _one_trend(self) -> Self:
        if self.trend is not None and self.trend_factors:
            raise ValueError("give a yearly trend or trend factors, not both")
        return self

    def check(self, money: Money) -> None:
        dated = self.development or self.trend or self.trend_factors or self.on_level or self.rates_from
        if dated and not money.as_at:
            raise InputError(
                "Development, trend and on-levelling need dates or years, and this portfolio has none. Import it again "
                "with a time column, or leave them out."
            )
        if self.on_level and not money.has_premium:
            raise InputError(
                "There is no premium to bring to today's rates. Import the portfolio again with its premium."
            )
        if self.rates_from and money.as_at and abs(self.rates_from.year - money.as_at.year) > 15:
            raise InputError(f"The rates cannot start on {day(self.rates_from)}: the data ends on {day(money.as_at)}.")
