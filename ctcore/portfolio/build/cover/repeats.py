"""Rows of one policy that repeat or overlap: copies, mid-term adjustments, or other vehicles."""

import re

import numpy as np
import pandas as pd

from ctcore.errors import AmbiguityError, InputError
from ctcore.portfolio.build.cover.cover import DAY, Cover, from_dates, key_codes
from ctcore.portfolio.build.reconciliation import Ledger, Mask
from ctcore.portfolio.mapping import Mapping
from ctcore.portfolio.periods import DAYS_A_YEAR
from ctcore.portfolio.reasons import ADJUSTED, DUPLICATE, OVERLAP
from ctcore.portfolio.sources.parsing import Parser, words
from ctcore.wording import counted

# Fewer rows, or less of the exposure, are slips. More are how the file is kept, which only its owner knows.
FEW_ROWS, SMALL_SHARE = 3, 0.01
_VEHICLE = (
    r"^(veh\w*|car|risk|unit|item|lic\w*|fahrzeug|voertuig) ?(id|no|nb|nr|num|number|ref|seq)$|"
    r"^(\w+ )?(reg|registration|vrn|vrm|vin|plate|immat\w*|kennzeichen|kenteken|targa|matr[ií]cula)( no| number)?$"
)


def exclude_duplicates(ledger: Ledger, mapping: Mapping) -> None:
    policies = ledger.policies
    if not mapping.policy or mapping.duplicates == "keep":
        return
    shared = key_codes(policies, [mapping.policy]).duplicated(keep=False) & policies.column(mapping.policy).notna()
    copies = policies.frame[shared & ledger.used].duplicated().reindex(shared.index, fill_value=False).to_numpy()
    years = np.abs(ledger.exposure) * copies
    # Two rows that name the same vehicle cannot be two vehicles.
    if mapping.duplicates is None and _matters(ledger, years) and not _vehicle_columns(policies, mapping):
        raise AmbiguityError(
            f"{counted(copies.sum(), 'row')}, with {years.sum():,.0f} policy-years, repeat an earlier row of the same "
            "policy in every column. What are they?",
            "duplicates",
            {"keep": "Other vehicles that are alike: count them", "exclude": "Copies: leave them out"},
        )
    ledger.exclude(DUPLICATE, copies)


def settle_overlaps(ledger: Ledger, cover: Cover, mapping: Mapping, notes: list[str]) -> Cover:
    policies, start, stop = ledger.policies, cover.start, cover.stop
    if not mapping.policy or start is None or stop is None:
        return cover
    dated = (mapping.start, mapping.end)
    risk = list(dict.fromkeys([mapping.policy, *(policies.title(name) for name, _ in mapping.key_pairs)]))
    risk = [name for name in risk if name not in dated]
    known = ledger.used & policies.column(mapping.policy).notna().to_numpy()
    spans = _Spans(policies, start, stop)
    clashes = spans.overlapping(risk, known)
    if not clashes.any():
        return cover

    how = mapping.overlaps or ("keep" if mapping.duplicates == "keep" else "same-details")
    ends_twice = mapping.end_date == "inclusive" and how != "keep"
    if ends_twice and not _by_more_than_a_day(start, stop, key_codes(policies, risk), clashes):
        raise InputError("Each row ends on the day that the next begins, so the end date is exclusive, not inclusive.")
    details = [
        n for n in policies.frame.columns if n not in (*dated, mapping.exposure, mapping.claims, mapping.incumbent)
    ]
    if how == "adjustments":
        if mapping.duplicates != "keep":
            ledger.exclude(OVERLAP, spans.overlapping([*details, str(mapping.start)], known))
        cover = _adjusted(cover, spans, risk, known & ledger.used, mapping)
        ledger.shorten(ADJUSTED, cover.years)
        assert cover.stop is not None
        clashes = _Spans(policies, start, cover.stop).overlapping(risk, known & ledger.used)
    elif how == "exclude":
        ledger.exclude(OVERLAP, clashes)
    else:
        alike = spans.overlapping(details, known) & (how == "same-details")
        if mapping.overlaps is None:
            twice = cover.years - _adjusted(cover, spans, risk, known, mapping).years
            _ask(ledger, twice.fillna(0).to_numpy(), ledger.exposure * alike)
        ledger.exclude(OVERLAP, alike)
    if kept := int((clashes & ledger.used).sum()):
        notes.append(f"Kept {counted(kept, 'row')} overlapping other cover on the same policy, as other vehicles.")
    return cover


class _Spans:
    def __init__(self, policies: Parser, start: "pd.Series", stop: "pd.Series") -> None:
        self.policies, self.start = policies, start
        # Some hours' overlap at a renewal is only how its times were written.
        self.stop = stop.mask(stop - start > 7 * DAY, stop.dt.normalize())

    def in_order(self, names: list[str], among: Mask) -> pd.DataFrame:
        """The rows that share `names` with another, by `key` and then `start`."""
        key = self.policies.frame.loc[among, names].groupby(names, sort=False, dropna=False, observed=True).ngroup()
        rows = pd.DataFrame({"key": key, "start": self.start[among], "stop": self.stop[among]})
        return rows[rows["key"].duplicated(keep=False)].sort_values(["key", "start"], kind="stable")

    def overlapping(self, names: list[str], among: Mask) -> Mask:
        """Rows that start before an earlier row with the same `names` has ended."""
        rows = self.in_order(names, among)
        ended = rows.groupby("key")["stop"].cummax().groupby(rows["key"]).shift()
        return np.asarray((rows["start"] < ended).reindex(self.start.index, fill_value=False))


def _adjusted(cover: Cover, spans: _Spans, risk: list[str], among: Mask, mapping: Mapping) -> Cover:
    """The cover, if each row ends where the next for the same risk starts."""
    # A column of exposure that is already shorter than its dates has allowed for the change.
    whole = (cover.years > (spans.stop - spans.start) / DAY / DAYS_A_YEAR - 0.01) | from_dates(mapping)
    vehicle = _several_vehicles(spans.policies, mapping, spans.start)
    rows = spans.in_order(list(dict.fromkeys([*risk, *vehicle])), among)
    following = rows.groupby("key")["start"].shift(-1)
    following = following.where((following > rows["start"]) & (following < rows["stop"]))
    return cover.until(following.reindex(whole.index).where(whole))


def _ask(ledger: Ledger, twice: np.ndarray, alike: np.ndarray) -> None:
    """`twice` is the exposure that a later row also covers, and `alike` that of rows alike in all but dates."""
    choices = {
        "adjustments": "Mid-term adjustments: each replaces the earlier row from its start date",
        "keep": "Other vehicles: count them all",
    }
    if _matters(ledger, alike):
        choices["same-details"] = "Copies, where they are alike in all but dates: leave those out"
    elif not _matters(ledger, twice):
        return
    years = max(twice, alike, key=np.sum)
    raise AmbiguityError(
        f"{counted((years > 0).sum(), 'row')} overlap other cover on the same policy, by up to {years.sum():,.0f} "
        "policy-years in all. What are the later rows?",
        "overlaps",
        choices,
    )


def _matters(ledger: Ledger, years: np.ndarray) -> bool:
    return bool((years > 0).sum() >= FEW_ROWS and years.sum() > SMALL_SHARE * ledger.exposure[ledger.used].sum())


def _vehicle_columns(policies: Parser, mapping: Mapping) -> list[str]:
    """Those that tell a policy's vehicles apart: named so, and either differing within policies or nearly unique."""
    policy, found = key_codes(policies, [str(mapping.policy)]), []
    for name in policies.frame.columns:
        if re.search(_VEHICLE, words(name)) and name not in (mapping.vehicles, mapping.policy):
            column = policies.column(name)
            varies = key_codes(policies, [str(mapping.policy), name]).nunique() > 1.05 * policy.nunique()
            if column.notna().mean() > 0.95 and (varies or column.nunique() > 0.9 * policy.nunique()):
                found.append(name)
    return found


def _several_vehicles(policies: Parser, mapping: Mapping, start: "pd.Series") -> list[str]:
    """The columns that name vehicles, if policies start with several. If none does, a new one may be a replacement."""
    names = _vehicle_columns(policies, mapping)
    if not names:
        return []
    rows = pd.DataFrame({"policy": key_codes(policies, [str(mapping.policy)]), "start": start})
    together = rows.assign(vehicle=key_codes(policies, names)).drop_duplicates().duplicated(["policy", "start"])
    return names if together.mean() > SMALL_SHARE else []


def _by_more_than_a_day(start: "pd.Series", stop: "pd.Series", key: "pd.Series", clashes: Mask) -> bool:
    last_days = pd.MultiIndex.from_arrays([key, stop - DAY])
    return bool(pd.MultiIndex.from_arrays([key[clashes], start[clashes]]).isin(last_days).mean() < 0.9)
