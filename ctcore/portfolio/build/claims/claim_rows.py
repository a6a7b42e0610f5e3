"""Says which policy, claim and peril each row of a claims file belongs to."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ctcore.arrays import Floats
from ctcore.errors import InputError
from ctcore.portfolio.build.claims.perils import read_perils
from ctcore.portfolio.build.cover.exposure import key_codes
from ctcore.portfolio.build.ledger import Mask
from ctcore.portfolio.partitions import pooling
from ctcore.portfolio.schema import ClaimsFileSchema, Schema
from ctcore.portfolio.sources.column_types import refuse
from ctcore.portfolio.sources.files import SourceFiles
from ctcore.portfolio.sources.typed_table import TypedTable
from ctcore.portfolio.spelling import key_text, relabel


@dataclass(frozen=True)
class ClaimRows:
    """A claims file's rows, keyed to the policy file's. Keys are equal where the rows join, and -1 where missing."""

    table: TypedTable
    policy_keys: np.ndarray
    claim_keys: np.ndarray
    claim: "pd.Series"  # a number that one claim's rows share

    def perils(self, file: ClaimsFileSchema) -> "pd.Series | None":
        return read_perils(self.table, file.peril_column, file.known_perils) if file.peril_column else None

    def counts(self, file: ClaimsFileSchema) -> Floats:
        """Return how many claims each row stands for, before a claim's further rows are set aside."""
        if not file.count:
            return np.ones(len(self.claim))
        counts = self.table.numbers(file.count)
        refuse(self.table, file.count, counts.isna(), "is blank or not a number", "Write 0 for no claims")
        refuse(self.table, file.count, (counts < 0) | (counts % 1 > 0), "is not a count", "It must count claims")
        return np.asarray(counts, dtype=float)

    def pairs(self) -> pd.DataFrame:
        """Return the place of each `claim` beside that of each policy `row` with the same key."""
        rows = pd.DataFrame({"key": self.policy_keys, "row": np.arange(len(self.policy_keys))}).query("key >= 0")
        return pd.DataFrame({"key": self.claim_keys, "claim": np.arange(len(self.claim))}).merge(rows, on="key")

    def for_counted_perils(self, file: ClaimsFileSchema) -> Mask:
        """Mark the rows of the one peril that is counted, or else all."""
        if not file.only_peril:
            return np.ones(len(self.claim), dtype=bool)
        if (perils := self.perils(file)) is None:
            raise InputError("To count one peril, say which column of the claims file holds perils (--peril-column).")
        if not pooling.anywhere("the one peril", chosen := key_text(perils) == file.only_peril.strip().lower()):
            names = ", ".join(perils.cat.categories[:20])
            raise InputError(f"No claim has the peril {file.only_peril!r}. The perils are: {names}.")
        return np.asarray(chosen)


def key_claim_rows(files: SourceFiles, schema: Schema) -> ClaimRows | None:
    """Return the claims file's rows with their keys, or None if there is no such file."""
    claims, file = files.claims, schema.claims_file
    if not claims:
        return None
    if not file:
        raise InputError("Say which columns join the claims file to the policies (--join).")
    for name in filter(None, [*(theirs for _, theirs in file.keys), file.claim_id]):
        claims.refuse_lost_cells(name)
    policy_keys, claim_keys = join_keys(files.policies, claims, file.keys, schema)
    # Rows with no claim number, or on different policies, are different claims.
    claim = pd.Series(np.arange(len(claim_keys)), claims.frame.index)
    if file.claim_id:
        numbers = pd.DataFrame({"id": key_codes(claims, [file.claim_id]), "key": claim_keys})
        claim = numbers.groupby(["id", "key"]).ngroup().where(claims.column(file.claim_id).notna(), -1 - claim)
    return ClaimRows(claims, policy_keys, claim_keys, claim)


def is_dated_key(policies: TypedTable, name: str, schema: Schema) -> bool:
    return policies.title(name) in (schema.cover.start, schema.cover.end) or policies.looks_like_dates(name)


def join_keys(
    policies: TypedTable, claims: TypedTable, keys: list[tuple[str, str]], schema: Schema
) -> tuple[np.ndarray, np.ndarray]:
    """Return one number for each row of either file, equal where the keys are; -1 where a key is missing."""
    columns = {}
    for ours, theirs in keys:
        if is_dated_key(policies, ours, schema):
            sides = [policies.dates(ours), claims.dates(theirs)]
            days = [side.dt.normalize() for side in sides]
            # One file may give times of day where the other does not.
            are_days = [
                pooling.everywhere("whole days", side.equals(day)) for side, day in zip(sides, days, strict=True)
            ]
            sides = days if any(are_days) else sides
        else:
            sides = [key_text(policies.column(ours)), key_text(claims.column(theirs))]
            # Excel drops leading zeros, perhaps from only one of the files.
            bare = [relabel(side, lambda levels: levels.str.replace(r"^0+(\d+)$", r"\1", regex=True)) for side in sides]
            stay_apart = pooling.everywhere("zeros mean nothing", bare[0].nunique() == sides[0].nunique())
            sides = [side.astype("str") for side in (bare if stay_apart else sides)]
        columns[ours] = pd.concat(sides, ignore_index=True)
    key = pd.DataFrame(columns).groupby(list(columns), sort=False).ngroup().fillna(-1).to_numpy(int)
    return key[: len(policies.frame)], key[len(policies.frame) :]
