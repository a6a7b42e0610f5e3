"""Finds stretches of cover with no claims, and perils that start late, and asks what they mean."""

from collections.abc import Iterator
from datetime import date

import numpy as np
import pandas as pd

from ctcore.arrays import Floats
from ctcore.errors import AmbiguityError, Question
from ctcore.portfolio import periods
from ctcore.portfolio.build.claims.perils import NOT_GIVEN
from ctcore.portfolio.columns import EXPOSURE
from ctcore.portfolio.options.gap import Gap
from ctcore.portfolio.partitions import pooling
from ctcore.portfolio.suggest.enquiry import Enquiry
from ctcore.wording import counted, day, listed

SURELY_SOME = 15  # expected days with a loss. Claims are not counted, since one storm brings many.
LEAST_MONTHS = 2


def settle_gaps(enquiry: Enquiry) -> None:
    """Settle the stretches from which nothing is to be learned, by asking about any that are found."""
    rows, answer = enquiry.laid_out, enquiry.mapping.claim_gaps
    if rows.claims is None or not rows.money.has_terms or not rows.money.as_at:
        return
    gaps, opening = _find_gaps(rows.frame, rows.claims, rows.perils, rows.money.as_at)
    if not gaps:
        return
    finding = f"There are {listed((_described(gap, opening) for gap in gaps), 6)}"
    if answer is None:
        wording = (
            f"{finding}, though policies were on cover. Should that time be left out, since its claims are missing or "
            "the cover was not yet given?"
        )
        choices = {"leave-out": "Yes: learn nothing from that time", "keep": "No: there really were none"}
        raise AmbiguityError(Question("claim_gaps", wording, choices))
    if answer == "keep":
        enquiry.notes.append(f"{finding}, which was confirmed as real.")
    else:
        enquiry.notes.append(f"{finding}. Nothing is learned from {counted(len(gaps), 'such period')}.")
        enquiry.gaps = gaps


def _find_gaps(frame: pd.DataFrame, claims: pd.DataFrame, perils: list[str], as_at: date) -> tuple[list[Gap], date]:
    """Return the gaps, and the first day of the first month of cover. `frame` is indexed by the claims' `row`."""
    end = periods.days(as_at) + 1
    first, stop = periods.spans(frame, end)
    edges = periods.month_edges(pooling.least("start", first.min(initial=np.inf)), end)
    place = frame.index.get_indexer(claims["row"])
    lost, exposure = periods.days(claims["lost"]), frame[EXPOSURE].to_numpy()
    if is_dated := periods.fall_on_cover(lost, first[place], stop[place]):
        earned, occasion = periods.by_month(first, stop, exposure, edges), lost
    else:
        middle = (first + stop) / 2
        earned = np.bincount(periods.month_of(middle, edges), exposure, len(edges) - 1).astype(float)
        lost, occasion = middle[place], place.astype(float)
    earned = pooling.total("earned", earned)

    def stretches(peril: str | None, chosen: np.ndarray) -> list[tuple[int, int]]:
        times = lost[chosen][np.unique(occasion[chosen], return_index=True)[1]]
        # Partitions share their days, but not their rows.
        times = np.array(sorted(pooling.total(f"days of {peril}", set(times)))) if is_dated else times
        losses = np.bincount(periods.month_of(times, edges), minlength=len(edges) - 1)
        return list(_empty(losses if is_dated else pooling.total(f"rows of {peril}", losses), earned))

    def gap(peril: str | None, newest: int, oldest: int) -> Gap:
        return Gap(peril=peril, first=periods.day_of(edges[oldest + 1]), last=periods.day_of(edges[newest] - 1))

    whole = stretches(None, np.full(len(claims), True))
    gaps = [gap(None, *stretch) for stretch in whole]
    for k, name in enumerate(perils if len(perils) > 1 else []):
        if name == NOT_GIVEN:
            continue
        for newest, oldest in stretches(name, (claims["peril"] == k).to_numpy()):
            if not any(newest > low - LEAST_MONTHS and oldest < high + LEAST_MONTHS for low, high in whole):
                gaps.append(gap(name, newest, oldest))
    return gaps, periods.day_of(edges[-1])


def _described(gap: Gap, opening: date) -> str:
    claims = f"no claims for {gap.peril}" if gap.peril else "no claims"
    return f"{claims} until {day(gap.last)}" if gap.first <= opening else f"{claims} from {gap.span}"


def _empty(losses: np.ndarray, earned: Floats) -> Iterator[tuple[int, int]]:
    """Yield the newest and oldest month of each run that chance cannot explain. The latest may be unreported."""
    exposed, claimed = earned > 0, np.flatnonzero(losses)
    for newer, older in zip(claimed, [*claimed[1:], len(losses)], strict=False):
        inside = np.zeros(len(losses), dtype=bool)
        inside[newer + 1 : older] = True
        if not (earned[inside] > 0).any() or inside.sum() < LEAST_MONTHS:
            continue
        # The same time of other years is the guide, so that a peril with a season has no gap.
        season, outside = np.arange(len(losses)) % 12, exposed & ~inside
        seen, cover = (np.bincount(season, values * outside, 12) for values in (losses, earned))
        usual = np.where(cover > 0, seen / cover.clip(min=1e-300), seen.sum() / max(cover.sum(), 1e-300))
        # Losses that come in bursts, as weather's do, leave long lulls by chance.
        expected = usual[season] * earned
        level = losses[outside].sum() / earned[outside].sum() * earned[outside]
        around = pd.Series(losses[outside] / level).rolling(5, center=True, min_periods=1).mean() * level
        bursts = max(((losses[outside] - around) ** 2).sum() / around.sum(), 1)
        if expected[inside].sum() >= SURELY_SOME * bursts:
            yield int(newer + 1), int(older - 1)
