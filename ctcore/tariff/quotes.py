"""Made-up quotes with which to test an engine, so that no real policy leaves in an export."""

from typing import Any

import numpy as np
import pandas as pd

from ctcore.models.manual.factors import Factor
from ctcore.portfolio.columns import ADD_ON_PREMIUM, CURRENT
from ctcore.tariff.rate_book import RateBook
from ctcore.tariff.writers.listing import as_typed

COUNT = 200
YEAR_OF_COVER = 2030.0
UNSEEN = "AN UNSEEN LEVEL"


def made_up(book: RateBook, typical_prior: float = 1.0) -> pd.DataFrame:
    """Return made-up quotes for a rate book.

    Missing and unseen values, the edges of bands, and renewals either side of each limit are among them.
    """
    random = np.random.default_rng(0)
    quotes = pd.DataFrame({factor.name: _values(factor, random) for factor in book.factors})
    for factor, table in zip(book.factors, book.tables, strict=True):
        values = quotes[factor.name]
        if (no_price := np.isnan(table.sum(1))[factor.rows_of(values)]).any():
            quotes.loc[no_price, factor.name] = np.resize(values[~no_price], no_price.sum())
    for formula in book.formulas:
        # Unless they are factors too, its columns are given values that lead back to those just made up.
        (first, second), value = formula.columns, quotes.pop(formula.name)
        if formula.kind == "ratio":
            quotes[second] = quotes.get(second, pd.Series(np.resize([2.0] * 19 + [0.0], COUNT)))
            quotes[first] = quotes.get(first, value * quotes[second])
        else:
            quotes[first] = quotes.get(first, YEAR_OF_COVER)
            quotes[second] = quotes.get(second, quotes[first] - value.round().clip(-100, 200))
    if book.prior_col:
        quotes[book.prior_col] = _short(typical_prior * np.linspace(0.5, 2, COUNT))
    for stage in book.history.stages if book.history else ():
        expected = stage.kappa * random.lognormal(-0.5, 1, COUNT)
        actual = expected * random.exponential(1.5, COUNT) * (np.arange(COUNT) % 4 != 1)
        for name, values in zip(stage.inputs, (actual, expected), strict=True):
            quotes[name] = pd.Series(_short(values)).mask(np.arange(COUNT) % 5 == 4)  # a new risk
    if book.needs_current:
        offered = book.prices(quotes.assign(**{CURRENT: np.nan}))
        current = pd.Series(_short(offered * random.lognormal(0, 0.3, COUNT)))
        quotes[CURRENT] = current.mask(np.arange(COUNT) % 3 == 2)
    if ADD_ON_PREMIUM in book.other_inputs:
        quotes[ADD_ON_PREMIUM] = pd.Series(random.uniform(5, 100, COUNT).round(2)).mask(np.arange(COUNT) % 4 == 3)
    return quotes.assign(quote_id=np.arange(COUNT))


def _values(factor: Factor, random: np.random.Generator) -> "pd.Series":
    """Return one factor's values. The first quote's is an ordinary one."""
    if factor.kind == "categorical":
        starts = [key.partition(":") for key in factor.parents.prefixes]
        new_codes = [start.ljust(int(length), "Z") for length, _, start in starts]
        return _mixed(factor.levels or [UNSEEN], [[None], [UNSEEN], new_codes or [UNSEEN]], random)
    edges = np.array([as_typed(cut) for cut in factor.cuts] or [0.0])
    beyond = [edges[0] - 1, edges[-1] + 1]
    inside = random.uniform(edges[:-1], edges[1:]) if len(edges) > 1 else np.array(beyond)
    return _mixed(_short(inside), [[np.nan], _short(np.array([*beyond, 1e9])), edges.tolist()], random).astype(float)


def _mixed(usual: list[Any], unusual: list[list[Any]], random: np.random.Generator) -> "pd.Series":
    """Return usual values mixed with a few of each unusual kind. Each usual one comes up once before any twice."""
    few = COUNT // 20
    values = list(np.resize(random.permutation(np.array(usual, dtype=object)), COUNT - few * len(unusual)))
    for choices in unusual:
        values += list(random.choice(np.array(choices, dtype=object), few))
    return pd.Series([values[0], *random.permutation(np.array(values[1:], dtype=object))], dtype=object)


def _short(values: np.ndarray) -> list[float]:
    return [float(f"{value:.6g}") for value in values]
