"""What a person sets. Whatever is left unset is estimated, its uncertainty widens the range, and the pack says which.

Command-line help is generated from this module, so it loads pandas and NumPy only when it must.
"""

from datetime import date
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import BaseModel, Field, field_validator, model_validator

from ctcore.errors import InputError
from ctcore.portfolio.options.gap import Gap
from ctcore.wording import day, listed

if TYPE_CHECKING:
    from ctcore.portfolio.money import MoneyFacts

EVERY_PERIL = ""
ByYear = dict[Annotated[int, Field(ge=1900, le=2200)], Annotated[float, Field(ge=0.2, le=20)]]
TRENDS, LOADINGS, RATE_CHANGES = (-0.3, 0.5), (0.0, 5.0), (-0.8, 3.0)  # the least and the most
Trend = Annotated[float, Field(ge=TRENDS[0], le=TRENDS[1])]
Loading = Annotated[float, Field(ge=LOADINGS[0], le=LOADINGS[1])]
BY_PERIL = ("frequency_trend", "severity_trend", "tail", "event_loading")


class Judgements(BaseModel, frozen=True, extra="forbid", use_attribute_docstrings=True, allow_inf_nan=False):
    """The parts of a basis that a person has set."""

    cap: float | None = Field(None, gt=0)
    """The most that one claim counts for in severity."""
    loading: Loading | None = None
    """The cost above the cap, as a share of the cost below it: 0.15 for 15%."""
    development: ByYear = {}
    """Factors to ultimate by year of loss, as 2023=1.05,2024=1.3. A year that is not named gets 1."""
    tail: dict[str, Annotated[float, Field(ge=0.5, le=5)]] = {}
    """The factor to ultimate beyond the oldest claims' age, as 1.05 or, by peril, Injury=1.2,Glass=1."""
    trend: Trend | None = None
    """The yearly change in cost: 0.06 for 6%."""
    frequency_trend: dict[str, Trend] = {}
    """The yearly change in frequency, as -0.01 or, by peril, Theft=0.1,Glass=0."""
    severity_trend: dict[str, Trend] = {}
    """The yearly change in severity, as 0.05 or by peril."""
    trend_factors: ByYear = {}
    """In place of a yearly trend, a factor for every year of loss, as 2023=1.15,2024=1.08."""
    leave_out: list[Gap] = []
    """Periods of loss to learn nothing from, as 2020 or 2020-03:2021-06 or Theft=2022-01-01:2022-03-31."""
    lasting_shifts: Literal["estimate", "none"] = "estimate"
    """Whether to estimate lasting shifts in the level of claims, or to take it that there were none."""
    event_loading: dict[str, Loading] = {}
    """The cost of storms and other events in an average year, as a share of the rest: 0.03, or by peril."""
    rate_changes: dict[date, Annotated[float, Field(ge=RATE_CHANGES[0], le=RATE_CHANGES[1])]] = {}
    """Every rate change, by the day from which it was charged, as 2024-07-01=0.05,2025-01-01=-0.02."""
    on_level: ByYear = {}
    """Factors that bring each year's premium to today's rates, as 2023=1.06. A year that is not named gets 1."""
    rates_from: date | None = None
    """The first day of the year for which the rates will be sold, as YYYY-MM-DD. By default it follows the data."""
    term_months: float | None = Field(None, gt=0, le=120)
    """The months for which a policy is sold. By default it is told from the cover's dates, or else is 12."""

    @field_validator("development", "trend_factors", "on_level", "rate_changes", mode="before")
    @classmethod
    def _by_time(cls, value: object) -> object:
        if not isinstance(value, str):
            return value
        pairs = _pairs(value)
        if not all(key for key, _ in pairs) or len(dict(pairs)) < len(pairs):
            raise ValueError("give each year or date once, with its figure, as 2023=1.05,2024=1.3")
        return dict(pairs)

    @field_validator(*BY_PERIL, mode="before")
    @classmethod
    def _by_peril(cls, value: object) -> object:
        if isinstance(value, int | float):
            return {EVERY_PERIL: value}
        if isinstance(value, str) and len(dict(pairs := _pairs(value))) < len(pairs):
            raise ValueError("give one figure for all perils, or each peril once, as Theft=0.1,Glass=0")
        return dict(_pairs(value)) if isinstance(value, str) else value

    @field_validator("leave_out", mode="before")
    @classmethod
    def _periods(cls, value: object) -> object:
        return [_period(*pair) for pair in _pairs(value)] if isinstance(value, str) else value

    @model_validator(mode="after")
    def _each_said_once(self) -> Self:
        trends = [self.trend is not None, bool(self.trend_factors), bool(self.frequency_trend or self.severity_trend)]
        if sum(trends) > 1:
            raise ValueError("give only one of a trend in cost, trend factors, and trends in frequency and severity")
        if self.on_level and self.rate_changes:
            raise ValueError("give on-level factors or dated rate changes, not both")
        if self.development and self.tail:
            raise ValueError("development factors run to ultimate, so give them or a tail, not both")
        if backwards := [gap for gap in self.leave_out if gap.last < gap.first]:
            raise ValueError(f"the period from {backwards[0].span} ends before it starts")
        return self

    def check(self, money: "MoneyFacts") -> None:
        """Refuse any that need dates or premiums which the portfolio lacks."""
        if self.model_dump(exclude_defaults=True, exclude={"cap", "loading"}) and not money.as_at:
            raise InputError(
                "Development, trend and on-levelling need dates or years, and this portfolio has none. Import it again "
                "with a time column, or leave them out."
            )
        if (self.on_level or self.rate_changes) and not money.has_premium:
            raise InputError(
                "There is no premium to bring to today's rates. Import the portfolio again with its premium."
            )
        if (self.on_level or self.rate_changes) and money.is_rerated:
            raise InputError("Every policy is re-rated on the live tariff, so past rate changes need not be given.")
        if self.rates_from and money.as_at and abs(self.rates_from.year - money.as_at.year) > 15:
            raise InputError(f"The rates cannot start on {day(self.rates_from)}: the data ends on {day(money.as_at)}.")

    def check_perils(self, perils: dict[str, list[str]]) -> None:
        """Refuse any that name an unknown or a pooled peril.

        `perils` has the members of each peril as it is modelled.
        """
        from ctcore.portfolio.spelling import folded

        pooled = {folded(member): name for name, members in perils.items() for member in members}
        named = [*(name for field in BY_PERIL for name in getattr(self, field)), *(g.peril for g in self.leave_out)]
        for name in filter(None, named):
            if folded(name) in map(folded, perils):
                continue
            if folded(name) in pooled:
                raise InputError(f"{name} has too few claims to stand alone. Name its group: {pooled[folded(name)]}.")
            raise InputError(f"There is no peril {name!r}. The perils are: {listed(perils, 10)}.")

    def of_peril(self, field: str, peril: str) -> float | None:
        """Return what is set for a peril by name, or else for all of them."""
        from ctcore.portfolio.spelling import folded

        given = {folded(name): float(value) for name, value in getattr(self, field).items()}
        return given.get(folded(peril), given.get(EVERY_PERIL))

    def described(self) -> dict[str, str]:
        """Return each that is set, in a few words, by the name of its field."""

        def by_key(given: dict[Any, float], style: str) -> str:
            keys = (day(key) if isinstance(key, date) else key for key in given)
            return listed(
                (f"{key} {value:{style}}".strip() for key, value in zip(keys, given.values(), strict=True)), 99
            )

        periods = (f"{gap.span}{f' for {gap.peril}' if gap.peril else ''}" for gap in self.leave_out)
        words = {
            "cap": f"cap {self.cap or 0:,.0f}",
            "loading": f"large-loss loading {self.loading or 0:.1%}",
            "development": f"development {by_key(self.development, '.4g')}",
            "tail": f"tail {by_key(self.tail, '.4g')}",
            "trend": f"trend {self.trend or 0:+.1%} a year",
            "frequency_trend": f"frequency trend {by_key(self.frequency_trend, '+.1%')} a year",
            "severity_trend": f"severity trend {by_key(self.severity_trend, '+.1%')} a year",
            "trend_factors": f"trend factors {by_key(self.trend_factors, '.4g')}",
            "leave_out": f"{listed(periods, 99)} left out",
            "lasting_shifts": "no lasting shifts",
            "event_loading": f"event loading {by_key(self.event_loading, '.1%')}",
            "rate_changes": f"rate changes {by_key(self.rate_changes, '+.1%')}",
            "on_level": f"on-level factors {by_key(self.on_level, '.4g')}",
            "rates_from": f"rates from {day(self.rates_from or date.min)}",
            "term_months": f"a term of {self.term_months or 0:g} months",
        }
        return {name: words[name] for name in self.model_dump(exclude_defaults=True)}

    def differences(self, earlier: "Judgements") -> list[str]:
        """Return what has been set, changed or unset since."""
        now, before = self.described(), earlier.described()
        changed = [words for name, words in now.items() if getattr(self, name) != getattr(earlier, name)]
        return changed + [
            f"without {words}" if name != "lasting_shifts" else "lasting shifts estimated"
            for name, words in before.items()
            if name not in now
        ]


def _pairs(text: str) -> list[tuple[str, str]]:
    """Return each KEY=VALUE, or VALUE with an empty key.

    A key may hold commas, so a part with no figure joins the next.
    """
    pairs, carried = [], ""
    for part in filter(str.strip, text.replace(";", ",").replace("\n", ",").split(",")):
        if "=" not in part and not any(map(str.isdigit, part)):
            carried += f"{part},"
            continue
        key, _, value = (carried + part).rpartition("=")
        pairs.append((key.strip(), value.strip()))
        carried = ""
    return [*pairs, (EVERY_PERIL, carried.rstrip(","))] if carried else pairs


def _period(peril: str, text: str) -> Gap:
    import pandas as pd

    ends = [end.replace(" ", "").upper() for end in text.split(":")]
    units = [{4: "Y", 6: "Q", 7: "M", 10: "D"}.get(len(end)) if end[:4].isdigit() else None for end in ends]
    try:
        if len(ends) > 2 or not all(units) or any(len(end) == 6 and "Q" not in end for end in ends):
            raise ValueError
        first, last = pd.Period(ends[0], units[0]), pd.Period(ends[-1], units[-1])
    except ValueError:
        raise ValueError(f"{text!r} is not a period. Write 2020, 2020 Q2, 2020-03:2021-06 or two dates") from None
    return Gap(peril=peril or None, first=first.start_time.date(), last=last.end_time.date())
