"""Suggests the columns of cover, time, claims, policy numbers and the holdout, from their names and values."""

import re

from ctcore.errors import AmbiguityError, Question
from ctcore.portfolio.build.cover.exposure import LONGEST_YEARS, PER_YEAR
from ctcore.portfolio.partitions import pooling
from ctcore.portfolio.periods import DAYS_A_YEAR
from ctcore.portfolio.sources.day_numbers import could_be_dates
from ctcore.portfolio.sources.typed_table import TypedTable
from ctcore.portfolio.spelling import words
from ctcore.portfolio.suggest import headings
from ctcore.portfolio.suggest.cover.likely_units import headed_unit
from ctcore.portfolio.suggest.enquiry import Enquiry
from ctcore.portfolio.suggest.headings import says
from ctcore.portfolio.suggest.names import known_afterwards, without_a_role
from ctcore.portfolio.suggest.policy_column import find_policy
from ctcore.portfolio.suggest.values.calendar import is_calendar_year, numbers_periods_of
from ctcore.portfolio.suggest.values.shapes import MOST_ROWS

_NAMES = {
    "claims": r"^(n|no|nb|num|number)? ?(of )?(claims?|clms?) ?(n|no|nb|num|number|count|cnt)?s?$",
    "exposure": headings.TIME_ON_COVER,
    "start": r"start|begin|incept|effective|\bfrom\b",
    "end": r"\bend(?!ors)|end ?date|expir|\bto\b",
    "time": r"^((underwriting|uw|policy|accident|calendar|cal|cover) ?)?(year|yr|period|quarter|month|date)$",
    "loss_date": r"(loss|accident|incident|occur\w*|event|claim) ?(date|dt)|date ?of ?(loss|accident|incident|occur)",
    "claim_id": r"^claim ?(id|no|number|ref|reference|key)$",
}
_QUESTIONS = {
    "claims": "claim counts",
    "exposure": "exposure",
    "start": "the start of cover",
    "end": "the end of cover",
    "loss_date": "the date of loss",
}
_OF_A_POLICY = r"veh|\bcar\b|driver|member|item|risk|unit|cover|peril|section"  # which are numbered too
_HOLDOUT_WORDS = {"test", "holdout", "hold-out", "hold out"}
_LEARNING_WORDS = {"train", "training", "learn", "learning", "valid", "validation"}


def suggest_start(enquiry: Enquiry) -> None:
    _suggest_cover_date(enquiry, "start")


def suggest_end(enquiry: Enquiry) -> None:
    _suggest_cover_date(enquiry, "end")


def suggest_exposure(enquiry: Enquiry) -> None:
    """Take exposure from a column if there are no cover dates, and its unit from that column's heading."""
    mapping, policies = enquiry.mapping, enquiry.files.policies
    if not (mapping.start and mapping.end):
        fill_by_heading(enquiry, "exposure", policies)
    elif mapping.exposure is None and not (enquiry.asked.start or mapping.valuation_date):
        _check_dates_agree(policies, mapping.start, mapping.end)
    if enquiry.mapping.exposure and not mapping.exposure_unit:
        enquiry.settle(exposure_unit=_unit_in(enquiry.mapping.exposure))


def suggest_time(enquiry: Enquiry) -> None:
    """Order the rows by a column of years or dates that is headed as such, the start of cover, or the calendar year."""
    policies = enquiry.files.policies
    if enquiry.mapping.time is None:
        fill_by_heading(enquiry, "time", policies)
        time = enquiry.mapping.time
        if not (time and (policies.looks_like_dates(time) or policies.numeric_share(time) > 0.9)):
            years = (name for name in without_a_role(enquiry) if is_calendar_year(policies, name))
            enquiry.settle(time=enquiry.mapping.start or next(years, enquiry.mapping.start))


def suggest_period(enquiry: Enquiry) -> None:
    """With no other time, find a column that numbers each policy's periods. If it may number a class's, ask."""
    policies, policy = enquiry.files.policies, enquiry.schema.policy
    if enquiry.mapping.time or enquiry.asked.time is not None:
        return
    names = without_a_role(enquiry)
    # A row for each class and period makes a small file.
    classes = names if len(policies.frame) <= MOST_ROWS else []
    for key in [policy] if policy else classes:
        for name in (name for name in names if name != key and numbers_periods_of(policies, name, key)):
            if policy and not says(name, _OF_A_POLICY):
                enquiry.settle(time=name)
                return
            if not policy and not says(name, f"{_OF_A_POLICY}|{headings.PLACE}|{headings.CLASS}|{headings.MEASURE}"):
                wording = f"Each value of {key} comes once with each number in {name}. Does {name} number the periods?"
                choices = {name: "Yes: it is time, and not a factor", "": "No: it describes the risk"}
                raise AmbiguityError(Question("time", wording, choices))


def suggest_claims(enquiry: Enquiry) -> None:
    if not enquiry.files.claims:
        fill_by_heading(enquiry, "claims", enquiry.files.policies)


def suggest_policy(enquiry: Enquiry) -> None:
    if enquiry.mapping.policy is not None:
        return
    schema = enquiry.schema
    taken = [schema.cover.exposure, schema.cover.start, schema.cover.end, schema.time, schema.holdout.column]
    taken += [schema.incumbent, schema.incumbent_cost, schema.premium.total]
    taken += [*schema.audit_only, *schema.continuous, *known_afterwards(enquiry)]
    taken += schema.offers.prices if schema.offers else []
    factors = [*schema.factors, *schema.categorical]
    enquiry.settle(policy=find_policy(enquiry.files.policies, set(filter(None, taken)), factors, schema.time))


def suggest_holdout(enquiry: Enquiry) -> None:
    """Hold out by time if a date is given, by a column of "train" and "test" if there is one, or else at random."""
    mapping, policies = enquiry.mapping, enquiry.files.policies
    by, column, value = mapping.holdout, mapping.holdout_column, mapping.holdout_value
    if by is None and mapping.holdout_from:
        by = "time"
    if by in (None, "column") and not value:
        for name in [column] if column else policies.frame.columns:
            values = {str(each).lower() for each in policies.column(name).dropna().unique()[:5]}
            if len(values & _HOLDOUT_WORDS) == 1 and values & _LEARNING_WORDS:
                column, value = name, (values & _HOLDOUT_WORDS).pop()
    enquiry.settle(holdout=by or ("column" if column else "random"), holdout_column=column, holdout_value=value)


def fill_by_heading(enquiry: Enquiry, role: str, source: TypedTable, *, dated: bool = False) -> None:
    """Give an open role to the column that is headed like it, or to none. If several are, ask."""
    mapping = enquiry.mapping
    if getattr(mapping, role) is not None:
        return
    names = [
        name for name in named_like(role, source) if name not in (mapping.factors or []) + (mapping.outcomes or [])
    ]
    if dated:
        names = [name for name in names if source.looks_like_dates(name) or could_be_dates(source, name)]
    if role == "claims" and len(names) > 1:
        # The best guess is the one that is oftenest nil: "no claims" may be a discount's years.
        names = sorted(_counts_among(source, names), key=lambda name: -(source.numbers(name) == 0).mean())
    if len(names) > 1 and role in _QUESTIONS:
        wording = f"Which column of {source.table.name} holds {_QUESTIONS[role]}?"
        raise AmbiguityError(Question(role, wording, {name: name for name in names}))
    enquiry.settle(**{role: names[0] if names else ""})


def _suggest_cover_date(enquiry: Enquiry, role: str) -> None:
    """Fill in the start or the end, unless that would raise a question on which nothing turns."""
    policies = enquiry.files.policies
    if not (enquiry.mapping.exposure and len(named_like(role, policies)) > 1 and not enquiry.files.claims):
        fill_by_heading(enquiry, role, policies, dated=True)


def named_like(role: str, source: TypedTable) -> list[str]:
    return [name for name in source.frame.columns if re.search(_NAMES[role], words(name))]


def _unit_in(name: str) -> str | None:
    if headed_unit(name) not in (None, *PER_YEAR):
        return None  # such as hours a year
    return next((unit for unit in PER_YEAR if unit[:-1] in words(name)), None)


def _counts_among(source: TypedTable, names: list[str]) -> list[str]:
    """Drop the amounts, and any flag that only says whether another column is above zero."""
    values = {n: source.numbers(n) for n in names if source.numeric_share(n) > 0.9 and source.column(n).nunique() < 50}
    flags = [counts.clip(upper=1) for counts in values.values() if counts.max() > 1]
    return [name for name, counts in values.items() if not any(map(counts.equals, flags))]


def _check_dates_agree(policies: TypedTable, start: str, end: str) -> None:
    """Ask if a column of exposure contradicts the dates, which are otherwise preferred as the more exact."""
    for name in (name for name in named_like("exposure", policies) if policies.numeric_share(name) > 0.9):
        dated = (policies.dates(end) - policies.dates(start)).dt.days / DAYS_A_YEAR
        dated = dated.where(dated.abs() <= LONGEST_YEARS)  # not to 31/12/9999
        stated = policies.numbers(name) / PER_YEAR[_unit_in(name) or "years"]
        both = dated.notna() & stated.notna()
        if abs(stated[both].sum() - dated[both].sum()) > 0.01 * dated[both].sum():
            raise AmbiguityError(
                Question(
                    "exposure",
                    f"Column {name!r} adds up to {pooling.in_book(stated.sum())} years, but the cover dates to "
                    f"{pooling.in_book(dated.sum())}. Which is the exposure?",
                    {name: f"Column {name}", "": "The cover dates"},
                )
            )
