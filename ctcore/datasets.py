"""The public French motor data (freMTPL2), prepared and split as in the Credibility Transformer papers.

The data is from the CASdatasets collection by C. Dutang and A. Charpentier. The recipe is Wüthrich and Merz's.
"""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ctcore.errors import InputError

CATEGORICAL = ["Area", "VehGas", "VehBrand", "Region"]
CONTINUOUS = ["VehPower", "VehAge", "DrivAge", "BonusMalus", "Density"]
ZERO_SHOT_REGIONS = ["R21", "R22", "R23", "R25", "R26", "R42", "R43", "R73", "R74", "R83", "R94"]
# Of the tables as published. Some claims are on no policy.
POLICIES, YEARS = 678_013, 358_499.45
CLAIMS, CLAIMS_ON_POLICIES, AMOUNT = 26_639, 26_444, 60_697_930.68
_ADVICE = "The papers' split needs both tables whole and unchanged, as OpenML has them (41214 and 41215)."


def fetch_french_mtpl() -> pd.DataFrame:
    """Download the two tables from openml.org, and prepare them. scikit-learn caches the download.

    Returns
    -------
    pandas.DataFrame
        A row for each policy, with `ClaimNb`, `ClaimTotal`, `Exposure`, the factors, and `Sample`, which is "learn" or
        "test".
    """
    from sklearn.datasets import fetch_openml

    return prepare_french_mtpl(*(fetch_openml(data_id=table, as_frame=True).frame for table in (41214, 41215)))


def prepare_french_mtpl(policies: pd.DataFrame, claims: pd.DataFrame) -> pd.DataFrame:
    """Clean and split the two tables as the papers do.

    They must be whole, since one row more or fewer would change the whole split.

    Parameters
    ----------
    policies : pandas.DataFrame
        The table freMTPL2freq.
    claims : pandas.DataFrame
        The table freMTPL2sev.

    Returns
    -------
    pandas.DataFrame
        A row for each policy, with `ClaimNb`, `ClaimTotal`, `Exposure`, the factors, and `Sample`, which is "learn" or
        "test".
    """
    _check_table("policies", policies, ["IDpol", "ClaimNb", "Exposure", *CATEGORICAL, *CONTINUOUS], POLICIES)
    _check_table("claims", claims, ["IDpol", "ClaimAmount"], CLAIMS)
    known = policies["IDpol"].astype("int64")
    totals = {
        "different policy numbers": (known.nunique(), POLICIES),
        "years of exposure": (policies["Exposure"].sum(), YEARS),
        "claims that match a policy": (claims["IDpol"].astype("int64").isin(known).sum(), CLAIMS_ON_POLICIES),
        "euros of claims": (claims["ClaimAmount"].sum(), AMOUNT),
    }
    for what, (actual, published) in totals.items():
        # Amounts and years may have been rounded in a copy; counts must be exact.
        if not np.isclose(actual, published, rtol=1e-5 if isinstance(published, float) else 0):
            raise InputError(f"The tables have {actual:,.0f} {what}, and freMTPL2 has {published:,.0f}. {_ADVICE}")
    return apply_recipe(policies, claims)


def _check_table(name: str, table: pd.DataFrame, columns: list[str], rows: int) -> None:
    if absent := [column for column in columns if column not in table]:
        raise InputError(f"The {name} table has no column {', '.join(map(repr, absent))}. {_ADVICE}")
    if len(table) != rows:
        raise InputError(f"The {name} table has {len(table):,} rows, and freMTPL2's has {rows:,}. {_ADVICE}")
    if blank := [column for column in columns if table[column].isna().any()]:
        raise InputError(f"The {name} table has missing values in column {blank[0]!r}. {_ADVICE}")


def apply_recipe(policies: pd.DataFrame, claims: pd.DataFrame) -> pd.DataFrame:
    """Recount claims, drop policies with more than five, cap exposure at a year, and add the `Sample` column."""
    counted = claims.groupby(claims["IDpol"].astype("int64"))["ClaimAmount"].agg(ClaimTotal="sum", ClaimNb="size")
    book = policies.drop(columns="ClaimNb").astype({"IDpol": "int64"}).join(counted, on="IDpol")
    book = book.fillna({"ClaimTotal": 0, "ClaimNb": 0}).astype(dict.fromkeys(["ClaimNb", *CONTINUOUS], "int64"))
    book = book[book["ClaimNb"] <= 5].sort_values("IDpol", ignore_index=True)
    # OpenML's copy keeps the quotation marks around VehGas.
    book[CATEGORICAL] = book[CATEGORICAL].apply(lambda column: column.astype("str").str.strip("'"))
    book["Exposure"], book["Sample"] = book["Exposure"].clip(upper=1), "test"
    book.loc[r_sample(len(book), round(0.9 * len(book)), seed=500), "Sample"] = "learn"
    return book


def r_sample(population: int, size: int, seed: int) -> NDArray[np.intp]:
    """Return what `set.seed(seed); sample(population, size) - 1` gave in R before version 3.6."""
    state = []
    for _ in range(51 + 624):
        seed = (69069 * seed + 1) % 2**32
        state.append(seed)
    twister = np.random.MT19937()
    twister.state = {"bit_generator": "MT19937", "state": {"key": np.array(state[51:], dtype=np.uint32), "pos": 624}}
    remaining, drawn = list(range(population)), []
    for uniform in twister.random_raw(size) / 2**32:
        place = int(len(remaining) * uniform)
        drawn.append(remaining[place])
        remaining[place] = remaining[-1]
        remaining.pop()
    return np.array(drawn)
