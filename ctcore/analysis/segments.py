"""Searches one- and two-way segments for the places where a committee should look."""

from functools import partial, reduce
from itertools import combinations

import numpy as np
import pandas as pd
from scipy import special
from scipy.stats import false_discovery_control

from ctcore.analysis.chunks import Chunk
from ctcore.analysis.layout import Layout
from ctcore.analysis.scored import Scored
from ctcore.families import POISSON, Family

LEAST_EXPECTED = 5.0  # claims, for a segment to be tested
LEAST_ROWS = 10
FEW_CLAIMS, FAR = 30, 1.25  # a bold price rests on fewer claims, and is further from the prior as a multiple
KEPT = 500  # of the segments that are tested, in the stored table
STATED_SHARE = 0.2  # of the claims, in the segment for which the test's power is given
MOST_OF_THE_ERROR = 0.8  # of a slice's, for its whole segment to stand for it
SEGMENT = ["first", "first_band", "second", "second_band"]


def search(rows: pd.DataFrame, layout: Layout) -> pd.DataFrame:
    """Sum every one- and two-way segment of ten rows or more. `second` is -1 for a one-way segment."""
    # A policy's exposure is not known when it is priced, and a claim can cut it short.
    varied = [j for j in layout.segments if np.ptp(rows[f"band_{j}"]) and not layout.bandings[j].is_policy_exposure]
    cuts = [*((j, -1) for j in varied), *combinations(varied, 2)]
    # Two descriptions of the same rows are one segment.
    return _sums(rows, layout, cuts, LEAST_ROWS).drop_duplicates(["rows", "exposure", "price"])


def summed_in_full(sampled: pd.DataFrame, scored: Scored, columns: list[str]) -> pd.DataFrame:
    """Sum, over all of a table's rows, the segments that `search` found in a sample of their `columns`."""
    segments = sampled[SEGMENT]
    sums = scored.mapped(partial(_sums_in, segments=segments, layout=scored.layout, columns=columns))
    table = reduce(pd.DataFrame.add, sums).reset_index()
    return table.astype({"rows": int})[sampled.columns] if len(segments) else sampled


def _sums_in(chunk: Chunk, segments: pd.DataFrame, layout: Layout, columns: list[str]) -> pd.DataFrame:
    cuts = list(dict.fromkeys(zip(segments["first"], segments["second"], strict=True)))
    sums = _sums(chunk.rows(columns), layout, cuts, 1).set_index(SEGMENT)
    return sums.reindex(pd.MultiIndex.from_frame(segments), fill_value=0)


def _sums(rows: pd.DataFrame, layout: Layout, cuts: list[tuple[int, int]], least_rows: int) -> pd.DataFrame:
    names = ["price", *(rival.id for rival in layout.rivals_in("in force"))]
    weights = {"exposure": rows["exposure"].to_numpy(), "claims": rows["claims"].to_numpy()}
    weights |= {name: rows[name].to_numpy() * weights["exposure"] for name in names}
    if layout.family is not POISSON:  # which has no use for it
        weights["scatter"] = (weights["claims"] - weights["price"]) ** 2
    bands = {j: rows[f"band_{j}"].to_numpy(np.int64) for j in layout.segments}
    columns: dict[str, list[np.ndarray]] = {name: [] for name in ("rows", *weights, *SEGMENT)}
    for first, second in cuts:
        width = 1 if second < 0 else len(layout.bandings[second].labels)
        cell, keys = pd.factorize(bands[first] * width + bands.get(second, 0))
        sums = {"rows": np.bincount(cell)} | {name: np.bincount(cell, values) for name, values in weights.items()}
        sides = np.full(len(keys), first), keys // width, np.full(len(keys), second), keys % width
        is_large = sums["rows"] >= least_rows
        for name, values in (sums | dict(zip(SEGMENT, sides, strict=True))).items():
            columns[name].append(values[is_large])
    if not cuts:
        return pd.DataFrame(columns=list(columns), dtype=float)
    return pd.DataFrame({name: np.concatenate(values) for name, values in columns.items()})


def errors(segments: pd.DataFrame, overall_ae: float, dispersion: float, family: Family) -> pd.DataFrame:
    """Return the segments least likely under the model, with Benjamini-Hochberg q-values, largest excess first.

    Expected claims are first rebased to the actual total, so that an error in the overall level is not found again in
    every segment.
    """
    tested = segments.assign(expected=segments["price"] * overall_ae)
    tested = tested[tested["expected"] >= LEAST_EXPECTED * family.claim_size(dispersion)]
    claims, expected = tested["claims"].to_numpy(), tested["expected"].to_numpy()
    p = family.p_within(tested, dispersion)
    low, high = family.interval_within(tested, dispersion)
    tested = tested.assign(
        p=p,
        q=false_discovery_control(p) if len(p) else p,
        tested=len(tested),
        excess=claims - expected,
        ae=claims / expected,
        ae_low=low / expected,
        ae_high=high / expected,
    )
    kept = tested.sort_values("p", kind="stable").head(KEPT)
    return kept.sort_values("excess", key=abs, ascending=False, kind="stable").reset_index(drop=True)


def sides_of(segments: pd.DataFrame) -> list[list[tuple[int, int]]]:
    """Return the one or two (column, band) pairs that make each segment."""
    pairs = segments[SEGMENT].to_numpy(int).reshape(-1, 2, 2).tolist()
    return [[(j, band) for j, band in both if j >= 0] for both in pairs]


def merged(flagged: pd.DataFrame) -> pd.DataFrame:
    """Merge flagged segments into findings, clearest first, counting the others that `overlap` each.

    The clearest segment stands for all that share a band with it and err the same way. If it is a slice of a one-way
    segment that is about as far off, that whole segment stands instead.
    """
    flagged = flagged.sort_values("p", kind="stable")
    sides, error = list(map(set, sides_of(flagged))), flagged["ae"].to_numpy() - 1
    left, overlaps = list(range(len(flagged))), {}
    while left:
        alike = [k for k in left if error[k] * error[left[0]] >= 0]
        wholes = (k for k in alike if sides[k] < sides[left[0]])
        leader = next((k for k in wholes if abs(error[k]) >= MOST_OF_THE_ERROR * abs(error[left[0]])), left[0])
        same = {k for k in alike if sides[k] & sides[leader]}
        overlaps[leader] = len(same) - 1
        left = [k for k in left if k not in same]
    return flagged.iloc[list(overlaps)].assign(overlap=list(overlaps.values()))


def distinct(segments: pd.DataFrame) -> pd.DataFrame:
    """Drop the segments that share a band with one that is kept above them."""
    seen: set[tuple[int, int]] = set()
    kept = []
    for place, sides in enumerate(map(set, sides_of(segments))):
        if not sides & seen:
            kept.append(place)
            seen |= sides
    return segments.iloc[kept]


def departures(segments: pd.DataFrame, prior: float, claim_size: float, in_force: str | None) -> pd.DataFrame:
    """Find segments of few claims priced far from the prior and, on the same side, from the rival in force.

    A slice of well-evidenced one-way segments must also be far from what they imply, or one plain effect would fill
    the list. Ranked by the claims a year at stake: the smaller of the two gaps, times exposure.
    """
    anchors = {"from_prior": prior * segments["exposure"]}
    if in_force in segments:
        anchors["from_incumbent"] = segments[in_force]
    moves = pd.DataFrame({name: segments["price"] / anchor for name, anchor in anchors.items()})
    few = segments["claims"] < FEW_CLAIMS * claim_size
    evidenced = (segments["second"] < 0) & ~few
    known = moves["from_prior"][evidenced].set_axis(
        pd.MultiIndex.from_frame(segments[evidenced][["first", "first_band"]])
    )
    first, second = (
        known.reindex(pd.MultiIndex.from_frame(segments[[side, f"{side}_band"]]), fill_value=1).to_numpy()
        for side in ("first", "second")
    )
    gaps = moves.assign(from_one_ways=moves["from_prior"] / (first * second))
    far = (gaps > FAR).all(axis=1) | (gaps < 1 / FAR).all(axis=1)
    stake = pd.DataFrame({name: (segments["price"] - anchor).abs() for name, anchor in anchors.items()}).min(axis=1)
    candidates = segments.join(moves - 1).assign(stake=stake)[far & few]
    return candidates.sort_values("stake", ascending=False, kind="stable").head(15).reset_index(drop=True)


def findable_error(claims: float, dispersion: float, tested: int, false_discovery: float) -> float:
    """Return the excess that would be flagged four times in five, in a segment with `STATED_SHARE` of the claims."""
    z = special.ndtri(1 - false_discovery / (2 * tested)) + special.ndtri(0.8)
    # The square root of a count has a steady variance.
    return float((1 + z * np.sqrt(dispersion / (STATED_SHARE * claims)) / 2) ** 2 - 1)
