"""Works out which values of a column each label of a table stands for."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np
import pandas as pd

from ctcore.arrays import Floats
from ctcore.errors import InputError
from ctcore.models.manual.factors import Factor
from ctcore.outside.context import FileContext, answer_for, is_numeric
from ctcore.outside.tables.ranges import YES_AND_NO, ValueRange, before_excel, ranges_of
from ctcore.portfolio import spelling
from ctcore.wording import capitalised, listed

_OTHER = r"(all |any )?others?( (values?|levels?|\w+s))?|default|otherwise|(everything |anything )?else|rest|unlisted"
_MISSING = r"missing( values?)?|blank|empty|null|nan?|n a|unknown|not (known|given|stated|provided)|"


@dataclass(frozen=True)
class RowLabel:
    """What a row of a table, or a column of a two-way table, is for."""

    text: str
    bounds: str = ""  # its from and to, written as a range
    is_typed: bool = False  # its numbers were not text, so their decimal mark is a point
    where: str = field(default="", compare=False)

    @property
    def as_range(self) -> str:
        return self.bounds or self.text


@dataclass
class TableAxis:
    """The values that each label of one side of a table stands for."""

    column: str
    levels: dict[RowLabel, list[str]] = field(default_factory=dict)
    ranges: dict[RowLabel, ValueRange] = field(default_factory=dict)
    missing: list[RowLabel] = field(default_factory=list)
    other: list[RowLabel] = field(default_factory=list)

    def rows_in(self, factor: Factor) -> dict[RowLabel, list[int]]:
        """Return each label's rows of a factor that tells all of them apart."""
        places = {level: row for row, level in enumerate(factor.levels)}
        rows = {label: [places[level] for level in levels] for label, levels in self.levels.items()}
        starts = np.array([-np.inf, *factor.cuts])
        for label, each in self.ranges.items():
            rows[label] = list(range(*np.searchsorted(starts, [each.start, each.stop])))
        taken = {row for each in rows.values() for row in each} | {factor.missing_row}
        for label in self.other:
            rows[label] = rows.get(label, []) + [row for row in range(factor.n_rows) if row not in taken]
        for label in self.missing:
            rows[label] = [*rows.get(label, []), factor.missing_row]
        return rows


def numeric_values(column: str, context: FileContext) -> Floats:
    """Return a column's distinct values as numbers, in the order of its counts, with NaN for any that is none."""
    return np.asarray(pd.to_numeric(context.counts(column).index.astype(object), errors="coerce"), dtype=float)


def is_banded(labels: Sequence[RowLabel], column: str, context: FileContext) -> bool:
    """Return whether labels cut a column as a number. Numbered groups may be held as text, and be given in ranges."""
    if is_numeric(context.policies[column]):
        return True
    if np.isnan(numeric_values(column, context)).any():
        return False
    ranges = ranges_of(label.as_range for label in labels)
    return any(each.low < each.high for by_mark in ranges.values() for each in by_mark.values())


def label_fit(labels: Sequence[RowLabel], column: str, context: FileContext) -> float:
    """Score from 0 to 1 how well some labels and a column's values cover each other."""
    labels = [label for label in labels if not any(_catches(label))]
    if context.policies[column].dtype.kind in "mM" or not labels or context.counts(column).empty:
        return 0.0
    if not is_banded(labels, column, context):
        return context.level_fit([label.text for label in labels], column)
    ranges = [next(iter(each.values())) for each in ranges_of(x.as_range for x in labels).values() if each]
    values, counts = numeric_values(column, context), context.counts(column).to_numpy()
    order = np.argsort(values)
    running = np.append(0, counts[order].cumsum()) / counts.sum()
    shares = np.array([np.diff(running[np.searchsorted(values[order], [r.start, r.stop])])[0] for r in ranges])
    return float(min(shares.sum(), 1) * (shares > 0).sum() / len(labels))


def _catches(label: RowLabel) -> tuple[bool, bool]:
    """Return whether a label is for other values, and whether for missing ones. "Other/unknown" is for both."""
    text = re.sub(r"(?i)\bn/a\b", "na", label.text)
    parts = [spelling.words(part) for part in re.split(r"(?i)[/,&]| or | and ", text)]
    is_wordless = bool(label.text) and not any(parts)  # such as "*", which may be a level
    other, missing = ([bool(re.fullmatch(pattern, part)) for part in parts] for pattern in (_OTHER, _MISSING))
    if label.bounds or is_wordless or not all(map(max, other, missing)):
        return False, False
    return any(other), any(missing)


def _add_catch_all(axis: TableAxis, label: RowLabel, context: FileContext) -> bool:
    is_other, is_missing = _catches(label)
    axis.other += [label] * is_other
    axis.missing += [label] * is_missing
    if is_missing and not label.text:
        context.note(f"{capitalised(label.where)} has no level, and was read as the row for a missing {axis.column}.")
    return is_other or is_missing


def level_axis(labels: Sequence[RowLabel], column: str, context: FileContext) -> TableAxis:
    """Match labels to a column's levels, spelt as the portfolio spells them."""
    axis, in_book = TableAxis(column), context.levels(column)
    known, texts = set(in_book), [label.text for label in labels]
    spelt = dict(zip(texts, spelling.names_as_known(texts, in_book), strict=True))
    ranges = ranges_of(label.as_range for label in labels if spelt[label.text] not in known)
    book_ranges = ranges_of(in_book) if any(ranges.values()) or any(map(before_excel, texts)) else {}
    for label in labels:
        if spelt[label.text] in known:
            axis.levels[label] = [spelt[label.text]]
        elif _add_catch_all(axis, label, context):
            if spelling.words(label.text) in ("unknown", "not known"):  # a later extract may spell it out
                axis.levels[label] = [label.text]
        else:
            axis.levels[label] = _levels_meant(label, ranges[label.as_range], in_book, book_ranges) or [label.text]
            if axis.levels[label] != [label.text]:
                context.note(f"{capitalised(label.where)}: {label.text!r} was read as {listed(axis.levels[label])}.")
    if axis.levels and known and not any(level in known for levels in axis.levels.values() for level in levels):
        raise InputError(
            f"No level of the table at {labels[0].where} is a value of column {column!r}. The table has "
            f"{listed(map(repr, texts))}, and the portfolio has {listed(map(repr, in_book))}. Spell them alike, or "
            "name the right column (--columns)."
        )
    return axis


def _levels_meant(
    label: RowLabel, ranges: dict[str, ValueRange], in_book: list[str], book_ranges: dict[str, dict[str, ValueRange]]
) -> list[str]:
    """Return the levels for a label that is none itself: a flag, a range, a list, or what Excel made a date."""
    if flag := YES_AND_NO.get(label.text.lower()):
        return [level for level in in_book if YES_AND_NO.get(level.lower(), level) == flag]
    if typed := before_excel(label.text):
        day = label.text[:10]
        meant = [each["point"] for each in ranges_of(typed).values()]
        matches = [level for level in in_book if level == day or book_ranges[level].get("point") in meant]
        return matches if len(matches) == 1 else []
    if each := ranges.get("point"):
        theirs = {level: by_mark["point"] for level, by_mark in book_ranges.items() if "point" in by_mark}
        return [level for level, other in theirs.items() if each.start <= other.start and other.stop <= each.stop]
    parts = [part.strip() for part in re.split(r"[,;/&]| and | or ", label.text) if part.strip()]
    parts = spelling.names_as_known(parts, in_book) if len(parts) > 1 else []
    return parts if 2 * len(set(parts) & set(in_book)) >= max(len(parts), 3) else []


def range_axis(labels: Sequence[RowLabel], column: str, mark: str | None, context: FileContext) -> TableAxis:
    """Read labels as ranges of a number. `mark` is the file's decimal mark, if that is known."""
    axis, values = TableAxis(column), numeric_values(column, context)
    labels = [label for label in labels if not _add_catch_all(axis, label, context)]
    readings = ranges_of(label.as_range for label in labels)
    mark = mark or _likelier_mark([(x, readings[x.as_range]) for x in labels if not x.is_typed], values, context)
    for label in labels:
        if by_mark := readings[label.as_range]:
            axis.ranges[label] = each = by_mark.get("point" if label.is_typed else mark) or next(iter(by_mark.values()))
            if "%" in label.as_range and np.abs(values).max(initial=0) <= 1:
                axis.ranges[label] = replace(each, low=each.low / 100, high=each.high / 100)
        elif not before_excel(label.text):
            raise InputError(
                f"{capitalised(label.where)}: {label.as_range!r} is not a number or a rising range, but column "
                f"{column!r} holds numbers. Write it as 17-24, 25+ or <1000, or name the right column (--columns)."
            )
    for label in labels:
        if label not in axis.ranges:
            axis.ranges[label] = _from_date(label, list(axis.ranges.values()), context)
    _chain(axis, context)
    _join(axis, values, context)
    return axis


def _likelier_mark(readings: list[tuple[RowLabel, dict[str, ValueRange]]], values: Floats, context: FileContext) -> str:
    """Tell whether 1,000 is a thousand or one, from the other labels or else from the size of the column's values."""
    if len(marks := {next(iter(by_mark)) for _, by_mark in readings if len(by_mark) == 1}) == 1:
        return marks.pop()
    doubtful = [(label, by_mark) for label, by_mark in readings if len(set(by_mark.values())) > 1]
    if not doubtful:
        return "point"
    inside = {"point": 0, "comma": 0}
    for _, by_mark in doubtful:
        for mark, each in by_mark.items():
            inside[mark] += int(((values >= each.start) & (values < each.stop)).any())
    sizes = {mark: max(abs(e) for e in (r.low, r.high) if math.isfinite(e)) for mark, r in doubtful[0][1].items()}
    if inside["point"] == inside["comma"] and np.abs(values).max(initial=0) > 100:
        return max(sizes, key=lambda mark: sizes[mark])
    if inside["point"] == inside["comma"]:
        ask_decimal(doubtful[0][0].as_range, doubtful[0][0].where, context)
        context.raise_questions()
    return max(inside, key=lambda mark: inside[mark])


def ask_decimal(text: str, where: str, context: FileContext) -> None:
    context.ask(
        "decimal",
        f"{capitalised(where)} has {text!r}. Is the file's decimal mark a point or a comma?",
        {mark: (words, {"decimal": mark}) for mark, words in (("point", "A point"), ("comma", "A comma"))},
    )


def _from_date(label: RowLabel, others: list[ValueRange], context: FileContext) -> ValueRange:
    candidates = {text: each["point"] for text, each in ranges_of(before_excel(label.text)).items()}
    free = [text for text, r in candidates.items() if not any(r.low < o.high and o.low < r.high for o in others)]
    if len(free) != 1:
        raise InputError(
            f"{capitalised(label.where)} has the date {label.text[:10]}, which Excel may have made from a range such "
            f"as {next(iter(candidates))}. Format the cell as text, and type the range again."
        )
    context.note(f"{capitalised(label.where)}: the date {label.text[:10]} was read as the range {free[0]}.")
    return candidates[free[0]]


def _chain(axis: TableAxis, context: FileContext) -> None:
    """Read "up to 5", "up to 10" as successive bands, and likewise "from 5", "from 10"."""
    below = sorted({each for each in axis.ranges.values() if each.low == -math.inf})
    above = sorted({each for each in axis.ranges.values() if each.high == math.inf})
    closed = set(axis.ranges.values()) - {*below, *above}
    if any(each.low < each.high for each in closed):
        return  # among ranges with two ends, a second open one is an overlap
    bands = {b: replace(b, low=a.high, holds_low=not a.holds_high) for a, b in pairwise(below)}
    bands |= {a: replace(a, high=b.low, holds_high=not b.holds_low) for a, b in pairwise(above)}
    if bands:
        context.note(f"The ranges of {axis.column} have one end each, so each was read as running to the next.")
        axis.ranges = {label: bands.get(each, each) for label, each in axis.ranges.items()}


def _join(axis: TableAxis, values: Floats, context: FileContext) -> None:
    """Settle each value that two neighbouring ranges share, and each sliver between two, such as 24 to 25."""
    written, column = dict(axis.ranges), axis.column
    is_whole = bool((values % 1 == 0).all())
    side = answer_for(context.options.edges, column)
    if side not in (None, "lower", "upper", "none"):
        raise InputError(f"The edges of {column} must be lower, upper or none, not {side!r}.")
    starting: dict[float, list[RowLabel]] = {}
    for label, each in written.items():
        starting.setdefault(each.start, []).append(label)
    starts, example = np.array(sorted(starting)), ""
    for label, each in written.items():
        if each.stop in starting or math.isinf(each.high):
            continue
        sharing = [x for x in starting.get(each.high, []) if each.holds_high and written[x].high > each.high]
        later = starts[np.searchsorted(starts, each.stop) :]
        following = starting[later[0]] if len(later) else []
        is_sliver = bool(following) and _is_sliver(each, written[following[0]])
        if sharing and not (is_sliver and written[following[0]].low < written[sharing[0]].high):
            if side == "upper" and each.low < each.high:
                axis.ranges[label] = replace(axis.ranges[label], holds_high=False)
            elif side == "lower" or (side == "upper" and each.low == each.high):
                axis.ranges |= {x: replace(axis.ranges[x], holds_low=False) for x in sharing}
            elif side is None:
                _ask_side(column, label, sharing[0], f"both hold {each.high:.12g}", context, {})
        elif is_sliver:
            between = values[(values >= each.stop) & (values < later[0])]
            if is_whole or side == "lower":
                low = written[following[0]]
                axis.ranges[label] = replace(axis.ranges[label], high=low.low, holds_high=not low.holds_low)
                example = example or f"{(each.high + low.low) / 2:.12g} is priced as {label.as_range!r}"
            elif side == "upper":
                axis.ranges |= {x: replace(axis.ranges[x], low=each.high, holds_low=False) for x in following}
            elif side is None and len(between):
                fault = f"leave out values such as {between[0]:.12g}, which the portfolio has"
                _ask_side(column, label, following[0], fault, context, {"none": "Neither: it has no price"})
    if example and len(written) + len(values) > 4:  # not for a flag
        context.note(f"A value of {column} between two neighbouring rows takes the lower, so {example}.")


def _is_sliver(lower: ValueRange, upper: ValueRange) -> bool:
    """Return whether the gap between two ranges is one step of their last written digit, as from 999.99 to 1000."""
    if not (lower.holds_high and upper.holds_low):
        return False
    places = max(len(f"{end:.9f}".rstrip("0").partition(".")[2]) for end in (lower.high, upper.low))
    is_two_points = lower.low == lower.high and upper.low == upper.high
    return math.isclose(upper.low - lower.high, 10.0**-places, rel_tol=1e-6) and not (is_two_points and places)


def _ask_side(
    column: str, lower: RowLabel, upper: RowLabel, fault: str, context: FileContext, more: dict[str, str]
) -> None:
    wording = (
        f"The ranges {lower.as_range!r} ({lower.where}) and {upper.as_range!r} ({upper.where}) of {column} {fault}. "
        "Which range does such a value belong to?"
    )
    sides = {"upper": f"The higher, {upper.as_range}", "lower": f"The lower, {lower.as_range}"}
    context.ask_about(column, "edges", wording, (dict(reversed(sides.items())) if more else sides) | more, {})
