"""What the interaction network learns from, and how far to believe what it learns. None of it needs torch."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ctcore.arrays import Floats
from ctcore.models.manual.cells import FOLDS
from ctcore.models.manual.factors import Codes, Factor, quantiles
from ctcore.models.manual.manual import Manual, is_known
from ctcore.models.manual.terms import Places
from ctcore.models.networks.settings import NetworkSettings

THINNING = 1.5  # claim-free cells drawn in an epoch, for each claim
PIECES = 16
LEAST_VARIANCE = 1e-3  # the CLS token's own weight in the first head, beside the variances
STANDARDISED_EFFECTS = "standardised_effects"  # the array that an untrained network is stored as
MOST_EMBEDDED = 40  # of a factor's levels; the rest are known to the network by their relativity alone
HALF_EMBEDDED = 0.003  # the share of exposure at which a level's own embedding has half its variance


@dataclass(frozen=True)
class Residuals:
    """All that a team needs, wherever it trains."""

    codes: Codes
    claims: Floats
    expected: Floats  # by the manual, raked
    fold: NDArray[np.int8]
    features: list[NDArray[np.float32]]  # for each factor, (rows, features)
    weights: Floats
    gains: Floats
    settings: NetworkSettings


def chances(claims: Floats, expected: Floats) -> NDArray[np.float32]:
    """Return each cell's chance of being drawn in an epoch.

    Claims carry nearly all the information, so an epoch takes every cell that has one and a sample of the rest.
    """
    return np.where(claims > 0, 1, (THINNING * expected).clip(1e-9, 1)).astype(np.float32)


def standardised_effects(manual: Manual) -> NDArray[np.float32]:
    """Return (V,) each row's effect in standard deviations of its factor's effects over the portfolio."""
    by_factor = []
    for factor, span in zip(manual.factors, manual.spans, strict=True):
        share = _shares(factor)
        effects = manual.effects[span] - share @ manual.effects[span]
        by_factor.append((effects / (np.sqrt(share @ effects**2) + 0.03)).clip(-4, 4))
    return np.concatenate(by_factor).astype(np.float32)


def token_features(manual: Manual, standardised: NDArray[np.float32]) -> list[NDArray[np.float32]]:
    """Return what each factor's tokens are made from: a value's standardised effect, and its place or its level."""
    by_factor = []
    for factor, span in zip(manual.factors, manual.spans, strict=True):
        share = _shares(factor)
        detail = _pieces(factor, share) if factor.points else _levels(share)
        columns = np.column_stack([standardised[span], detail - share @ detail]) * is_known(factor)[:, None]
        by_factor.append(columns.astype(np.float32))
    return by_factor


def _shares(factor: Factor) -> Floats:
    return np.asarray(np.array(factor.exposure) / sum(factor.exposure))


def _pieces(factor: Factor, share: Floats) -> Floats:
    """Return how far each band is through each of the number's quantiles. A smooth factor has only its trend."""
    points = np.array(factor.points)
    edges = np.unique(quantiles(points, share[: len(points)], np.linspace(0, 1, PIECES + 1)))
    edges = np.unique(points[[0, -1]]) if factor.smooth else edges
    through = ((points[:, None] - edges[:-1]) / np.diff(edges)).clip(0, 1) / 2
    return np.vstack([through, np.tile(share[: len(points)] @ through / share[: len(points)].sum(), (2, 1))])


def _levels(share: Floats) -> Floats:
    largest = np.argsort(-share, kind="stable")[:MOST_EMBEDDED]
    return np.asarray((np.arange(len(share))[:, None] == largest) * np.sqrt(share / (share + HALF_EMBEDDED))[:, None])


def interaction_credibility(moves: Floats, data: Residuals, factor_rows: list[Places], dispersion: float) -> float:
    """Return lambda: the slope of the residual claims on the members' `moves`, where each member did not learn.

    It is shrunk to 0 when that slope cannot be told from noise.
    """
    held_out = data.fold[:, None] == np.arange(moves.shape[1]) % FOLDS
    rows = held_out.any(1)
    claims, expected = data.claims[rows], data.expected[rows]
    if not claims.any() or not expected.any():
        return 0.0
    unseen = moves.sum(1, where=held_out)[rows] / held_out.sum(1)[rows]
    unseen, together = (move - np.average(move, weights=expected) for move in (unseen, moves.mean(1)[rows]))
    # Chance effects of one factor in the rows learned from are reversed in the rest, since together they were raked.
    fold = data.fold[rows].astype(np.intp)
    for table_rows in factor_rows:
        cell = table_rows[rows] * FOLDS + fold
        # Where a few rows hold a cell's claims, that takes much of the signal too, so it is taken from both moves.
        for move in (unseen, together):
            move -= (np.bincount(cell, move * expected) / np.bincount(cell, expected).clip(min=1e-300))[cell]
    slope = unseen @ (claims - expected * claims.sum() / expected.sum())
    z = slope / np.sqrt(dispersion * (unseen**2 @ expected) + 1e-12)
    # The ensemble has the same signal as one member, and less noise. Its own square would count what the other
    # members have memorised of these rows.
    spread = (together * unseen) @ expected
    return float(min(1.0, slope / spread * (1 - 1 / z**2))) if z > 1 and spread > 0 else 0.0


def attention_terms(manual: Manual, in_network: list[bool], between: float, heads: int) -> tuple[Floats, Floats]:
    """Return (V, H) what each row adds to a head's weights, and by what it multiplies its value.

    A factor that is not `in_network` adds nothing to either, so it cannot move the network's answer.
    """
    counts = np.repeat(in_network, [factor.n_rows for factor in manual.factors])[:, None]
    weights, gains = np.tile(manual.unexplained[:, None] / between, heads), np.ones((len(counts), heads))
    weights[:, 0] = (manual.explained + manual.unexplained) / LEAST_VARIANCE
    gains[:, 0] = manual.explained / LEAST_VARIANCE
    return weights * counts, gains * counts
