"""Time on cover: exposure from a column or from dates, and the rows whose cover cannot be used."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ctcore.errors import AmbiguityError, InputError
from ctcore.portfolio.mapping import Mapping
from ctcore.portfolio.parsing import Parser
from ctcore.portfolio.reconciliation import Ledger, Mask
from ctcore.portfolio.tidying import is_text, relabel
from ctcore.wording import counted

DAYS_A_YEAR = 365.25
LONGEST_YEARS = 50  # longer cover is a placeholder, such as an end date of 31/12/9999
PER_YEAR = {"years": 1.0, "months": 12.0, "days": DAYS_A_YEAR}
_DAY = pd.Timedelta(days=1)


@dataclass(frozen=True)
class Cover:
    years: "pd.Series"
    start: "pd.Series | None" = None
    stop: "pd.Series | None" = None  # the first day off cover


def read_cover(policies: Parser, mapping: Mapping) -> Cover:
    start = stop = None
    if mapping.start and mapping.end:
        start = policies.dates(mapping.start)
        stop = policies.dates(mapping.end) + _DAY * int(mapping.end_date == "inclusive")
        if (cutoff := cutoffs(mapping)[0]) is not None:
            # Cover with no end date is still running.
            stop = stop.mask(policies.blank(mapping.end) | (stop.dt.year > 2900), cutoff)
    if mapping.exposure:
        amounts = policies.numbers(mapping.exposure)
        if not mapping.exposure_unit and amounts.median() > 3:
            raise AmbiguityError(
                f"Column {mapping.exposure!r} is typically {amounts.median():g}. In what unit is it?",
                "exposure_unit",
                {unit: unit.capitalize() for unit in PER_YEAR},
            )
        return Cover(amounts / PER_YEAR[mapping.exposure_unit or "years"], start, stop)
    if start is None or stop is None:
        raise InputError("Say which column holds exposure, or which two hold the cover's start and end dates.")
    if mapping.end_date is None and _look_inclusive(start, stop) and (stop - start).median() < 300 * _DAY:
        raise AmbiguityError(
            "Most rows end the day before a month is up. Is the end date itself a day on cover?",
            "end_date",
            {"inclusive": "Yes", "exclusive": "No"},
        )
    years = (stop - start) / _DAY / DAYS_A_YEAR
    return Cover(years.where(years.abs() <= LONGEST_YEARS), start, stop)


def _look_inclusive(start: "pd.Series", stop: "pd.Series") -> bool:
    return bool(((stop + _DAY).dt.day == start.dt.day).mean() > 0.8)


def cutoffs(mapping: Mapping) -> tuple[pd.Timestamp | None, pd.Timestamp | None]:
    """The first day that is not yet earned, and the first that is immature."""
    if mapping.valuation_date is None:
        if mapping.immature_months or mapping.needs_valuation_date:
            raise InputError("Give this extract's valuation date: its mapping cuts cover off there.")
        return None, None
    if mapping.exposure or not (mapping.start and mapping.end):
        # A column of exposure may be earned already, and would then be cut twice.
        raise InputError("With a valuation date, exposure must come from the cover's dates, and not from a column.")
    unearned = pd.Timestamp(mapping.valuation_date) + _DAY
    return unearned, unearned - pd.DateOffset(months=mapping.immature_months) if mapping.immature_months else None


def exclude_bad_cover(ledger: Ledger, cover: Cover, mapping: Mapping, notes: list[str]) -> None:
    policies = ledger.policies
    if mapping.exposure:
        ledger.exclude("Exposure missing or not a number", cover.years.isna())
    else:
        ledger.exclude("Bad date", cover.years.isna())
    ledger.exclude("Zero or negative exposure", cover.years <= 0)
    if mapping.policy and mapping.duplicates == "exclude":
        repeated = (
            key_codes(policies, [mapping.policy]).duplicated(keep=False) & policies.column(mapping.policy).notna()
        )
        ledger.exclude("Duplicate row", policies.frame[repeated].duplicated().reindex(repeated.index, fill_value=False))
    if cover.start is None or cover.stop is None:
        return
    if mapping.valuation_date or mapping.loss_date:
        ledger.exclude("Bad date", cover.start.isna() | cover.stop.isna())
    if mapping.end_date is None and not mapping.exposure and _look_inclusive(cover.start, cover.stop):
        notes.append(
            "Most rows end the day before an anniversary. If that day is on cover, say that end dates are inclusive."
        )
    if mapping.policy:
        _exclude_overlaps(ledger, cover.start, cover.stop, mapping, notes)
    if mapping.valuation_date and not mapping.loss_date:
        notes.append("The claims have no loss dates, so all are taken to have happened by the valuation date.")
    for reason, cutoff in zip(("After the valuation date", "Immature months"), cutoffs(mapping), strict=True):
        if cutoff is None:
            continue
        if reason == "Immature months" and not mapping.loss_date:
            # With no loss dates, a row's claims cannot be parted between its mature and immature days.
            ledger.exclude(reason, cover.stop > cutoff)
        else:
            ledger.shorten(reason, cover.years.mask(cover.stop > cutoff, (cutoff - cover.start) / _DAY / DAYS_A_YEAR))


def key_text(column: "pd.Series") -> "pd.Series":
    """A key as lower-case text, so that 7, 7.0 and "7" match."""
    if not is_text(column):
        codes, values = pd.factorize(column)
        names = pd.Series(values).astype(
            "int64" if column.dtype.kind == "f" and (values % 1 == 0).all() else values.dtype
        )
        column = pd.Series(
            pd.Categorical.from_codes(codes, pd.Index(names.astype("str"))), column.index, name=column.name
        )
    return relabel(column, lambda levels: levels.str.lower().str.replace(r"^(\d+)\.0+$", r"\1", regex=True))


def key_codes(source: Parser, names: list[str]) -> "pd.Series":
    columns = {name: source.column(name) for name in names}
    keys = pd.DataFrame({name: key_text(c).cat.codes if is_text(c) else c for name, c in columns.items()})
    return keys.groupby(names, sort=False, dropna=False).ngroup()


def _exclude_overlaps(
    ledger: Ledger, start: "pd.Series", stop: "pd.Series", mapping: Mapping, notes: list[str]
) -> None:
    policies = ledger.policies
    assert mapping.policy
    dated = (mapping.start, mapping.end)
    risk = list(dict.fromkeys([mapping.policy, *(policies.title(name) for name, _ in mapping.key_pairs)]))
    risk = [name for name in risk if name not in dated]

    def overlapping(names: list[str], among: Mask) -> Mask:
        """Rows that start before an earlier row with the same `names` has ended."""
        key = policies.frame.loc[among, names].groupby(names, sort=False, dropna=False, observed=True).ngroup()
        rows = pd.DataFrame({"key": key, "start": start[among], "stop": stop[among]})
        rows = rows[rows["key"].duplicated(keep=False)].sort_values(["key", "start"], kind="stable")
        ended = rows.groupby("key")["stop"].cummax().groupby(rows["key"]).shift()
        return np.asarray((rows["start"] < ended).reindex(start.index, fill_value=False))

    known = ledger.used & policies.column(mapping.policy).notna().to_numpy()
    clashes = overlapping(risk, known)
    if clashes.any() and mapping.overlaps != "keep":
        if mapping.end_date == "inclusive" and not _by_more_than_a_day(start, stop, key_codes(policies, risk), clashes):
            raise InputError(
                "Each row ends on the day that the next begins, so the end date is exclusive, not inclusive."
            )
        details = [
            n for n in policies.frame.columns if n not in (*dated, mapping.exposure, mapping.claims, mapping.incumbent)
        ]
        ledger.exclude("Overlapping cover", clashes if mapping.overlaps == "exclude" else overlapping(details, known))
    if kept := int((clashes & ledger.used).sum()):
        notes.append(
            f"Kept {counted(kept, 'row')} overlapping other cover on the same policy, as it may be for another vehicle."
        )


def _by_more_than_a_day(start: "pd.Series", stop: "pd.Series", key: "pd.Series", clashes: Mask) -> bool:
    last_days = pd.MultiIndex.from_arrays([key, stop - _DAY])
    return bool(pd.MultiIndex.from_arrays([key[clashes], start[clashes]]).isin(last_days).mean() < 0.9)
