"""Reads another portfolio's columns under the names and spellings that a model learned."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from ctcore.errors import InputError
from ctcore.portfolio.columns import CURRENT, INCUMBENT, ROW
from ctcore.portfolio.dataset import Dataset, Partition
from ctcore.portfolio.schema import Schema
from ctcore.portfolio.spelling import folded, is_text, key_text, one_spelling
from ctcore.wording import listed


@dataclass(frozen=True)
class Alignment:
    """Renames and respells another portfolio's columns as those that a model was trained on."""

    names: dict[str, str]  # the model's name -> the portfolio's
    levels: dict[str, list[str]]
    # The columns from which a model's tariff is worked out, and how.
    tariff: tuple[list[str], Callable[[pd.DataFrame], np.ndarray]] | None = None
    current: str | None = None  # the column of what each policy pays, which a proposal's limits need
    premium_inputs: dict[str, str] = field(default_factory=dict)  # a proposal's channel and add-ons, as in `names`
    history: pd.DataFrame | None = None  # the inputs of a model's rule for history, by row

    @classmethod
    def between(cls, trained: Schema, other: Schema) -> "Alignment":
        """Match the factors, policy and time that a model was `trained` on to the columns of an `other` portfolio."""
        theirs = {folded(name): name for name in other.columns}
        if absent := [name for name in trained.factors if folded(name) not in theirs]:
            raise InputError(f"This data lacks {listed(absent, 20)}, which the model needs.")
        names = {name: theirs[folded(name)] for name in trained.factors}
        if barred := [name for name in names.values() if name in other.audit_only]:
            raise InputError(f"The model uses {barred[0]}, which this portfolio keeps for audit only.")
        for name, other_name in ((trained.policy, other.policy), (trained.time, other.time)):
            if name and other_name:
                names.setdefault(name, other_name)
        return cls(names, trained.levels)

    @property
    def columns(self) -> list[str]:
        """The portfolio's columns that aligning reads."""
        for_premium = [*filter(None, [self.current]), *self.premium_inputs.values()]
        for_history = [] if self.history is None else [ROW]
        return [*self.names.values(), *(self.tariff[0] if self.tariff else []), *for_premium, *for_history]

    def only(self, names: Sequence[str]) -> "Alignment":
        """Return the alignment of some of the model's columns, and of nothing else."""
        levels = {name: self.levels[name] for name in names if name in self.levels}
        return Alignment({name: self.names[name] for name in names}, levels)

    def read(self, dataset: Dataset, more: Sequence[str], **equal: object) -> pd.DataFrame:
        """Read the aligned columns, with `more` of the portfolio's own."""
        return self.beside(dataset.scan([*self.columns, *more], **equal), more)

    def read_partition(self, partition: Partition, more: Sequence[str]) -> pd.DataFrame:
        return self.beside(partition.read([*self.columns, *more]), more)

    def beside(self, frame: pd.DataFrame, more: Sequence[str]) -> pd.DataFrame:
        """Return a frame's aligned columns, with `more` of its own."""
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
        for ours, theirs in self.premium_inputs.items():
            aligned[ours] = frame[theirs]
        if self.history is not None:
            for name, values in self.history.loc[frame.get(ROW, frame.index)].items():
                aligned[name] = values.to_numpy()
        return aligned
