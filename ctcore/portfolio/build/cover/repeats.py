"""Rows of one policy that repeat or overlap: copies, mid-term adjustments, or other vehicles."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ctcore.errors import InputError
from ctcore.portfolio.build.cover.exposure import DAY, Cover, key_codes
from ctcore.portfolio.build.ledger import Ledger, Mask, Netting
from ctcore.portfolio.partitions import pooling
from ctcore.portfolio.periods import DAYS_A_YEAR
from ctcore.portfolio.reasons import ADJUSTED, DUPLICATE, OVERLAP
from ctcore.portfolio.schema import Schema
from ctcore.portfolio.sources.amounts import added_up
from ctcore.portfolio.sources.typed_table import TypedTable
from ctcore.portfolio.spelling import factorized, is_text
from ctcore.wording import counted

SMALL_PREMIUM = 0.5  # of the rate at which a term began: less is an additional premium, and no whole one
SURELY_WHOLE, SURELY_ADDITIONAL = 0.2, 0.75  # shares of the adjustments whose premium is that small
SAME_END = 3 * DAY
_FEW_FLEETS = 0.01  # of rows, that start together with another vehicle of their policy


@dataclass(frozen=True)
class Repetition:
    """How much exposure repeats other exposure, whatever was then done with it."""

    rows: int = 0
    years: float = 0.0
    all_years: float = 0.0  # that were in use when it was found

    @classmethod
    def of(cls, years: np.ndarray, ledger: Ledger) -> "Repetition":
        tally = int((years > 0).sum()), float(years.sum()), float(ledger.exposure[ledger.used].sum())
        return cls(*pooling.total("repetition", tally))


@dataclass(frozen=True)
class Overlaps:
    """The overlapping cover that was kept as other vehicles, or left out as copies."""

    covered_again: Repetition = Repetition()  # by a later row
    alike: Repetition = Repetition()  # in all but dates
    adjustments: pd.DataFrame | None = None  # as `find_adjustments` gives them, if they hold only additional premiums


def exclude_duplicates(ledger: Ledger, schema: Schema) -> Repetition:
    """Exclude the rows that repeat an earlier row of their policy in every column, and return how many did."""
    policies = ledger.policies
    if not schema.policy or schema.cover.duplicates == "keep":
        return Repetition()
    shared = pd.Series(_has_other_rows(policies.column(schema.policy)), policies.frame.index)
    copies = policies.frame[shared & ledger.used].duplicated().reindex(shared.index, fill_value=False).to_numpy()
    duplicates = Repetition.of(np.abs(ledger.exposure) * copies, ledger)
    ledger.exclude(DUPLICATE, copies)
    return duplicates


def _has_other_rows(policy: "pd.Series") -> Mask:
    codes = (policy.cat.codes.to_numpy(np.intp) if is_text(policy) else factorized(policy)[0]) + 1
    return np.asarray((np.bincount(codes)[codes] > 1) & (codes > 0))


def resolve_overlaps(
    ledger: Ledger, written: Cover, cover: Cover, schema: Schema, notes: list[str]
) -> tuple[Cover, Overlaps]:
    """Apply the schema's rule to the `cover` still in use. Return what it leaves, and what overlapped."""
    policies, start, stop, overlaps = ledger.policies, cover.start, cover.stop, Overlaps()
    if not schema.policy or start is None or stop is None:
        return cover, overlaps
    dated, risk = (schema.cover.start, schema.cover.end), _risk_columns(policies, schema)
    known = ledger.used & policies.column(schema.policy).notna().to_numpy()
    spans = _Spans(policies, start, stop)
    clashes = spans.overlapping(risk, known & _has_other_rows(policies.column(schema.policy)))
    if not pooling.anywhere("overlaps", clashes):
        return cover, overlaps

    how = schema.cover.overlaps
    ends_twice = schema.cover.end_date == "inclusive" and how != "keep"
    if ends_twice and not _by_more_than_a_day(start, stop, key_codes(policies, risk), clashes):
        raise InputError("Each row ends on the day that the next begins, so the end date is exclusive, not inclusive.")
    # Rows with different payrolls or sums insured are different risks, whatever else they share.
    length = schema.cover.exposure if schema.cover.is_time_on_cover else None
    measures = *dated, length, schema.incumbent, *schema.counts, *schema.outcomes
    details = [name for name in policies.frame.columns if name not in measures]
    if how == "adjustments":
        if schema.cover.duplicates != "keep":
            ledger.exclude(OVERLAP, spans.overlapping([*details, str(schema.cover.start)], known))
        if schema.premium.is_additional and schema.premium.whole:
            adjustments = find_adjustments(policies, written, schema, ledger.used)
            _replace_on_the_day(ledger, adjustments)
            overlaps = Overlaps(adjustments=adjustments)
        cover = _adjusted(cover, spans, risk, known & ledger.used, schema)
        ledger.shorten(ADJUSTED, cover.years)
        assert cover.stop is not None
        clashes = _Spans(policies, start, cover.stop).overlapping(risk, known & ledger.used)
    elif how == "exclude":
        ledger.exclude(OVERLAP, clashes)
    else:
        alike = spans.overlapping(details, known) & (how == "same-details")
        again = (cover.years - _adjusted(cover, spans, risk, known, schema).years).fillna(0).to_numpy()
        overlaps = Overlaps(Repetition.of(again, ledger), Repetition.of(ledger.exposure * alike, ledger))
        ledger.exclude(OVERLAP, alike)
    if kept := pooling.count("overlaps kept", clashes & ledger.used):
        others = other_risks(schema)
        notes.append(f"Kept {counted(kept, 'row')} overlapping other cover on the same policy, as {others}.")
    return cover, overlaps


def _risk_columns(policies: TypedTable, schema: Schema) -> list[str]:
    keys = schema.claims_file.keys if schema.claims_file else []
    names = dict.fromkeys([str(schema.policy), *(policies.title(name) for name, _ in keys)])
    return [name for name in names if name not in (schema.cover.start, schema.cover.end)]


def rows_by_risk(policies: TypedTable, cover: Cover, schema: Schema, among: Mask) -> pd.DataFrame:
    """Return the rows of each risk that has several, by its `key` and their `start`, with their `stop` and `place`."""
    assert cover.start is not None and cover.stop is not None
    names = [*_risk_columns(policies, schema), *_several_vehicles(policies, schema, cover.start)]
    among = among & (cover.stop > cover.start).to_numpy() & _has_other_rows(policies.column(str(schema.policy)))
    rows = _Spans(policies, cover.start, cover.stop).in_order(list(dict.fromkeys(names)), among)
    return rows.assign(place=cover.start.index.get_indexer(rows.index))


def find_adjustments(policies: TypedTable, cover: Cover, schema: Schema, among: Mask) -> pd.DataFrame:
    """Return each row that would adjust another in its term, by their places: `later` and `earlier`.

    `size` is its premium for a day, over that of the term's first row. A row that starts
    on the `same_day` as another is an adjustment only if that is small, since it may be another vehicle.
    """
    rows = rows_by_risk(policies, cover, schema, among)
    before = rows.groupby("key").shift()
    # A row that runs on beyond the earlier one is a renewal or a new policy, with a premium of its own.
    adjusts = (rows["start"] < before["stop"]) & (rows["stop"] <= before["stop"] + SAME_END)
    daily = added_up(policies, schema.premium.whole)[rows.index] / ((rows["stop"] - rows["start"]) / DAY)
    term = (~adjusts).cumsum()
    size = daily / daily.groupby(term).transform("first").where(lambda first: first > 0)
    same_day = rows["start"] == before["start"]
    links = pd.DataFrame({"later": rows["place"], "earlier": before["place"], "size": size, "same_day": same_day})
    small, at_inception = size < SMALL_PREMIUM, rows["start"] == rows.groupby(term)["start"].transform("first")
    # Policies may start with several vehicles, and some may be cheap.
    if pooling.anywhere("several at inception", adjusts & at_inception & ~small):
        small &= ~at_inception
    return links[adjusts & (~same_day | small)].astype({"earlier": int})


def _replace_on_the_day(ledger: Ledger, adjustments: pd.DataFrame) -> None:
    """Exclude each row that was adjusted on its first day, and pass its claims to the row that stands in its place."""
    links = adjustments[adjustments["same_day"]]
    run = (links["earlier"] != links["later"].shift()).cumsum()
    rows, heirs = links["earlier"].to_numpy(), links["later"].groupby(run).transform("last").to_numpy(int)
    np.add.at(ledger.counts, heirs, np.nan_to_num(ledger.counts[rows]))
    ledger.counts[rows] = 0
    if len(rows):
        ledger.history.append(Netting(rows, run.to_numpy(), ledger.exposure[rows], ledger.exposure[rows], heirs))
    ledger.exclude(ADJUSTED, np.isin(np.arange(len(ledger.used)), rows))


def other_risks(schema: Schema) -> str:
    """Name what a policy's further rows for the same dates would be."""
    return "other vehicles" if schema.cover.rate_unit.measure == "policy-years" else "other risks"


class _Spans:
    """Each row's time on cover, to be set against that of the other rows of its policy."""

    def __init__(self, policies: TypedTable, start: "pd.Series", stop: "pd.Series") -> None:
        self.policies, self.start = policies, start
        # Some hours' overlap at a renewal is only how its times were written.
        self.stop = stop.mask(stop - start > 7 * DAY, stop.dt.normalize())

    def in_order(self, names: list[str], among: Mask) -> pd.DataFrame:
        """The rows that share `names` with another, by `key` and then `start`."""
        columns = self.policies.frame.loc[among, names]
        # Grouping by a text column itself would sort out its categories, and a policy column has one for each policy.
        codes = pd.DataFrame(
            {name: column.cat.codes if is_text(column) else column for name, column in columns.items()}
        )
        key = codes.groupby(names, sort=False, dropna=False).ngroup()
        rows = pd.DataFrame({"key": key, "start": self.start[among], "stop": self.stop[among]})
        return rows[rows["key"].duplicated(keep=False)].sort_values(["key", "start"], kind="stable")

    def overlapping(self, names: list[str], among: Mask) -> Mask:
        """Rows that start before an earlier row with the same `names` has ended."""
        rows = self.in_order(names, among)
        ended = rows.groupby("key")["stop"].cummax().groupby(rows["key"]).shift()
        return np.asarray((rows["start"] < ended).reindex(self.start.index, fill_value=False))


def _adjusted(cover: Cover, spans: _Spans, risk: list[str], among: Mask, schema: Schema) -> Cover:
    """Return the cover, if each row ends where the next for the same risk starts."""
    # A column of exposure that is already shorter than its dates has allowed for the change.
    whole = cover.years > (spans.stop - spans.start) / DAY / DAYS_A_YEAR - 0.01
    whole |= schema.cover.from_dates or not schema.cover.is_time_on_cover
    vehicle = _several_vehicles(spans.policies, schema, spans.start)
    rows = spans.in_order(list(dict.fromkeys([*risk, *vehicle])), among)
    following = rows.groupby("key")["start"].shift(-1)
    following = following.where((following > rows["start"]) & (following < rows["stop"]))
    return cover.until(following.reindex(whole.index).where(whole))


def _several_vehicles(policies: TypedTable, schema: Schema, start: "pd.Series") -> list[str]:
    """Return the columns that name vehicles, if policies start with several. If not, a new one is a replacement."""
    names = schema.cover.vehicle_ids
    if not names:
        return []
    rows = pd.DataFrame({"policy": key_codes(policies, [str(schema.policy)]), "start": start})
    together = rows.assign(vehicle=key_codes(policies, names)).drop_duplicates().duplicated(["policy", "start"])
    return names if pooling.share("fleets", together) > _FEW_FLEETS else []


def _by_more_than_a_day(start: "pd.Series", stop: "pd.Series", key: "pd.Series", clashes: Mask) -> bool:
    last_days = pd.MultiIndex.from_arrays([key, stop - DAY])
    return pooling.share("by a day", pd.MultiIndex.from_arrays([key[clashes], start[clashes]]).isin(last_days)) < 0.9
