"""Reads the ranges that people write, such as "17-24", "25+" and "[18,25)"."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass

from ctcore.outside.tables.grids import readings_of
from ctcore.portfolio.spelling import FLAGS

YES_AND_NO = FLAGS | {"yes": "1", "y": "1", "no": "0", "n": "0"}
_UNITS = (
    r"years? old|years?|yrs?|ans|months?|days?|cc|kw|b?hp|cv|miles?|km|kg|tonnes?|claims?|points?|seats?|doors?|"
    r"(?:bed)?rooms?|drivers?|vehicles?|litres?|gbp|eur|usd"
)
_REWRITES = [
    ("[\u2010-\u2015\u2212]", "-"),
    ("\u2264|=<", "<="),
    ("\u2265|=>", ">="),
    ("\u221e|infinity", "inf"),
    (rf"[£$€%]|(?<![a-z])(?:{_UNITS})\b|^(?:aged?|between)\b", ""),
    (r"^(.*\d ?k?) *(?:\+|-|plus|upwards|(?:and|or|&) (?:over|above|more|older|up|higher|later|newer)) *$", r">=\1"),
    (r"^(.*\d ?k?) *(?:and|or|&) (?:under|below|less|fewer|younger|lower|earlier) *$", r"<=\1"),
    (r"up to and including|up ?to(?! *(?:<|under))|at most|no more than|not (?:over|exceeding)", "<="),
    (r"under|below|less than|fewer than|before", "<"),
    (r"over|above|more than|greater than|after", ">"),
    (r"at least|from", ">="),
    (r"(?<=\d)[ '\u00a0\u202f](?=\d{3}\b)", ""),
    (r" *<= *[a-z_]+ *(?=<)", " "),
]
_N = r"([-+]?(?:inf|\.?\d(?:[\d.,]*\d)?(?:e[-+]?\d+)?(?: ?k)?))"
_BRACKETS = [re.compile(rf"([\[(\]]) *{_N} *{comma} *{_N} *([\])\[])") for comma in ("(?:;|, )", "[,-]")]
_TWO_ENDS = re.compile(rf"(>=|>)? *{_N} *(?:(?:-|to|\.\.+|à|bis|and|but|,(?= *<)) *(<=|<)?|(<=|<)) *{_N}")
_ONE_END = re.compile(rf"(>=|>|<=|<|=)? *{_N}")
_DATE = re.compile(r"(\d{4})-(\d\d)-(\d\d)(?: 00:00:00)?")

Ends = tuple[str, str, bool, bool]  # as written, and whether each is held


@dataclass(frozen=True, order=True)
class ValueRange:
    """The numbers between two ends, each of which it may hold."""

    low: float
    high: float
    holds_low: bool = True
    holds_high: bool = True

    @property
    def start(self) -> float:
        """The least number that it holds."""
        return self.low if self.holds_low or math.isinf(self.low) else math.nextafter(self.low, math.inf)

    @property
    def stop(self) -> float:
        """The least number that is beyond it."""
        return math.nextafter(self.high, math.inf) if self.holds_high else self.high


def ranges_of(texts: Iterable[str]) -> dict[str, dict[str, ValueRange]]:
    """Return each text as a range, under each decimal mark that makes it one."""
    ends = {text: _ends(text) for text in texts}
    readings = readings_of(end.rstrip("k ") for each in ends.values() if each for end in each[:2])

    def number(end: str, mark: str) -> float:
        if "inf" in end:
            return float(end)
        return readings[end.rstrip("k ")].get(mark, math.nan) * (1000 if end.endswith("k") else 1)

    ranges: dict[str, dict[str, ValueRange]] = {text: {} for text in ends}
    for text, each in ends.items():
        for mark in ("point", "comma") if each else ():
            assert each
            low, high = number(each[0], mark), number(each[1], mark)
            if each[1].endswith("k") and not each[0].endswith("k") and 1000 * low < high:  # 10-20k
                low *= 1000
            if low <= high:
                ranges[text][mark] = ValueRange(low, high, each[2], each[3])
    return ranges


def _ends(text: str) -> Ends | None:
    text = YES_AND_NO.get(text.lower(), text.lower())
    if not re.search(r"\d", text):
        return None
    for pattern, replacement in _REWRITES:
        text = re.sub(pattern, replacement, text).strip()
    for brackets in _BRACKETS:
        if parts := brackets.fullmatch(text):
            return parts[2], parts[3], parts[1] == "[", parts[4] == "]"
    if parts := _ONE_END.fullmatch(text):
        sign, end = parts[1] or "=", parts[2]
        return "-inf" if "<" in sign else end, "inf" if ">" in sign else end, sign != ">", sign != "<"
    if parts := _TWO_ENDS.fullmatch(text):
        return parts[2], parts[5], parts[1] != ">", (parts[3] or parts[4]) != "<"
    return None


def before_excel(text: str) -> list[str]:
    """Return what may have been typed, if a text is a date: Excel takes 3-5 for the third of May."""
    if not (parts := _DATE.fullmatch(text)):
        return []
    year, month, day = map(int, parts.groups())
    pairs = [sorted([day, month]), *([[month, year % 100]] if day == 1 else [])]
    return [f"{low}-{high}" for low, high in pairs if low < high]
