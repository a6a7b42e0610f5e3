"""A factor that is worked out from other columns, alike for a portfolio, a later extract, a quote and an export."""

from typing import TYPE_CHECKING, Literal, Self

from pydantic import BaseModel, Field, model_validator

from ctcore.wording import listed

if TYPE_CHECKING:
    import pandas as pd


class Derivation(BaseModel, frozen=True, extra="forbid", str_strip_whitespace=True):
    """A ratio of two columns, an age from a year, or a grouping of one column's levels.

    A ratio's columns are its top and its bottom. An age's are the year of cover and the year that it counts from.
    """

    name: str = Field(min_length=1, max_length=100, pattern="^[^_]")
    kind: Literal["ratio", "age", "grouping"]
    columns: list[str]
    groups: dict[str, list[str]] = {}  # each one's levels; a level in none of them stays as it is

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if len(set(self.columns)) != len(self.columns) or len(self.columns) != (1 if self.is_grouping else 2):
            raise ValueError("a grouping needs one column, and a ratio or an age two different ones")
        if self.is_grouping != bool(self.groups) or not all(name and levels for name, levels in self.groups.items()):
            raise ValueError("a grouping needs at least one group, each with a name and some levels")
        members = [level for levels in self.groups.values() for level in levels]
        if twice := sorted({level for level in members if members.count(level) > 1}):
            raise ValueError(f"{listed(twice)} cannot be in two groups")
        return self

    @property
    def is_grouping(self) -> bool:
        return self.kind == "grouping"

    @property
    def group_of(self) -> dict[str, str]:
        return {level: name for name, levels in self.groups.items() for level in levels}

    @property
    def described(self) -> str:
        if self.is_grouping:
            groups = "; ".join(f"{name} is {listed(levels, 6)}" for name, levels in self.groups.items())
            return f"{self.name} groups the levels of {self.columns[0]}: {groups}. Any other level stays as it is."
        first, second = self.columns
        if self.kind == "ratio":
            return f"{self.name} is {first} divided by {second}, and is missing where {second} is nil."
        return f"{self.name} is the year in {first} less the year in {second}."

    def applied(self, frame: "pd.DataFrame") -> "pd.Series":
        """Work the factor out from its columns, which hold numbers or, for a grouping, levels as it spells them."""
        if self.is_grouping:
            levels = frame[self.columns[0]].astype(object)
            return levels.map(self.group_of).where(levels.isin(list(self.group_of)), levels)
        first, second = (frame[name].astype(float) for name in self.columns)
        return first / second.where(second != 0) if self.kind == "ratio" else first - second
