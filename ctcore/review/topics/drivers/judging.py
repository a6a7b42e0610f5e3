"""Judges whether the factors move the price as the register expects."""

from ctcore.review.check import Check, Ruling
from ctcore.review.results import Results
from ctcore.review.topics.drivers.presenting import directions_found
from ctcore.wording import listed


def _directions(results: Results) -> Ruling:
    observed, register = directions_found(results), results.paper.register_entries
    expected = {
        factor: register[factor].direction
        for factor in observed
        if factor in register and register[factor].direction != "None expected"
    }
    if not expected:
        return "not tested", "The factor register gives no expected direction that could be tested."
    against = [
        f"{factor} (expected {direction.lower()}, found {observed[factor].lower()})"
        for factor, direction in expected.items()
        if observed[factor] != direction
    ]
    if against:
        return "amber", f"Not as expected: {listed(against)}."
    return "green", f"All expected directions hold ({len(expected)} tested)."


DIRECTIONS = Check(
    "directions", "Factors move as expected", _directions, "register", applies=lambda layout: not layout.part
)
