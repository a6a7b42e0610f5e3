"""When two spellings are one level: the same rule for files, later extracts, forms and data frames."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np
import pandas as pd

# As spreadsheets write them in English, French, German, Spanish, Italian and Dutch.
FLAGS = dict.fromkeys(["true", "vrai", "wahr", "verdadero", "vero", "waar"], "1")
FLAGS |= dict.fromkeys(["false", "faux", "falsch", "falso", "onwaar"], "0")
NO_POLICY_NUMBER = ("null", "na", "n/a", "nan", "none", "unknown", "-", ".", "?")
_FULL_POSTCODE = r"^([a-z]{1,2}\d[a-z\d]?) (\d[a-z]{2})$"
# What word processors and phones put in place of the marks that were typed.
_STRAIGHT = {"[\u2018\u2019\u02bc\u2032\u00b4]": "'", "[\u201c\u201d\u201e]": '"', "[\u2010-\u2015\u2212]": "-"}


def keys(names: "pd.Series") -> "pd.Series":
    """Return a key that is equal for spellings that differ only in case, spaces, the style of an apostrophe, quotation
    mark or dash, or a last full stop; and for 1, 1.0 and True.
    """
    if names.str.contains("[^ -~]").any():
        for marks, straight in _STRAIGHT.items():
            names = names.str.replace(marks, straight, regex=True)
    return _keys_with_marks(names)


def _keys_with_marks(names: "pd.Series") -> "pd.Series":
    """Return keys that keep each style of mark, since a stored model may hold one name with each, as two levels."""
    spelt = names.str.lower()
    if (flags := spelt.isin(list(FLAGS))).any():
        spelt[flags] = spelt[flags].map(FLAGS)
    if (odd := spelt.str.contains(r"[^!-~]|\.(?:0|$)")).any():
        text = spelt[odd].str.normalize("NFKC").str.replace(r"\s+", " ", regex=True).str.strip()
        text = text.str.replace(r"([a-z])\.$", r"\1", regex=True)
        text = text.str.replace(_FULL_POSTCODE, r"\1\2", regex=True)
        # A space between digits has meaning: sector E1 1 is not district E11.
        text = text.str.replace(r"(\D) ", r"\1", regex=True).str.replace(r" (\D)", r"\1", regex=True)
        spelt[odd] = text.str.replace(r"^(-?\d+)\.0+$", r"\1", regex=True).replace(FLAGS)
    return spelt


def as_known(names: "pd.Series", known: Sequence[str]) -> "pd.Series":
    """Return each name as the one known level that it stands for, or else as it is."""
    levels = pd.Series(known, dtype="str")
    spelt = names.where(names.isin(levels))
    for key in (_keys_with_marks, keys, _number_keys):
        if len(levels) and (left := spelt.isna()).any():
            by_key = levels.set_axis(key(levels))
            spelt[left] = key(names[left]).map(by_key[~by_key.index.duplicated(keep=False)]).astype("str")
    return spelt.fillna(names)


def names_as_known(names: Sequence[str], known: Sequence[str]) -> list[str]:
    """Return what `as_known` does, for a short list."""
    respelt = _respelt(tuple(sorted(set(names) - set(known))), tuple(known))
    return [respelt.get(name, name) for name in names]


@lru_cache(maxsize=256)
def _respelt(names: tuple[str, ...], known: tuple[str, ...]) -> dict[str, str]:
    """Return each name's known spelling. It is cached, as every model of a book asks about the same few names."""
    return dict(zip(names, as_known(pd.Series(names, dtype="str"), known), strict=True))


def commonest(names: "pd.Series", counts: "pd.Series") -> "pd.Series":
    """Return each name as the commonest of its spellings."""
    ranked = pd.DataFrame({"name": names, "key": keys(names), "count": counts})
    if ranked["key"].is_unique:
        return names
    ranked = ranked[ranked["key"].duplicated(keep=False)].sort_values(["count", "name"], ascending=[False, True])
    return ranked.groupby("key")["name"].transform("first").reindex(names.index).fillna(names)


def _number_keys(names: "pd.Series") -> "pd.Series":
    """Return keys without what a number gains or loses when a file is saved again. One file may hold 01 and 1."""
    text = keys(names).str.replace(r"^(-?\d+),(\d\d?)$", r"\1.\2", regex=True)
    text = text.mask(text.str.fullmatch(r"-?[1-9]\d{0,2}(,\d{3})+"), text.str.replace(",", ""))
    # Binary fractions, such as 1.2000000476837158, are good to seven figures at least.
    noisy = text.str.fullmatch(r"-?\d+\.\d{10,}")
    text[noisy] = pd.array([f"{float(number):.7g}" for number in text[noisy]], dtype="str")
    text = text.str.replace(r"^(-?)0+(\d+(?:\.\d+)?)$", r"\1\2", regex=True)
    return text.str.replace(r"^(-?\d+)(?:\.0*|(\.\d*[1-9])0+)$", r"\1\2", regex=True)


def folded(name: str) -> str:
    """Return a column's name without its case, spaces and underscores, for matching."""
    return re.sub(r"[\s_]+", "", name).casefold()


def is_text(column: "pd.Series") -> bool:
    return isinstance(column.dtype, pd.CategoricalDtype)


def relabel(column: "pd.Series", change: Callable[["pd.Series"], "pd.Series"]) -> "pd.Series":
    """Change a text column's distinct values, merging any that become the same."""
    before = pd.Series(column.cat.categories, dtype="str")
    if (after := change(before)).equals(before):
        return column
    codes, levels = pd.factorize(after)
    values = pd.Categorical.from_codes(np.append(codes, -1)[column.cat.codes], categories=levels, validate=False)
    return pd.Series(values, index=column.index, name=column.name)


def level_counts(column: "pd.Series") -> np.ndarray:
    """Return how many rows hold each category of a text column."""
    return np.bincount(column.cat.codes.astype(int) + 1, minlength=len(column.cat.categories) + 1)[1:]


def one_spelling(column: "pd.Series", known: list[str], counts: np.ndarray | None = None) -> "pd.Series":
    """Merge the spellings of each level, under a known spelling or else the commonest.

    `counts` are the rows of each category, if those are not the column's own.
    """
    if not known and _are_digits(column.cat.categories):
        return column
    rows = pd.Series(level_counts(column) if counts is None else counts)
    if known:
        spelt = as_known(pd.Series(column.cat.categories, dtype="str"), known)
        column, rows = relabel(column, lambda _: spelt), pd.Series(np.bincount(pd.factorize(spelt)[0], rows))
    return relabel(column, lambda levels: commonest(levels, rows).mask(levels.isin(known), levels))


def _are_digits(levels: "pd.Index") -> bool:
    """Return whether every level is plain digits, which have one spelling. It is far quicker than any pattern."""
    return levels.dtype == "str" and bool(levels.str.isdecimal().all() and levels.str.isascii().all())


def factorized(column: "pd.Series") -> tuple[np.ndarray, "pd.Index"]:
    """Return what `pd.factorize` does. Policy numbers are often in order, and then need no hashing."""
    if column.dtype.kind == "f" and len(column) > 1 and column.is_monotonic_increasing:
        numbers = column.to_numpy()
        is_new = np.append(True, numbers[1:] > numbers[:-1])
        return is_new.cumsum() - 1, pd.Index(numbers[is_new])
    codes, values = pd.factorize(column)
    return codes, values


def key_text(column: "pd.Series") -> "pd.Series":
    """Return a key as lower-case text, so that 7, 7.0 and "7" match."""
    if not is_text(column):
        codes, values = factorized(column)
        are_whole = column.dtype.kind == "f" and (values == np.floor(values)).all() and np.isfinite(values).all()
        names = pd.Series(values).astype("int64" if are_whole else values.dtype)
        text = names.astype("int64[pyarrow]").astype("str") if names.dtype == "int64" else names.astype("str")
        column = pd.Series(pd.Categorical.from_codes(codes, pd.Index(text)), column.index, name=column.name)
    if _are_digits(column.cat.categories):
        return column
    return relabel(column, lambda levels: levels.str.lower().str.replace(r"^(\d+)\.0+$", r"\1", regex=True))


def policy_key(policy: "pd.Series") -> "pd.Series":
    """Return policy numbers in a form that can be matched.

    Letter case and leading zeros are often lost between extracts.
    """
    text = key_text(policy if policy.dtype.kind in "fi" else policy.astype("category"))
    return relabel(text, lambda levels: levels.str.replace(r"^0+(\d)", r"\1", regex=True))


def words(name: str) -> str:
    """Return a column's name as lower-case words: DrivAge and driv_age both give "driv age"."""
    parted = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})|(?<=[A-Za-z])(?=\d)", " ", name)
    return " ".join(re.split(r"[\W_]+", parted.lower())).strip()
