"""Lets a rate book take the columns that its derived factors come from, which are those that an engine has."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ctcore.models.manual.factors import Factor, first_rows
from ctcore.portfolio.options.derivations import Derivation
from ctcore.tariff.rate_book import RateBook


def on_source_columns(book: RateBook, derived: list[Derivation]) -> RateBook:
    """Spread each grouping's table over the levels that it groups, and note the formula of each ratio and age."""
    derived = [each for each in derived if each.name in {factor.name for factor in book.factors}]
    for grouping in (each for each in derived if each.is_grouping):
        book = _ungrouped(book, grouping)
    return replace(book, formulas=[each for each in derived if not each.is_grouping])


def _ungrouped(book: RateBook, grouping: Derivation) -> RateBook:
    t = [factor.name for factor in book.factors].index(grouping.name)
    grouped, group_of = book.factors[t], grouping.group_of
    levels = sorted({*grouped.levels, *group_of})
    added = len(levels) - len(grouped.levels)
    prefixes = {key: row + added for key, row in grouped.parents.prefixes.items()}
    parents = grouped.parents.model_copy(update={"prefixes": prefixes})
    source = Factor(name=grouping.columns[0], kind="categorical", levels=levels, parents=parents)

    # The row of the grouped table behind each of the new one's, and the same for all the tables stacked.
    groups = pd.Series([group_of.get(level, level) for level in levels], dtype=object)
    rows = np.append(grouped.rows_of(groups), np.arange(len(grouped.levels), grouped.n_rows)).astype(np.intp)
    start, every = first_rows(book.factors)[t], np.arange(len(book.relativities))
    stacked = np.concatenate([every[:start], start + rows, every[start + grouped.n_rows :]])
    pairs = [
        replace(
            table,
            first=table.first[rows] if table.pair[0] == t else table.first,
            second=table.second[rows] if table.pair[1] == t else table.second,
        )
        for table in book.pairs
    ]
    networks = [
        (k, replace(network, weights=network.weights[:, stacked], values=network.values[:, stacked]))
        for k, network in book.networks
    ]
    factors = [*book.factors[:t], source, *book.factors[t + 1 :]]
    return replace(book, factors=factors, relativities=book.relativities[stacked], pairs=pairs, networks=networks)
