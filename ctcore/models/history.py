"""History as context for the estimators: a fitted rule, with the past that it reads."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel

from ctcore.arrays import Floats
from ctcore.errors import InputError
from ctcore.history import periods
from ctcore.history.classical import by_risk
from ctcore.history.context import PastExperience, RiskRows
from ctcore.history.fitting import fit_history
from ctcore.history.rule import ALL_INPUTS, HistoryMeasure, HistoryRule, RiskEstimate
from ctcore.models import saving
from ctcore.models.inputs import numbers, outcomes, refuse_rows, require_columns

_RULE = "history_rule"


class HistoryColumns(BaseModel, frozen=True):
    """The columns from which a data frame's history is read."""

    risk: str
    time: str
    exposure: str
    claims: str | None = None  # only a model of frequency reads further history

    @classmethod
    def checked(
        cls, frame: pd.DataFrame, risk: str, time: str | None, exposure: str, claims: str | None = None
    ) -> Self:
        """Check a user's choices before anything is fitted."""
        if not time:
            raise InputError("history_col needs time_col too, to tell which of a risk's rows are earlier.")
        if risk in (time, exposure, claims):
            raise InputError(f"history_col must name a risk, such as a policy or a scheme, and {risk!r} does not.")
        require_columns(frame, [risk, time, exposure])
        columns = cls(risk=risk, time=time, exposure=exposure, claims=claims)
        columns.times(frame)
        return columns

    def times(self, frame: pd.DataFrame) -> "pd.Series":
        """Return a frame's dates, or its periods' numbers."""
        time = frame[self.time]
        refuse_rows(time, time.isna().to_numpy(), "missing")
        return time if time.dtype.kind == "M" else pd.Series(numbers(time), time.index)

    def rows(self, frame: pd.DataFrame, measured: dict[HistoryMeasure, tuple[Floats, Floats]]) -> RiskRows:
        """Lay out a frame's rows, given each measure's actual and expected outcomes, which are taken as whole."""
        require_columns(frame, [self.risk, self.time, self.exposure])
        exposure = numbers(frame[self.exposure])
        start, stop = periods.from_time(self.times(frame), exposure)
        table: dict[str, Any] = {"row": np.arange(len(frame)), "risk": periods.risk_keys(frame[self.risk])}
        table |= {"start": start, "stop": stop, "exposure": exposure}
        for measure, (actual, expected) in measured.items():
            table |= {f"actual_{measure}": actual, f"reported_{measure}": actual, f"expected_{measure}": expected}
            table[f"share_{measure}"] = np.ones(len(frame))
        return RiskRows(pd.DataFrame(table), list(measured))

    def counted_rows(self, frame: pd.DataFrame, frequency: Floats) -> RiskRows:
        """Lay out a frame of claim counts, given the frequency that each row's factors expect."""
        assert self.claims
        claims, exposure = outcomes(frame, self.claims, self.exposure, need_claims=False)
        return self.rows(frame, {"claims": (claims, exposure * frequency)})


@dataclass(frozen=True)
class FittedHistory:
    """A rule, with the past that prices are given unless a frame brings its own inputs.

    A model that a review saved has only the rule, since its past is in its portfolio.
    """

    rule: HistoryRule
    columns: HistoryColumns | None = None
    past: PastExperience | None = None
    risks: pd.DataFrame | None = None  # the classical view, indexed by each risk's name

    @classmethod
    def fitted(cls, frame: pd.DataFrame, columns: HistoryColumns, rows: RiskRows, by_factors: pd.DataFrame) -> Self:
        """Fit the rule to a frame's `rows`. `by_factors` is the frame as explained by the model beneath."""
        rule = fit_history(rows, columns.risk)
        past = rows.past(rule.stages)
        lower, upper = (by_factors.get(end, by_factors["individual"]).to_numpy() for end in ("lower", "upper"))
        risks = by_risk(rule, rows, past, lower, upper)
        names = pd.Index(frame[columns.risk].iloc[risks.pop("row")].astype("str"), name=columns.risk)
        return cls(rule, columns, past, risks.set_axis(names))

    def on_past(self, frame: pd.DataFrame, frequency: Floats) -> Self:
        """Return the same rule with another past: a frame of claim counts, and what its factors expect."""
        if not self.columns:
            raise InputError(f"This model was saved by a review, so give each row its {', '.join(self.rule.inputs)}.")
        return replace(self, past=self.columns.counted_rows(frame, frequency).past(self.rule.stages))

    def inputs(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Return the rule's inputs for each row: those that the frame has, or else its risk's earlier rows'."""
        if not (self.columns and self.past) or any(name in frame for name in self.rule.inputs):
            return checked_inputs(self.rule, frame)
        require_columns(frame, [self.columns.risk])
        risk = periods.risk_keys(frame[self.columns.risk])
        is_dated = self.columns.time in frame
        when = periods.in_years(self.columns.times(frame)) if is_dated else self.past.next_start(risk)
        return self.past.inputs(self.rule, risk, when).set_axis(frame.index)

    def multiplier(self, frame: pd.DataFrame) -> Floats:
        return self.rule.multiplier(self.inputs(frame))

    def explained(self, frame: pd.DataFrame, by_factors: pd.DataFrame) -> pd.DataFrame:
        """Take an estimator's `explain` from the factors' price to the risk's own, with the steps between."""
        inputs = self.inputs(frame)
        estimate = self.rule.estimate(inputs)
        explained = moved(by_factors, "individual", estimate)
        for side in {"frequency", "severity"} & set(by_factors):
            explained = moved(explained, side, self.rule.estimate(inputs, side), f"{side}_")
        return explained.assign(
            without_history=by_factors["individual"],
            **{str(name): values.to_numpy() for name, values in inputs.items()},
            history_credibility=estimate.credibility,
            history_multiplier=estimate.multiplier,
        )

    def added_to(self, description: dict[str, Any], arrays: saving.Arrays) -> tuple[dict[str, Any], saving.Arrays]:
        """Return the contents of a model's file, with its history."""
        description = description | {_RULE: self.rule.model_dump()}
        if self.columns and self.past and self.risks is not None:
            about = {"columns": self.columns.model_dump(), "names": list(self.risks.index), "order": list(self.risks)}
            description["history"] = about
            for name, table in (("history_past", self.past.entries), ("history_risks", self.risks)):
                arrays = arrays | saving.prefixed(name, {str(c): np.ascontiguousarray(table[c]) for c in table})
        return description, arrays

    @classmethod
    def restore(cls, description: dict[str, Any], arrays: saving.Arrays) -> Self | None:
        """Read the history in a model's file, if it has any."""
        if _RULE not in description:
            return None
        rule = HistoryRule.model_validate(description[_RULE])
        if not (about := description.get("history")):
            return cls(rule)
        columns = HistoryColumns.model_validate(about["columns"])
        risks = pd.DataFrame(saving.under("history_risks", arrays), pd.Index(about["names"], name=columns.risk))
        past = PastExperience(pd.DataFrame(saving.under("history_past", arrays)))
        return cls(rule, columns, past, risks[about["order"]])


class HistoryAttributes:
    """What an estimator that was fitted with `history_col` can show."""

    _history: FittedHistory | None = None

    @property
    def history_(self) -> HistoryRule:
        """How far history counts: `stages`, each with its `kappa` and `decay`, and `no_claims_scale()`."""
        return self._fitted_history().rule

    @property
    def risks_(self) -> pd.DataFrame:
        """Each risk's `own_experience`, `credibility`, `prior` and `premium` for its next period, largest first."""
        if (risks := self._fitted_history().risks) is None:
            raise InputError("This model was saved by a review, whose Credibility page lists its risks.")
        return risks

    def _fitted_history(self) -> FittedHistory:
        if not self._history:
            raise InputError("This model has no history. Fit it with history_col and time_col.")
        return self._history


def moved(table: pd.DataFrame, price: str, estimate: RiskEstimate, prefix: str = "") -> pd.DataFrame:
    """Multiply a table's `price` by its risks' history, and widen any `lower` and `upper` that go with it."""
    before, ends = table[price].to_numpy(), [f"{prefix}lower", f"{prefix}upper"]
    changed = {price: before * estimate.multiplier}
    if ends[0] in table:
        interval = estimate.interval(before, *(table[end].to_numpy(float) for end in ends))
        changed |= {end: values.astype(table[end].dtype) for end, values in zip(ends, interval, strict=True)}
    return table.assign(**changed)


def checked_inputs(rule: HistoryRule, frame: pd.DataFrame) -> pd.DataFrame:
    """Return a rule's inputs from a user's frame. A new risk's may be missing, but not one of a pair alone."""
    require_columns(frame, rule.inputs)
    inputs = pd.DataFrame({name: numbers(frame[name]) for name in rule.inputs}, frame.index)
    for stage in rule.stages:
        for name, other in (stage.inputs, stage.inputs[::-1]):
            refuse_rows(frame[name], (inputs[name] < 0).to_numpy(), "negative")
            refuse_rows(
                frame[name], (inputs[name].isna() & inputs[other].notna()).to_numpy(), f"missing beside {other}"
            )
    return inputs


def refuse_reserved(factors: list[str]) -> None:
    """Refuse a factor that has the name of one of a rule's inputs."""
    if taken := [name for name in factors if name.lower() in ALL_INPUTS]:
        raise InputError(f"A model with history keeps the name {taken[0]!r} for its own use. Rename that factor.")
