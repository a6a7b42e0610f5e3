"""Settles whether columns for several years are a row's years of experience, or the history behind one year's."""

from contextlib import suppress
from dataclasses import replace

import pandas as pd

from ctcore.errors import AmbiguityError, InputError, Question
from ctcore.portfolio.mapping import NO_COUNTS
from ctcore.portfolio.partitions import pooling
from ctcore.portfolio.schema import PerilColumns
from ctcore.portfolio.sources.amounts import amount_columns
from ctcore.portfolio.sources.typed_table import TypedTable
from ctcore.portfolio.sources.wide.stacking import stacked, totals_of_years, without_columns
from ctcore.portfolio.sources.wide.year_columns import ROW_NUMBER, YearColumns
from ctcore.portfolio.spelling import folded
from ctcore.portfolio.suggest import headings
from ctcore.portfolio.suggest.cover.likely_units import headed_unit
from ctcore.portfolio.suggest.enquiry import Enquiry
from ctcore.portfolio.suggest.headings import says
from ctcore.portfolio.suggest.money.leaving_out import proves_usable
from ctcore.portfolio.suggest.policy_column import find_policy
from ctcore.portfolio.suggest.roles import named_like
from ctcore.wording import listed


def settle_year_columns(enquiry: Enquiry) -> None:
    """Make a row for each year, if that is what the columns mean. If in doubt, ask."""
    asked, policies = enquiry.asked, enquiry.files.policies
    layout = None if policies.table.years else YearColumns.among(policies.frame.columns)
    if asked.year_columns == "rows" and not policies.table.years:
        if not asked.columns:
            raise InputError(
                "No headings differ only in their years, as claims_2021 and claims_2022 do. So they cannot be read "
                "as rows (--year-columns)."
            )
        enquiry.asked = enquiry.mapping = asked.with_(year_columns=None)
    elif layout and asked.year_columns == "keep":
        _set_later_years_aside(enquiry, layout)
    elif layout:
        as_rows, is_sure = pooling.from_sample("experience", lambda: _are_experience(enquiry, layout))
        if not is_sure:
            raise AmbiguityError(_question(layout, as_rows=as_rows))
        if as_rows:
            enquiry.files = replace(enquiry.files, policies=stacked(policies, layout, enquiry.notes))
            enquiry.asked = asked.with_(year_columns="rows")
    if enquiry.files.policies.table.years:
        _settle_time_and_policy(enquiry)


def _named_outcomes(enquiry: Enquiry) -> list[str]:
    """Return the policy file's columns of claims that the user named, as they wrote them."""
    asked = enquiry.asked
    names = [name for peril in PerilColumns.parsed(asked.perils) for name in (peril.count, peril.amount)]
    names += [] if enquiry.files.claims else [asked.claims, asked.amount]
    return [part.strip() for name in names if name and name != NO_COUNTS for part in name.split("+")]


def _are_experience(enquiry: Enquiry, layout: YearColumns) -> tuple[bool, bool]:
    """Return whether the years are likelier to be experience than history, and whether that is sure."""
    policies, asked = enquiry.files.policies, enquiry.asked
    named = [*_named_outcomes(enquiry), *filter(None, [asked.exposure] if enquiry.files.claims else [])]
    if any(not policies.has(name) and folded(name) in map(folded, layout.yearly) for name in named):
        return True, True
    if named:
        # The last year's claims may be modelled on those before, but not an earlier year's on those after.
        return False, not any(layout.after(year) for name in named if (year := layout.year_of(name)))

    families = {name: list(by_year.values()) for name, by_year in layout.yearly.items() if len(by_year) > 1}
    claims = [name for name in families if says(name, headings.OUTCOME) and not says(name, headings.HISTORY)]
    like_claims = [name for name, columns in families.items() if _are_mostly_nil(policies, columns)]
    cover = [
        name for name in families if says(name, headings.TIME_ON_COVER) or headed_unit(name) not in (None, "units")
    ]
    cover = [name for name in cover if not says(name, rf"{headings.HISTORY}|\b(age|licen\w+|held)\b")]
    like_cover = [
        name for name, columns in families.items() if name not in like_claims and _are_years(policies, columns)
    ]
    totals = totals_of_years(policies, layout)
    plain = [name for name in policies.frame.columns if not layout.year_of(name) and name not in totals]
    has_plain_cover = any(name in plain for name in named_like("exposure", policies))
    if enquiry.files.claims:
        has_dates = any(policies.looks_like_dates(name) for name in named_like("end", policies) if name in plain)
        if has_plain_cover or has_dates or not (cover or like_cover):
            return False, True
        return True, any(says(name, headings.TIME_ON_COVER) for name in cover)
    if not (claims or like_claims) or any(name in plain for name in named_like("claims", policies)):
        return False, True
    rivals = [name for name in plain if _are_mostly_nil(policies, [name])]
    if claims:
        rivals = [name for name in rivals if says(name, headings.OUTCOME) and not says(name, headings.HISTORY)]
    if has_plain_cover:
        return False, False
    return bool(claims or cover or like_cover), bool((cover or like_cover) and not rivals)


def _values(policies: TypedTable, columns: list[str]) -> "pd.Series":
    """Return the numbers in some columns, or none if they are not columns of numbers."""
    with suppress(InputError):
        if all(policies.numeric_share(name) > 0.9 for name in columns):
            return pd.concat([policies.numbers(name) for name in columns], ignore_index=True).dropna()
    return pd.Series(dtype=float)


def _are_mostly_nil(policies: TypedTable, columns: list[str]) -> bool:
    values = _values(policies, columns)
    return bool(0.5 < (values == 0).mean() < 1 and (values < 0).mean() < 0.01)


def _are_years(policies: TypedTable, columns: list[str]) -> bool:
    values = _values(policies, columns)
    return bool(values.between(0, 1.1).mean() > 0.99 and values.between(0.99, 1.01).mean() > 0.1)


def _question(layout: YearColumns, *, as_rows: bool) -> Question:
    examples = [column for by_year in layout.yearly.values() if len(by_year) > 1 for column in by_year.values()]
    choices = {
        "rows": "Years of experience: make a row for each policy and year",
        "keep": "History: each row is one period of cover, and earlier years may be factors",
    }
    wording = f"The file has a column for each year: {listed(examples, 6)}. What are they?"
    return Question("year_columns", wording, choices if as_rows else dict(reversed(choices.items())))


def _set_later_years_aside(enquiry: Enquiry, layout: YearColumns) -> None:
    """Take out the columns for years after the one that is modelled, since none was known at its start."""
    years = [year for name in _named_outcomes(enquiry) if (year := layout.year_of(name))]
    if years and (later := layout.after(max(years))):
        enquiry.files = replace(enquiry.files, policies=without_columns(enquiry.files.policies, later))
        enquiry.notes.append(f"Set aside {listed(later, 12)}, as known only after {max(years)}.")


def _settle_time_and_policy(enquiry: Enquiry) -> None:
    """Order the rows by their year, and tie a row's years together by its policy number or else by its own."""
    policies, asked = enquiry.files.policies, enquiry.asked
    years, yearly, policy = policies.table.years, policies.table.yearly, asked.policy
    if policy is None:
        # Among the file's own rows, where a policy's details do not repeat. If it is in doubt, it is asked later.
        with suppress(AmbiguityError):
            own_rows = policies.with_rows(slice(None, None, len(years)))
            policy = pooling.from_sample("policy", lambda: find_policy(own_rows, yearly, asked.factors or [], None))
    if policy in ("", ROW_NUMBER):
        policy, numbers = ROW_NUMBER, policies.file_rows(policies.frame.index)
        policies = policies.with_column(ROW_NUMBER, pd.Series(numbers, policies.frame.index, dtype=float))
        enquiry.files = replace(enquiry.files, policies=policies)
    changes: dict[str, object] = {"policy": policy, "time": asked.time or yearly[0]}
    starts, ends = (named_like(role, policies) for role in ("start", "end"))
    has_own_exposure = asked.exposure or {*named_like("exposure", policies)} & {*yearly}
    if not {*starts} & {*yearly} and (has_own_exposure or not (ends or asked.end)):
        # A policy's one inception date says nothing about its later years.
        changes |= {"start": asked.start or "", "end": asked.end or ""}
    enquiry.asked = enquiry.mapping = asked.with_(**changes)


def check_yearly_roles(enquiry: Enquiry) -> None:
    """Keep a column that is not by year from being added up once for each year."""
    policies, schema = enquiry.files.policies, enquiry.schema
    if not policies.table.years:
        return
    if (name := schema.cover.exposure) and name not in policies.table.yearly and not schema.cover.is_stock:
        if enquiry.asked.exposure:
            _refuse_plain(
                policies,
                [name],
                "If each year is a whole one, name no exposure, and say so (--exposure '' --each-row year)",
            )
        enquiry.settle(exposure="", exposure_unit=None)
    if not enquiry.files.claims:
        _refuse_plain(policies, schema.counts, "Name the claims that are by year (--claims)")
        proves_usable(enquiry, "amount", _check_amounts)
    if enquiry.mapping.premium_is != "annual":
        proves_usable(enquiry, "premium", _check_premium)
        proves_usable(enquiry, "peril_premiums", _check_premium)


def _check_amounts(enquiry: Enquiry) -> None:
    policies = enquiry.files.policies
    names = [name for amount in enquiry.schema.amounts for name in amount_columns(policies, amount)]
    _refuse_plain(policies, names, "Give a column for each year, or import without it (--amount '')")


def _check_premium(enquiry: Enquiry) -> None:
    remedy = "If it is what each year cost, name it, and say that it is annual (--premium-is annual)"
    _refuse_plain(enquiry.files.policies, enquiry.schema.premium.whole, remedy)


def _refuse_plain(policies: TypedTable, names: list[str], remedy: str) -> None:
    if plain := [name for name in names if name not in policies.table.yearly]:
        raise InputError(f"Column {plain[0]!r} is not by year, so it would be counted once for each. {remedy}.")
