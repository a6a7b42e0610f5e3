"""Finds by their values the columns that lead a claim to its row, where their headings do not."""

from functools import partial
from typing import get_args

import pandas as pd

from ctcore.errors import AmbiguityError, InputError, Question
from ctcore.portfolio.build.claims.row_periods import joins_on_time
from ctcore.portfolio.build.cover.exposure import key_codes
from ctcore.portfolio.mapping import DayOrigin
from ctcore.portfolio.partitions import pooling
from ctcore.portfolio.sources import day_numbers
from ctcore.portfolio.sources.typed_table import TypedTable
from ctcore.portfolio.spelling import key_text
from ctcore.portfolio.suggest.enquiry import Enquiry
from ctcore.portfolio.suggest.headings import says

_AFTER_THE_LOSS = r"report|notif|settl|clos|pai[dy]|pay|book|declar|melde|regle"


def key_by_values(policies: TypedTable, claims: TypedTable, policy: str, others: list[str]) -> str | None:
    """Return the join to the claims file's column of policy numbers. Ask if small numbers could match by chance."""
    numbers = key_text(policies.column(policy)).dropna().astype("str").unique()
    shares = {}
    for name in claims.frame.columns:
        values = pd.Series(key_text(claims.column(name)).dropna().unique(), dtype="str")
        # Codes and years have few values, however many claims there are.
        if name not in others and len(values) > min(len(numbers), len(claims.frame)) / 20:
            shares[name] = values.isin(numbers).mean()
    matching = sorted((name for name in shares if shares[name] > 0.5), key=lambda name: -shares[name])
    if len(matching) == 1 and policies.numeric_share(policy) < 0.5:
        return f"{policy}={matching[0]}"
    if not matching:
        return None
    wording = (
        f"Which column of {claims.table.name} holds the policy numbers that {policies.table.name} has in {policy}?"
    )
    choices = {
        ",".join([f"{policy}={name}", *others]): f"{name}: {shares[name]:.0%} of its values are among them"
        for name in matching
    }
    raise AmbiguityError(Question("join", wording, choices))


def no_keys(policies: TypedTable, claims: TypedTable) -> InputError:
    """Return the refusal of two files that have no key in common, with a few values of the likeliest columns."""

    def examples(table: TypedTable) -> str:
        names = sorted(table.frame.columns, key=lambda name: -table.column(name).nunique())[:4]
        values = {name: key_text(table.column(name).dropna().head(2)).astype("str").str[:40] for name in names}
        return "; ".join(f"{name} ({', '.join(shown)})" for name, shown in values.items())

    return InputError(
        "Say which columns join the claims file to the policies (--join POLICY_COLUMN=CLAIMS_COLUMN): no policy "
        f"numbers were found in both. {policies.table.name} has {examples(policies)}. {claims.table.name} has "
        f"{examples(claims)}."
    )


def find_loss_date(enquiry: Enquiry) -> None:
    """Find loss dates by their values, if a policy has rows for several periods and nothing else can choose one."""
    policies, claims, schema = enquiry.files.policies, enquiry.files.claims, enquiry.schema
    file, when = schema.claims_file, schema.cover.start or schema.time
    if not (claims and file and when) or file.loss_date or enquiry.asked.loss_date is not None or joins_on_time(schema):
        return
    keys = [policies.title(ours) for ours, _ in file.keys]
    if pooling.anywhere("periods", key_codes(policies, [*keys, when]).nunique() > key_codes(policies, keys).nunique()):
        enquiry.decide_on_sample(partial(_find_among_dates, when=when))


def _find_among_dates(enquiry: Enquiry, when: str) -> None:
    policies, claims, file = enquiry.files.policies, enquiry.files.claims, enquiry.schema.claims_file
    assert claims and file
    taken = [*(claims.title(theirs) for _, theirs in file.keys), file.amount, file.claim_id, file.report_date]
    free, years = [name for name in claims.frame.columns if name not in taken], _years(policies, when)
    dated = [name for name in free if _falls_in(_years(claims, name), years)]
    names = [name for name in dated if not _is_a_year(claims, name)]
    likely = [name for name in names if not says(name, _AFTER_THE_LOSS)]
    if len(likely) == 1:
        enquiry.settle(loss_date=likely[0])
    elif names:
        wording = f"A policy has rows for several periods. Which column of {claims.table.name} holds the date of loss?"
        raise AmbiguityError(Question("loss_date", wording, {name: name for name in names}))
    elif dated and _is_a_year(policies, when):
        _join_on_year(enquiry, when, dated)


def _join_on_year(enquiry: Enquiry, time: str, names: list[str]) -> None:
    join = enquiry.mapping.join or []
    likely = [name for name in names if not says(name, _AFTER_THE_LOSS)]
    if len(likely) == 1 and not enquiry.asked.join:
        enquiry.settle(join=[*join, f"{time}={likely[0]}"])
        return
    wording = f"A policy has rows for several years. Which column of the claims file says which {time} a claim is in?"
    raise AmbiguityError(Question("join", wording, {",".join([*join, f"{time}={name}"]): name for name in names}))


def _is_a_year(table: TypedTable, name: str) -> bool:
    return table.numeric_share(name) > 0.9 and bool(table.numbers(name).median() < 3_000)


def _years(table: TypedTable, name: str) -> list["pd.Series"]:
    """Return a column's years under each way of reading it, if it holds years or dates."""
    if (years := day_numbers.sure_years(table, name)) is not None:
        return [years]
    if table.looks_like_dates(name):
        return [table.dates(name).dt.year.dropna()]  # which asks in what order they are written
    if not day_numbers.could_be_dates(table, name):
        return []
    return [day_numbers.sample_dates(table, name, origin).dt.year.dropna() for origin in get_args(DayOrigin)]


def _falls_in(losses: list["pd.Series"], cover: list["pd.Series"]) -> bool:
    return any(lost.between(years.min(), years.max() + 1).mean() > 0.3 for lost in losses for years in cover)
