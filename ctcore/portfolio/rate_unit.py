"""The unit that a portfolio's exposure is stored in, and so that its rates are per."""

from typing import Literal

from pydantic import BaseModel

from ctcore.portfolio.mapping import ExposureUnit

ExposureMeasure = Literal[
    "policy-years", "member-years", "hours", "payroll", "turnover", "sum-insured", "units", "offers", "quotes",
]  # fmt: skip
MEASURES: dict[ExposureUnit, ExposureMeasure] = {
    "years": "policy-years", "months": "policy-years", "days": "policy-years",
    "member-years": "member-years", "members": "member-years",
    "hours": "hours", "payroll": "payroll", "turnover": "turnover", "sum-insured": "sum-insured", "units": "units",
}  # fmt: skip


class RateUnit(BaseModel, frozen=True):
    """`size` of some measure, such as 200,000 hours. A stored exposure of 1 is that much."""

    measure: ExposureMeasure = "policy-years"
    size: float = 1.0

    @property
    def is_time(self) -> bool:
        """Whether it is a year on cover, of a policy or a member."""
        return self.measure in ("policy-years", "member-years")

    @property
    def is_offer(self) -> bool:
        """Whether it is one renewal offer or new quote, which every row then is."""
        return self.measure in ("offers", "quotes")

    @property
    def is_money(self) -> bool:
        """Whether it is itself money, and so grows with inflation."""
        return self.measure in ("payroll", "turnover", "sum-insured")

    @property
    def noun(self) -> str:
        return "sum insured" if self.measure == "sum-insured" else self.measure

    def amount(self, exposure: float, sign: str) -> str:
        """Write a stored exposure in full, such as "1,200 policy-years" or "£5,000,000 of payroll"."""
        total = f"{exposure * self.size:,.0f}"
        if not self.is_money:
            return f"{total} {self.noun}"
        return f"{sign}{total} of {self.noun}{' for a year' if self.measure == 'sum-insured' else ''}"

    def one(self, sign: str) -> str:
        """Name one unit, such as "a policy-year" or "200,000 hours"."""
        if self.size == 1 and not self.is_money:
            return {"hours": "an hour", "offers": "an offer"}.get(self.measure, f"a {self.measure.removesuffix('s')}")
        return self.amount(1, sign)

    def per(self, sign: str) -> str:
        """Say what a rate is for, such as "a policy-year" or "per 200,000 hours"."""
        return self.one(sign) if self.size == 1 and not self.is_money else f"per {self.one(sign)}"

    def counted_in(self, sign: str) -> str:
        """Say what a stored exposure counts, such as "policy-years" or "units of 200,000 hours"."""
        return self.noun if self.size == 1 and not self.is_money else f"units of {self.one(sign)}"
