"""Names a band of numbers by its edges, as a person would write it."""

import numpy as np

ALL_VALUES = "All values"
JUST_ABOVE_NIL = 1e-300  # the least edge that every database and spreadsheet can tell from 0


def band_name(at_least: float, below: float, *, is_whole: bool = False) -> str:
    """Name a band, whose edges may be infinite. If its factor `is_whole`, both numbers named are in the band."""
    if np.isinf(at_least) and np.isinf(below):
        return ALL_VALUES
    (low, excludes_low), (high, includes_high) = _as_written(at_least), _as_written(below)
    if is_whole and np.ceil(at_least) < np.ceil(below):
        low, excludes_low = f"{np.ceil(at_least):z.0f}", False
        high, includes_high = f"{np.ceil(below) - 1:z.0f}", True
    if np.isinf(at_least):
        return f"up to {high}" if includes_high else f"under {high}"
    if np.isinf(below):
        return f"over {low}" if excludes_low else f"{low}+"
    if low == high:
        return low
    return f"{'over ' if excludes_low else ''}{low} to {'' if includes_high else 'under '}{high}"


def _as_written(edge: float) -> tuple[str, bool]:
    """Return an edge as a short number, and whether it lies just above that, as the edge of "up to 24" does."""
    text = "0" if 0 <= edge <= JUST_ABOVE_NIL else f"{edge:.13g}"
    return text, float(text) < edge
