"""Offers the columns that are likeliest to hold the claims, when no heading says which does."""

import numpy as np

from ctcore.errors import AmbiguityError, Answers, Question
from ctcore.portfolio.build.claims.perils import MOST_PERILS
from ctcore.portfolio.mapping import NO_COUNTS
from ctcore.portfolio.partitions import pooling
from ctcore.portfolio.schema import PerilColumns
from ctcore.portfolio.suggest import headings
from ctcore.portfolio.suggest.enquiry import Enquiry
from ctcore.portfolio.suggest.headings import says
from ctcore.portfolio.suggest.names import without_a_role
from ctcore.portfolio.suggest.timing.other_claims import is_sibling_of
from ctcore.portfolio.suggest.values.shapes import ClaimShapes, name_perils, nil_share, numeric_columns, sampled
from ctcore.wording import listed

MOST_CHOICES = 8
WELL_SUPPORTED = 3  # points


def ask_for_claims(enquiry: Enquiry) -> None:
    """Ask which column holds the claims, if none is settled and some could. Several perils may, or a cost alone."""
    asked, mapping = enquiry.asked, enquiry.mapping
    if enquiry.files.claims or mapping.claims or mapping.perils or asked.claims is not None or asked.join:
        return
    policies = sampled(enquiry.files.policies)
    priced = f"{headings.PRICE}|{headings.PREDICTION}"
    names = [name for name in without_a_role(enquiry) if not says(name, priced) or says(name, "^cost$")]
    names += [asked.amount] if asked.amount and asked.amount in policies.frame.columns else []
    shapes = ClaimShapes.of(numeric_columns(policies, names))
    points = {name: _points_as_count(name, shapes) for name in shapes.counts}
    counts = sorted((name for name in points if points[name] > 0), key=lambda name: -points[name])

    choices: dict[str, str] = {}
    answers: dict[str, Answers] = {}
    perils = [] if asked.amount else _likeliest_perils(shapes, counts)
    if perils:
        written = [peril.written for peril in perils]
        kinds = listed([peril.name for peril in perils], MOST_PERILS)
        choices[",".join(written)] = f"{len(perils)} perils, {'with' if perils[0].amount else 'without'} costs: {kinds}"
        answers[",".join(written)] = {"perils": written}
    for name in counts[:MOST_CHOICES]:
        total = np.nansum(enquiry.files.policies.numbers(name))
        choices[name] = f"{name}, which adds up to {pooling.in_book(total)}"
        if asked.amount is None and (amounts := shapes.amounts_of(name)):
            choices[name] += f", with its cost in {amounts[0]}"
            answers[name] = {"claims": name, "amount": amounts[0]}
    is_likely = bool(perils[0].amount) if perils else _stands_out(points)

    costs = [asked.amount] if asked.amount else _likeliest_costs(shapes, has_counts=is_likely)
    no_counts = {f"{NO_COUNTS} {name}": f"There are no counts, and {name} holds the cost" for name in costs}
    answers |= {key: {"claims": NO_COUNTS, "amount": name} for key, name in zip(no_counts, costs, strict=True)}
    is_headed = bool(costs) and (bool(asked.amount) or says(costs[0], headings.CLAIMS))
    if is_headed and max(points.values(), default=0) < WELL_SUPPORTED:
        choices, is_likely = no_counts | choices, not counts
    else:
        choices |= no_counts
    if choices:
        wording = (
            f"Which column of {policies.table.name} holds claim counts? If the claims are in a file of their own, add "
            "that claims file instead."
        )
        raise AmbiguityError(Question("claims", wording, choices, is_likely=is_likely, answers=answers))


def _likeliest_perils(shapes: ClaimShapes, counts: list[str]) -> list[PerilColumns]:
    """Return the counts that have amounts or, if only one has, those that are headed like it."""
    counts = [name for name in counts if not says(name, headings.HISTORY)]
    perils = shapes.as_perils(counts)
    if not perils and counts and shapes.amounts_of(counts[0]):
        perils = name_perils({name: None for name in counts if name == counts[0] or is_sibling_of(name, counts[0])})
    return perils if len(perils) <= MOST_PERILS else []


def _points_as_count(name: str, shapes: ClaimShapes) -> int:
    """Return the weight of evidence that a column of whole numbers counts this period's claims."""
    values = shapes.counts[name]
    is_rare, is_headed = nil_share(values) > 0.5, says(name, headings.CLAIMS)
    has_amount = bool(shapes.amounts_of(name))
    if not (is_rare or is_headed or has_amount):
        return 0
    points = 1 + 3 * is_headed + 3 * has_amount + (np.nanmax(values) > 1) + says(name, headings.COUNT)
    points -= 3 * shapes.is_flag_of_another(name) + 6 * says(name, f"{headings.HISTORY}|{headings.RENEWAL}")
    # A number in a heading of claims is often an earlier year.
    points -= 2 * (is_headed and says(name, r"\d"))
    return max(int(points), 1)


def _stands_out(points: dict[str, int]) -> bool:
    best, second = sorted([*points.values(), 0, 0], reverse=True)[:2]
    return best >= WELL_SUPPORTED and best - second >= 2


def _likeliest_costs(shapes: ClaimShapes, *, has_counts: bool) -> list[str]:
    """Return the columns that could be the cost of a book with no counts: those so headed, then the oftenest nil."""
    ranks = {
        name: (says(name, headings.CLAIMS), nil_share(values))
        for name, values in shapes.amounts.items()
        if not says(name, headings.HISTORY) and (says(name, headings.CLAIMS) or nil_share(values) > 0.02)
    }
    if has_counts:
        return [name for name in ranks if name in shapes.owners or ranks[name][0]][:1]
    return sorted(ranks, key=ranks.__getitem__, reverse=True)[:3]
