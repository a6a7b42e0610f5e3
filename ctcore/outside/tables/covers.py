"""Settles a tariff's covers, the base rate of each, and which tables apply to it."""

import math
import re

from ctcore.errors import AmbiguityError, InputError
from ctcore.outside.context import Choices, FileContext, answer_for, name_key
from ctcore.outside.tables.axes import ask_decimal
from ctcore.outside.tables.bases import BaseEntry
from ctcore.outside.tables.figures import holds_rates, refuse_fault
from ctcore.outside.tables.grids import GridCell, readings_of
from ctcore.outside.tables.headings import VERSION, mentions, says
from ctcore.outside.tables.layouts import WrittenTable
from ctcore.portfolio.spelling import words
from ctcore.wording import capitalised, listed


def with_given(entries: list[BaseEntry], context: FileContext) -> list[BaseEntry]:
    """Return the file's base rates, with any that the user gave in place of those for the same covers."""
    given = []
    for answer in context.options.base:
        cover, _, rate = (part.strip() for part in answer.rpartition("="))
        if "point" not in (readings := readings_of([rate])[rate]):
            raise InputError(f"Give a base rate as a number, or as COVER=RATE, not as {answer!r}.")
        given.append(BaseEntry(cover, GridCell(rate, {"point": readings["point"]}), "the entry that you typed", ""))
    replaced = {name_key(entry.cover) for entry in given}
    kept = [entry for entry in entries if not given or (entry.cover and not replaced & {"", name_key(entry.cover)})]
    if len(kept) < len(entries):
        context.note(f"The base rate at {next(e.where for e in entries if e not in kept)} gave way to the one given.")
    return [entry for entry in kept if not context.is_ignored(entry.cover)] + given


def amount_of(entry: BaseEntry, mark: str | None, context: FileContext) -> float:
    refuse_fault(entry.cell, entry.where)
    readings = entry.cell.readings
    if not mark and len(set(readings.values())) > 1:
        ask_decimal(entry.cell.text, entry.where, context)
    amount = readings.get(mark or "point", next(iter(readings.values())))
    has_logs = amount <= 0 or any(answer.endswith("=log") for answer in context.options.figures)
    if mentions(entry.wording, "estimate|log|beta") or (has_logs and mentions(entry.wording, "intercept|constant")):
        if (kind := answer_for(context.options.figures, "base")) is None:
            wording = f"The base at {entry.where} is {entry.cell.text}. Is that the base rate, or its logarithm?"
            context.ask_about("base", "figures", wording, {"log": "Its logarithm", "relativity": "The rate itself"}, {})
        amount = amount if kind == "relativity" else math.exp(min(amount, 700))
    if amount <= 0:
        raise InputError(f"{capitalised(entry.where)} has {entry.cell.text}, but a base rate must be above nil.")
    return amount


def base_rates(
    entries: list[BaseEntry], tables: list[WrittenTable], mark: str | None, context: FileContext
) -> dict[str, float]:
    """Return the base rate of each cover."""
    first: dict[str, BaseEntry] = {}
    for entry in entries:
        earlier = first.setdefault(name_key(entry.cover), entry)
        if amount_of(earlier, mark, context) != amount_of(entry, mark, context):
            raise InputError(
                f"There are two base rates: {earlier.cell.text} at {earlier.where}, and {entry.cell.text} at "
                f"{entry.where}. Name the cover of each, or give the right base rate yourself (--base)."
            )
    if "" in first and len(first) > 1:
        raise InputError(
            f"The base rate at {first[''].where} names no cover, though others do. Name it, or give each base rate "
            "yourself (--base)."
        )
    names = [entry.cover for entry in first.values()]
    if len(names) > 1 and any(says(name, VERSION) for name in names):
        _ask_only_one(
            names, f"There are base rates for {listed(map(repr, names), 12)}. Which is the tariff's?", context
        )
    elif len(names) > 1:
        context.note(f"The rate is the sum of these covers: {listed(names, 20)}.")
    if first:
        return {entry.cover: amount_of(entry, mark, context) for entry in first.values()}
    if of_rates := [table for table in tables if holds_rates(table)]:
        context.note(f"The base rates are by {of_rates[0].name}, so they are held as its relativities on a base of 1.")
        return dict.fromkeys([table.cover for table in of_rates], 1.0)
    covers = list(dict.fromkeys(table.cover for table in tables if table.cover))
    how = f", as COVER=RATE for each of {listed(covers, 12)} (--base)" if len(covers) > 1 else " (--base RATE)"
    fault = f'{context.file} has no base rate. Add a row labelled "Base rate", or give it yourself{how}.'
    raise AmbiguityError(*context.questions.values(), obstacle=fault) if context.questions else InputError(fault)


def covers_of(table: WrittenTable, tables: list[WrittenTable], covers: list[str], context: FileContext) -> list[int]:
    """Return the places of the covers that a table applies to."""
    every, keys = list(range(len(covers))), list(map(name_key, covers))
    named = answer_for(context.options.covers, table.cover) or table.cover
    if named.lower() == "all":
        return every
    if name_key(named) in keys and named:
        return [keys.index(name_key(named))]
    if named != table.cover:
        raise InputError(f"There is no base rate for {named!r}. The covers are {listed(covers, 12) or 'not named'}.")
    siblings = [other for other in tables if (other.name, other.titles) == (table.name, table.titles)]
    if covers == [""]:
        if len(siblings) > 1:
            _ask_which_column(siblings, context)
        is_one_of_many = len({name_key(other.cover) for other in tables if other.cover}) > 1
        if len(siblings) > 1 or not named or not is_one_of_many:
            return every
    for text in [named] if named else table.titles:
        phrase = words(text)
        places = [k for k in every if covers[k] and mentions(phrase, re.escape(words(covers[k])))]
        if len(places) == 1 or (places and named):
            return places
    if not named or (len(covers) == 1 and covers[0] and len(siblings) == 1):
        return every
    wording = (
        f"The relativities for {table.cover!r} ({table.entries[0].where}) have no base rate of that name. Which cover "
        f"are they for? If it is another, give its base rate, as {table.cover}=RATE (--base)."
    )
    taken = {name_key(other.cover) for other in siblings}
    choices = {cover: cover for cover in sorted(covers, key=lambda cover: name_key(cover) in taken) if cover}
    ignored: Choices = {f"{table.cover}=": ("None: leave them out", {"ignore": [table.cover]})}
    context.ask_about(table.cover, "covers", wording, choices | {"all": "Every cover"}, ignored)
    return every


def _ask_which_column(siblings: list[WrittenTable], context: FileContext) -> None:
    names = [table.cover or table.heading for table in siblings]
    where = siblings[0].entries[0].where
    if len(set(names)) < len(names) or not all(names):
        raise InputError(f"The table at {where} has several columns of figures. Give each a heading of its own.")
    wording = (
        f"The table at {where} has figures for {listed(map(repr, names), 12)}, but there is one base rate. Which are "
        "the tariff's? If they are covers, give each a base rate, as COVER=RATE (--base)."
    )
    _ask_only_one(names, wording, context)


def _ask_only_one(names: list[str], wording: str, context: FileContext) -> None:
    choices: Choices = {}
    for name in names:
        others = [other for other in names if other != name]
        choices[", ".join(others)] = (f"Only {name}", {"ignore": others})
    context.ask("ignore", wording, choices)
