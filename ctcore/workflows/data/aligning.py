"""Sets another portfolio beside the one that a model learned from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from ctcore.analysis.rivals import RIVALS
from ctcore.errors import InputError
from ctcore.models.inputs import policy_numbers
from ctcore.portfolio.columns import CLAIMS, EXPOSURE, HOLDOUT, INCUMBENT, ROW, START
from ctcore.portfolio.mapping import Mapping
from ctcore.portfolio.spelling import folded, is_text, key_text, one_spelling
from ctcore.pricing.changes import Experience
from ctcore.tariff.premium import CURRENT
from ctcore.wording import listed
from ctcore.workflows.data import overlap, portfolios
from ctcore.workspace.records import Model, Portfolio
from ctcore.workspace.store import Workspace


@dataclass(frozen=True)
class Alignment:
    """Renames and respells another portfolio's columns as those that a model was trained on."""

    names: dict[str, str]  # the model's name -> the portfolio's
    levels: dict[str, list[str]]
    # The columns from which a model's tariff is worked out, and how.
    tariff: tuple[list[str], Callable[[pd.DataFrame], np.ndarray]] | None = None
    current: str | None = None  # the column of what each policy pays, which a proposal's limits need

    @classmethod
    def between(cls, trained: Mapping, other: Mapping) -> "Alignment":
        theirs = {folded(name): name for name in other.columns}
        if absent := [name for name in trained.factors or [] if folded(name) not in theirs]:
            raise InputError(f"This data lacks {listed(absent, 20)}, which the model needs.")
        names = {name: theirs[folded(name)] for name in trained.factors or []}
        if barred := [name for name in names.values() if name in (other.audit_only or [])]:
            raise InputError(f"The model uses {barred[0]}, which this portfolio keeps for audit only.")
        names |= {
            ours: it
            for ours, it in ((trained.policy, other.policy), (trained.time, other.time))
            if ours and it and ours not in names
        }
        return cls(names, trained.levels)

    @property
    def columns(self) -> list[str]:
        """Of the portfolio."""
        return [*self.names.values(), *(self.tariff[0] if self.tariff else []), *filter(None, [self.current])]

    def only(self, names: Sequence[str]) -> "Alignment":
        levels = {name: self.levels[name] for name in names if name in self.levels}
        return Alignment({name: self.names[name] for name in names}, levels)

    def read(self, workspace: Workspace, portfolio: Portfolio, more: Sequence[str], **equal: object) -> pd.DataFrame:
        """With `more` of the portfolio's own columns."""
        return self.beside(portfolios.read(workspace, portfolio, [*self.columns, *more], **equal), more)

    def beside(self, frame: pd.DataFrame, more: Sequence[str]) -> pd.DataFrame:
        aligned = self(frame)
        return aligned.join(frame[[name for name in dict.fromkeys(more) if name not in aligned]])

    def __call__(self, frame: pd.DataFrame) -> pd.DataFrame:
        aligned = pd.DataFrame({ours: frame[theirs] for ours, theirs in self.names.items()}, frame.index)
        for name, levels in self.levels.items():
            aligned[name] = one_spelling(aligned[name] if is_text(aligned[name]) else key_text(aligned[name]), levels)
        if self.tariff:
            aligned[INCUMBENT] = self.tariff[1](frame)
        if self.current:
            aligned[CURRENT] = frame[self.current]
        return aligned


def trained_on(workspace: Workspace, model: Model) -> Mapping:
    return workspace.get(Portfolio, model.portfolio).summary.mapping


def alignment(workspace: Workspace, model: Model, portfolio: Portfolio) -> Alignment:
    align = Alignment.between(trained_on(workspace, model), portfolio.summary.mapping)
    response, summary = model.modelled, portfolio.summary
    if model.parent:
        align = replace(align, current=next(iter(response.supplied(summary).values()), None))
    if not model.tariff:
        return align
    if not (column := response.supplied(summary).get(model.tariff)):
        raise InputError(
            f"This model needs each policy's rate under {RIVALS[model.tariff].phrase}. Import the portfolio again "
            "with that column."
        )
    return replace(
        align,
        tariff=(
            [name for name in (column, START) if name in response.columns(summary)],
            partial(response.supplied_rates, column=column),
        ),
    )


def check(workspace: Workspace, model: Model, portfolio: Portfolio) -> None:
    """Refuse a portfolio on which the model cannot be tested."""
    if refusal := model.modelled.refusal(portfolio.summary):
        raise InputError(refusal)
    alignment(workspace, model, portfolio)


def holdout(workspace: Workspace, model: Model, portfolio: Portfolio, align: Alignment) -> tuple[np.ndarray, str]:
    """The rows that can test the model, and a phrase for them."""
    if model.portfolio == portfolio.id:
        return portfolios.read(workspace, portfolio, [HOLDOUT])[HOLDOUT].to_numpy(), portfolio.summary.holdout
    fresh = not_learned(workspace, model, portfolio, align)
    if not fresh.any():
        raise InputError("The model learned from every row of this portfolio, so none can test it.")
    if any(isinstance(change, Experience) and change.portfolio == portfolio.id for change in model.changes):
        return fresh & held_back(workspace, portfolio), "the fifth of the policies that were kept out of the update"
    phrase = "all rows" if fresh.all() else f"all but the {(~fresh).sum():,} rows that match the learning data"
    return fresh, phrase if _matched_by_policy(workspace, model, align) else f"{phrase}, not checked by policy number"


def held_back(workspace: Workspace, portfolio: Portfolio) -> np.ndarray:
    """The rows that an update from this portfolio does not learn from, so that they can test it."""
    numbers = portfolios.read(workspace, portfolio, [portfolio.summary.mapping.policy or ROW]).iloc[:, 0]
    return np.asarray(pd.util.hash_array(policy_numbers(numbers)) % 5 == 0)


def not_learned(workspace: Workspace, model: Model, portfolio: Portfolio, align: Alignment) -> np.ndarray:
    """Which rows of a portfolio are not in the model's learning set."""
    # A row is the same one even if the tariff has since changed.
    align = replace(align, tariff=None, current=None)
    trained = workspace.get(Portfolio, model.portfolio)
    whole = portfolios.read(workspace, trained, [*align.names, EXPOSURE, CLAIMS, HOLDOUT])
    learned = whole[~whole[HOLDOUT]].drop(columns=HOLDOUT)
    rows, mapping = align.read(workspace, portfolio, [EXPOSURE, CLAIMS]), trained.summary.mapping
    policy = mapping.policy if mapping.policy in align.names else None
    # Years cannot be set beside dates.
    time = (
        mapping.time if mapping.time in align.names and rows[mapping.time].dtype == whole[mapping.time].dtype else None
    )

    repeated = _unchanged(rows, learned, list(align.names), by_policy=bool(policy and time))
    if policy:
        repeated |= overlap.by_policy(rows, learned, policy, time)
    if repeated.sum() < overlap.NEARLY_ALL * len(learned):
        repeated |= overlap.by_values(rows, learned, whole, mapping.factors or [], time)
    return ~repeated


def _unchanged(rows: pd.DataFrame, learned: pd.DataFrame, names: list[str], *, by_policy: bool) -> np.ndarray:
    sides = rows, learned
    if by_policy:
        # It is the same row even if its exposure or claims have since been restated.
        ours, theirs = (pd.util.hash_pandas_object(side[names], index=False) for side in sides)
        return np.array(ours.isin(theirs))
    # New rows can match old ones by chance, so they are set aside only if the whole learning set is there again.
    hashes = (pd.util.hash_pandas_object(side.round({EXPOSURE: 6}), index=False) for side in sides)
    ours, theirs = (rows + rows.groupby(rows).cumcount().astype("uint64") for rows in hashes)
    return np.array(ours.isin(theirs) & (theirs.isin(ours).mean() >= 0.99))


def _matched_by_policy(workspace: Workspace, model: Model, align: Alignment) -> bool:
    return trained_on(workspace, model).policy in align.names
