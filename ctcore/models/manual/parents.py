"""The parents from which a thin code borrows: a UK postcode's sector, district and area, or leading characters."""

import re
from collections.abc import Sequence

from pydantic import BaseModel

LEAST_LEVELS = 50  # of a code other than a postcode
LEAST_CHILDREN = 3  # on average, for a length of prefix to be a tier of its own
LONGEST_PREFIX = 12
_POSTCODE = re.compile(r"([A-Z]{1,2})(\d[A-Z\d]?)(?: (\d)|( ?)(\d)[A-Z]{2})?")

Lineage = tuple[str, ...]  # widest parent first


class Parents(BaseModel, frozen=True):
    """A factor's table has a row for each parent, after its levels. That row prices the parent's unseen codes."""

    names: list[str] = []
    tiers: list[int] = []  # how many parents each tier has, widest first
    parent_of: list[int] = []  # the row above each level's and each parent's, or -1
    prefixes: dict[str, int] = {}  # "the code's length:its first characters" -> a parent's row

    def prefix_lengths(self) -> list[int]:
        """Return the lengths of the known prefixes, longest first."""
        return sorted({len(key.partition(":")[2]) for key in self.prefixes}, reverse=True)

    def row_of(self, code: str, otherwise: int) -> int:
        """Return the row of a code's nearest known parent, or `otherwise`."""
        for end in range(min(len(code), LONGEST_PREFIX), 0, -1):
            if (row := self.prefixes.get(f"{len(code)}:{code[:end]}")) is not None:
                return row
        return otherwise


def find_parents(levels: Sequence[str]) -> Parents:
    """Find the parents of some codes.

    They are only candidates: a tier that explains nothing is given next to no variance when the manual is fitted.
    """
    postcodes = [_POSTCODE.fullmatch(level) for level in levels]
    matches = [match for match in postcodes if match]
    # A few codes such as B1 and B12 are more likely a brand than a district.
    is_postcode = len(matches) > 0.8 * len(levels) and (len(levels) >= LEAST_LEVELS or any(m[5] for m in matches))
    if is_postcode:
        lineages, starts = _of_postcodes(postcodes)
    elif len(levels) >= LEAST_LEVELS:
        lineages, starts = _of_codes(levels)
    else:
        return Parents()

    rows: dict[Lineage, int] = {}
    tiers = [sorted({lineage[: depth + 1] for lineage in lineages}) for depth in range(len(lineages[0]))]
    for parent in (parent for tier in tiers for parent in tier):
        rows[parent] = len(levels) + len(rows)
    if not rows:
        return Parents()
    return Parents(
        names=[parent[-1] for parent in rows],
        tiers=[len(tier) for tier in tiers],
        parent_of=[rows[lineage] for lineage in lineages] + [rows.get(parent[:-1], -1) for parent in rows],
        prefixes={key: rows[parent] for key, parent in starts.items()},
    )


def _of_postcodes(matches: Sequence[re.Match[str] | None]) -> tuple[list[Lineage], dict[str, Lineage]]:
    """Return each postcode's lineage, and that of each prefix.

    Without its space, only a postcode's length tells district E1 from E11.
    """
    whole = any(match and match[5] for match in matches)
    depth = 3 if whole else 2 if any(match and match[3] for match in matches) else 1
    lineages: list[Lineage] = []
    starts: dict[str, Lineage] = {}
    for match in matches:
        if not match:
            lineages.append(("(not a postcode)",) * depth)
            continue
        area, district, sector = match[1], match[1] + match[2], match[3] or match[5]
        lineage = (area, district, f"{district} {sector or '?'}")[:depth]
        lineages.append(lineage)
        size = len(district)
        if depth > 1:
            starts |= {f"{size}:{district}": lineage[:2], f"{size + 3}:{district}": lineage[:2]}
            starts |= {f"{size + 2}:{district} ": lineage[:2], f"{size + 4}:{district} ": lineage[:2]}
        if depth > 2 and sector:
            starts |= {f"{size + 3}:{district}{sector}": lineage}
            starts |= {f"{size + 2}:{district} {sector}": lineage, f"{size + 4}:{district} {sector}": lineage}
    for area in {lineage[0] for lineage, match in zip(lineages, matches, strict=True) if match}:
        for length in range(len(area) + 1, len(area) + 7):
            starts = {f"{length}:{area}{digit}": (area,) for digit in range(10)} | starts
    return lineages, starts


def _of_codes(levels: Sequence[str]) -> tuple[list[Lineage], dict[str, Lineage]]:
    # A spreadsheet drops leading zeros, and department 01 is not the start of 10.
    width = max((len(level) for level in levels if level.isdigit()), default=0)
    codes = [level.zfill(width) if level.isdigit() else level for level in levels]
    ends: list[int] = []
    finer = len(codes)
    for end in range(min(max(map(len, codes)) - 1, LONGEST_PREFIX), 0, -1):
        count = len({code[:end] for code in codes})
        if count > 1 and count * LEAST_CHILDREN <= finer:
            ends, finer = [end, *ends], count
    lineages = [tuple(code[:end] for end in ends) for code in codes]
    starts = {}
    for level, code, lineage in zip(levels, codes, lineages, strict=True):
        dropped = len(code) - len(level)
        for depth, prefix in enumerate(lineage):
            starts[f"{len(code)}:{prefix}"] = lineage[: depth + 1]
            if prefix[dropped:]:
                starts[f"{len(level)}:{prefix[dropped:]}"] = lineage[: depth + 1]
    return lineages, starts
