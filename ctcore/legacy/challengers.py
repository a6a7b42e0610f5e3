"""Reads the GLMs and challengers of formats 1 and 2, which had one form for frequency and another for cost."""

from typing import Any

Stored = dict[str, Any]


def upgraded_glms(glm: Stored) -> Stored:
    """Return a GLM for each component."""
    if "basis" not in glm:
        return {"": glm}
    perils = range(len(glm["frequency"]))
    return {f"{measure}-{k}": glm[measure][k] for k in perils for measure in ("frequency", "severity")}


def upgraded_challengers(stored: Stored) -> Stored:
    flat_rates = stored["flat"] | {"": stored["flat"]["cost"]} if "flat" in stored else {"": stored["frequency"]}
    return {
        "flat_rates": flat_rates,
        "glms": upgraded_glms(stored["glm"]) if stored["glm"] else {},
        "gbm": stored["gbm"],
    }
