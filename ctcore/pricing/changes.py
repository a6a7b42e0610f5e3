"""The changes that a proposal can make. They are applied in order, except that targets and limits always come last."""

import math
from typing import Annotated, Literal, Self

from pydantic import BaseModel, Field, StringConstraints, TypeAdapter, ValidationError, model_validator

from ctcore.errors import InputError
from ctcore.indication.build_up import BuildUp
from ctcore.wording import counted, in_money, listed

Reason = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=2000)]
Multiple = Annotated[float, Field(ge=0.01, le=100)]
MOST_ROWS = 100_000  # that a short tariff can be asked to have


class RateChange(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    """One of a proposal's changes, with who made it and why."""

    reason: Reason
    author: str = ""

    def described(self, sign: str) -> str:
        """Say what it does, for a reader. `sign` is the currency's."""
        raise NotImplementedError


class OfFactor(RateChange):
    """A change to one factor's table."""

    factor: str


class _WithValues(RateChange):
    """A change that may name some levels, or the numbers from `low` to `high` with both included.

    A range that leaves out an end has `above` in place of `low`, or `below` in place of `high`.
    """

    levels: tuple[str, ...] = ()
    low: float | None = None
    above: float | None = None
    high: float | None = None
    below: float | None = None

    @property
    def has_range(self) -> bool:
        return any(end is not None for end in (self.low, self.above, self.high, self.below))

    @property
    def edges(self) -> tuple[float, float]:
        """The lowest number in its range, and the first that is beyond it."""
        start = -math.inf if self.above is None else math.nextafter(self.above, math.inf)
        beyond = math.inf if self.high is None else math.nextafter(self.high, math.inf)
        return start if self.low is None else self.low, beyond if self.below is None else self.below


class OfValues(_WithValues, OfFactor):
    """A change to some of a factor's levels, or to a range of its numbers."""

    @model_validator(mode="after")
    def _somewhere(self) -> Self:
        if bool(self.levels) == self.has_range:
            raise ValueError("name some levels, or else a range")
        if self.low is not None and self.above is not None:
            raise ValueError("a range has one lower end: low or above")
        if self.high is not None and self.below is not None:
            raise ValueError("a range has one upper end: high or below")
        if self.edges[0] >= self.edges[1]:
            raise ValueError("a range must start at its lower end")
        return self

    @property
    def where(self) -> str:
        """Name its factor and values, for a reader."""
        if self.levels:
            return f"{self.factor} {listed(self.levels, 6)}"
        low, high = ("" if end is None else f"{end:.10g}" for end in (self.low, self.high))
        start = low if self.above is None else f"over {self.above:.10g}"
        stop = high if self.below is None else f"under {self.below:.10g}"
        if not stop:
            return f"{self.factor} from {low}" if low else f"{self.factor} {start}"
        if not start:
            return f"{self.factor} up to {high}" if high else f"{self.factor} {stop}"
        return f"{self.factor} {start}" if start == stop else f"{self.factor} {start} to {stop}"


class Multiply(OfValues):
    kind: Literal["scale"] = "scale"
    multiplier: Multiple

    def described(self, sign: str) -> str:
        return f"Multiply {self.where} by {self.multiplier:.6g}"


class MultiplyPeril(_WithValues):
    """Multiplies one peril's rate, on every policy or for some values of a factor."""

    kind: Literal["scale peril"] = "scale peril"
    peril: str
    multiplier: Multiple
    factor: str | None = None

    @model_validator(mode="after")
    def _of_a_factor(self) -> Self:
        if not self.values and (self.levels or self.has_range):
            raise ValueError("name the factor")
        return self

    @property
    def values(self) -> OfValues | None:
        """The values that it is for, or None if it is for every policy."""
        return OfValues(**self.model_dump(include=set(OfValues.model_fields))) if self.factor else None

    def described(self, sign: str) -> str:
        where = f", for {values.where}" if (values := self.values) else ""
        return f"Multiply {self.peril} by {self.multiplier:.6g} ({100 * (self.multiplier - 1):+,.6g}%){where}"


class Set(OfValues):
    kind: Literal["set"] = "set"
    relativity: Multiple

    def described(self, sign: str) -> str:
        return f"Set {self.where} to {self.relativity:.6g}"


class Group(OfValues):
    """Gives some values the one relativity that leaves their total as it was."""

    kind: Literal["group"] = "group"

    def described(self, sign: str) -> str:
        return f"Group {self.where}"


class Band(OfFactor):
    kind: Literal["band"] = "band"
    starts: tuple[float, ...] = Field(min_length=1, max_length=200)  # of every band but the first

    def described(self, sign: str) -> str:
        return (
            f"Band {self.factor}, with new bands from {listed((f'{start:.10g}' for start in sorted(self.starts)), 12)}"
        )


class Smooth(OfFactor):
    kind: Literal["smooth"] = "smooth"
    width: float = Field(0.3, ge=0.05, le=3)  # in standard deviations of the factor

    def described(self, sign: str) -> str:
        return f"Smooth {self.factor}, over {self.width:g} standard deviations"


class Monotone(OfFactor):
    kind: Literal["monotone"] = "monotone"
    rising: bool

    def described(self, sign: str) -> str:
        return f"Make the table for {self.factor} never {'fall' if self.rising else 'rise'}"


class PartWay(RateChange):
    """Moves relativities only some of the way from the current ones."""

    kind: Literal["part way"] = "part way"
    factor: str | None = None  # or every factor
    share: float = Field(ge=0, le=1)  # of the move from the current relativity, in logarithms

    def described(self, sign: str) -> str:
        return f"Go {100 * self.share:g}% of the way from the current relativities, for {self.factor or 'every factor'}"


class EarnedChange(RateChange):
    """What a later portfolio's claims have earned: for one factor's `levels` or its bands, or else for the level."""

    kind: Literal["experience"] = "experience"
    portfolio: str  # its id
    factor: str | None = None
    levels: tuple[str, ...] = ()
    cuts: tuple[float, ...] = ()
    multipliers: tuple[Multiple, ...]
    finding: str  # what moved, and on how many claims

    @model_validator(mode="after")
    def _one_each(self) -> Self:
        if len(self.multipliers) != (len(self.levels) or len(self.cuts) + 1):
            raise ValueError("give one multiplier for each level or band")
        return self

    def described(self, sign: str) -> str:
        return self.finding


class TablesOnly(RateChange):
    """Keeps only tables: of every row, of at most so many, or of the fewest whose loss is within noise."""

    kind: Literal["tables only"] = "tables only"
    rows: Literal["every", "shortest"] | Annotated[int, Field(ge=1, le=MOST_ROWS)] = "every"
    two_way: bool = False  # adds any two-way tables that earn their place

    @property
    def is_plain(self) -> bool:
        """Whether it keeps each factor's table as it is, and adds none."""
        return self.rows == "every" and not self.two_way

    def described(self, sign: str) -> str:
        tables = "Use a base rate and one table for each factor"
        if self.is_plain:
            return f"{tables}, and nothing else"
        lengths = {"every": "with every row", "shortest": "in the fewest rows within noise of the best short tariff"}
        length = lengths[self.rows] if isinstance(self.rows, str) else f"in at most {counted(self.rows, 'row')}"
        return f"{tables}, {'and two-way tables that earn their place, ' * self.two_way}{length}"


class Refit(RateChange):
    """Refits the other factors to the fitted model's prices, and not the raw claims, so thin levels stay credible."""

    kind: Literal["refit"] = "refit"

    def described(self, sign: str) -> str:
        return "Refit the other factors around those changed so far"


class Rebase(RateChange):
    kind: Literal["rebase"] = "rebase"

    def described(self, sign: str) -> str:
        return "Rebase to the fitted model's total"


class TargetRatio(RateChange):
    kind: Literal["target ratio"] = "target ratio"
    ratio: float = Field(ge=0.05, le=1.5)  # claims and fixed expenses, over premium
    fixed_expense: float = Field(0, ge=0)

    def described(self, sign: str) -> str:
        expenses = f", with a fixed expense of {in_money(self.fixed_expense, sign, 2)}" if self.fixed_expense else ""
        return f"Aim at a ratio of {100 * self.ratio:g}%{expenses}"


class TargetChange(RateChange):
    kind: Literal["target change"] = "target change"
    change: float = Field(ge=-0.9, le=3)
    fixed_expense: float = Field(0, ge=0)

    def described(self, sign: str) -> str:
        expenses = f", with a fixed expense of {in_money(self.fixed_expense, sign, 2)}" if self.fixed_expense else ""
        return f"Aim at an overall change of {100 * self.change:+g}%{expenses}"


class TargetBuildUp(RateChange):
    """Builds the premium up by cover. With a `change`, it is then scaled to that overall change."""

    kind: Literal["build-up"] = "build-up"
    build_up: BuildUp
    change: float | None = Field(None, ge=-0.9, le=3)

    def described(self, sign: str) -> str:
        overall = "" if self.change is None else f", at an overall change of {100 * self.change:+g}%"
        return f"Build the premium up{overall}: {self.build_up.described(sign)}"


class TargetAfterLapses(RateChange):
    """Sets the overall level, and nothing else, by what is left after lapses.

    It keeps the expenses of the target that it replaces: a `fixed_expense`, or a `build_up`.
    """

    kind: Literal["target after lapses"] = "target after lapses"
    measure: Literal["profit", "loss ratio", "retention"]
    value: float  # money for a year's business, or else a share
    fixed_expense: float = Field(0, ge=0)
    build_up: BuildUp | None = None

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        if self.measure == "loss ratio" and not 0.05 <= self.value <= 1.5:
            raise ValueError("a loss ratio must be from 0.05 to 1.5, which is 5% to 150%")
        if self.measure == "retention" and not 0 < self.value < 1:
            raise ValueError("a retention must be between 0 and 1, which is 100%")
        if self.build_up and self.fixed_expense:
            raise ValueError("a build-up has its own fixed expense")
        return self

    @property
    def aim(self) -> str:
        """Name what it measures. Without a build-up, what is left of premium is not yet profit."""
        return "margin" if self.measure == "profit" and not self.build_up else self.measure

    def described(self, sign: str) -> str:
        figure = in_money(self.value, sign) if self.measure == "profit" else f"{100 * self.value:g}%"
        aim = f"Aim at a {self.aim} of {figure} after lapses"
        if self.measure == "retention":
            aim = f"Set the highest level that keeps a retention of {figure}"
        if self.build_up:
            return f"{aim}, on a build-up: {self.build_up.described(sign)}"
        return f"{aim}, with a fixed expense of {in_money(self.fixed_expense, sign, 2)}" if self.fixed_expense else aim


AnyTarget = TargetRatio | TargetChange | TargetBuildUp | TargetAfterLapses


class JudgedRetention(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    """A person's view of lapses, for a book with no renewal data. The sensitivity is a retention model's."""

    retention: float = Field(ge=0.05, le=0.995)  # the share of policies that renew at today's rates
    sensitivity: float = Field(ge=0, le=50)
    sensitivity_low: float = Field(ge=0)  # with `sensitivity_high`, its 95% range
    sensitivity_high: float = Field(le=50)

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if not self.sensitivity_low <= self.sensitivity <= self.sensitivity_high:
            raise ValueError("the sensitivity must lie within its range, whose lower end comes first")
        return self


class Lapses(RateChange):
    """What is assumed of lapses: a reviewed retention `model`, or a person's `judgement`. It changes no price."""

    kind: Literal["lapses"] = "lapses"
    model: str | None = None  # its id
    name: str = ""  # the model's, when it was chosen
    judgement: JudgedRetention | None = None

    @model_validator(mode="after")
    def _one_or_the_other(self) -> Self:
        if bool(self.model) == bool(self.judgement):
            raise ValueError("give a retention model or a judgement, and not both")
        return self

    def described(self, sign: str) -> str:
        if not (view := self.judgement):
            return f"Assume the lapses of the retention model {self.name}"
        return (
            f"Assume, as a judgement, that {100 * view.retention:g}% renew at today's rates, with a sensitivity of "
            f"{view.sensitivity:g} ({view.sensitivity_low:g} to {view.sensitivity_high:g})"
        )


class Limits(RateChange):
    """Holds each renewal's move, or falls in the tables, within bounds, and sets any minimum premium."""

    kind: Literal["limits"] = "limits"
    floor: float | None = Field(None, gt=-1, le=0)  # -0.1 for a fall of at most 10%
    cap: float | None = Field(None, ge=0, le=10)
    minimum: float = Field(0, ge=0)
    table_floor: float | None = Field(None, gt=-1, le=0)  # as `floor`, but sought in the tables, for new business too

    @model_validator(mode="after")
    def _something(self) -> Self:
        if self.floor is None and self.cap is None and self.table_floor is None and not self.minimum:
            raise ValueError("give a cap, a floor or a minimum")
        if self.floor is not None and self.table_floor is not None:
            raise ValueError("limit the fall at renewal or in the tables, not both")
        return self

    def described(self, sign: str) -> str:
        limits = []
        if self.table_floor is not None:  # it comes first, since it alone can be against the evidence
            limits.append(f"the tables move towards today's, against falls of over {abs(100 * self.table_floor):g}%")
        if self.cap is not None:
            limits.append(f"no renewal rises by more than {100 * self.cap:g}%")
        if self.floor is not None:
            limits.append(f"no renewal falls by more than {abs(100 * self.floor):g}%")
        if self.minimum:
            limits.append(f"the minimum is {in_money(self.minimum, sign, 2) if sign else self.minimum}")
        return f"Limits: {listed(limits)}"


AnyChange = Annotated[
    Multiply
    | MultiplyPeril
    | Set
    | Group
    | Band
    | Smooth
    | Monotone
    | PartWay
    | EarnedChange
    | TablesOnly
    | Refit
    | Rebase
    | TargetRatio
    | TargetChange
    | TargetBuildUp
    | TargetAfterLapses
    | Lapses
    | Limits,
    Field(discriminator="kind"),
]
Changes = tuple[AnyChange, ...]
MOST_CHANGES = 2000


def validated(changes: object) -> Changes:
    """Read changes from JSON, or from a list of fields."""
    reader: TypeAdapter[Changes] = TypeAdapter(Changes)
    try:
        return reader.validate_json(changes) if isinstance(changes, bytes) else reader.validate_python(changes)
    except ValidationError as error:
        first = error.errors()[0]
        subject = ", ".join(part.replace("_", " ") for part in first["loc"] if isinstance(part, str)) or "the changes"
        fault = first["msg"].replace("Input should", "it must").removeprefix("Value error, ")
        raise InputError(f"{subject.capitalize()}: {fault}.") from error


def standing(changes: Changes) -> tuple[AnyTarget | None, Limits | None]:
    """Return the target and the limits that apply. A later target replaces an earlier one, and so do later limits."""
    targets = [change for change in changes if isinstance(change, AnyTarget)]
    limits = [change for change in changes if isinstance(change, Limits)]
    return targets[-1] if targets else None, limits[-1] if limits else None


def build_up_in(changes: Changes) -> BuildUp | None:
    """Return the build-up that applies, if the target has one."""
    return target.build_up if isinstance(target := standing(changes)[0], TargetBuildUp | TargetAfterLapses) else None


def fixed_expense_in(changes: Changes) -> float:
    """Return the target's fixed expense. A build-up has its own."""
    target = standing(changes)[0]
    return 0.0 if target is None or isinstance(target, TargetBuildUp) else target.fixed_expense


def lapses_in(changes: Changes) -> Lapses | None:
    """Return what is assumed of lapses. A later assumption replaces an earlier one."""
    return next((change for change in reversed(changes) if isinstance(change, Lapses)), None)
