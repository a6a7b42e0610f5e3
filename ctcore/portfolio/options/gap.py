"""A period of loss that is left out. Command-line help needs it, so it loads no pandas."""

from datetime import date

from pydantic import BaseModel

from ctcore.wording import day


class Gap(BaseModel, frozen=True):
    """A period of loss from which nothing is learned."""

    peril: str | None = None  # None for all of them
    first: date
    last: date

    def is_for(self, perils: list[str]) -> bool:
        from ctcore.portfolio.spelling import folded

        return self.peril is None or folded(self.peril) in map(folded, perils)

    @property
    def span(self) -> str:
        return f"{day(self.first)} to {day(self.last)}"
