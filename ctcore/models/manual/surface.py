"""Latitude and longitude as one smooth surface."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import linalg
from scipy.spatial.distance import cdist

from ctcore.arrays import Floats
from ctcore.models.inputs import numbers
from ctcore.models.manual.factors import Factor
from ctcore.models.manual.terms import Places, Term, matern, standardised

KNOTS = 240
LENGTHS = (1.0, 0.25, 0.06)  # of the surface's broad, regional and local features, as shares of the book's spread
_WORDS = ({"lat", "latitude"}, {"lon", "lng", "long", "longitude"})


def find_coordinates(frame: pd.DataFrame, continuous: Sequence[str]) -> tuple[str, str] | None:
    """Return the one column called a latitude and the one called a longitude, if their values could be degrees."""
    words = {name: set(re.findall("[a-z]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower())) for name in continuous}
    candidates = [
        [name for name in continuous if words[name] & wanted and not (np.abs(numbers(frame[name])) > limit).any()]
        for wanted, limit in zip(_WORDS, (90, 360), strict=True)
    ]
    latitudes, longitudes = candidates
    if len(latitudes) != 1 or len(longitudes) != 1 or latitudes == longitudes:
        return None
    return latitudes[0], longitudes[0]


def surface(pair: tuple[int, int], factors: list[Factor], rows: list[Places], exposure: Floats) -> Term:
    """Return the term for a latitude and a longitude.

    The effects are estimated at knots, which follow the exposure, and interpolated to every pair of bands.
    """
    latitude, longitude = (factors[t] for t in pair)
    north, east = latitude.band_values(), longitude.band_values()
    if np.abs(north).max() <= 90:
        east = east * np.cos(np.radians(np.median(north)))
    shape = latitude.n_rows, longitude.n_rows
    is_place = np.outer(np.arange(shape[0]) < len(north), np.arange(shape[1]) < len(east)).ravel()
    spots = np.stack(np.meshgrid(north, east, indexing="ij"), axis=-1).reshape(-1, 2)
    years = (
        np.bincount(rows[pair[0]] * shape[1] + rows[pair[1]], exposure, len(is_place))[is_place].astype(float) + 1e-12
    )
    spots /= np.sqrt(np.cov(spots.T, aweights=years, ddof=0).trace())

    knots = _knots(spots, years)
    distance, between_knots = cdist(spots, knots), cdist(knots, knots)
    nearest = distance.argmin(1)
    share = np.bincount(nearest, years, len(knots)) / years.sum()
    kernels = [np.pad(standardised(matern(between_knots / length), share), (0, 1)) for length in LENGTHS]
    # The last cell, which has no effect, is for a place that is not known.
    cell, blend = np.full(len(is_place), len(knots)), np.zeros((len(is_place), len(knots) + 1))
    cell[is_place] = nearest
    blend[is_place, :-1] = linalg.solve(_smoother(between_knots) + 1e-6 * np.eye(len(knots)), _smoother(distance).T).T
    return Term(pair, (np.arange(shape[0]), np.arange(shape[1])), shape, kernels, cell, blend)


def _smoother(distance: Floats) -> Floats:
    """Return a kernel that is rough enough never to overshoot between knots, and levels off far from them all."""
    return np.asarray(np.exp(-distance / LENGTHS[0]))


def _knots(spots: Floats, years: Floats) -> Floats:
    """Place knots one at a time, each where the most exposure is furthest from any so far."""
    chosen, gap = [int(years.argmax())], np.full(len(spots), np.inf)
    weight = np.where(years > 1e-9, years**0.25, 0)
    for _ in range(min(KNOTS, int(np.count_nonzero(weight))) - 1):
        gap = np.minimum(gap, np.hypot(*(spots - spots[chosen[-1]]).T))
        chosen.append(int((gap * weight).argmax()))
    return np.asarray(spots[chosen])
