"""Settles when each column was known. Outcomes leave the factors, earlier claims join them, and doubts are asked."""

import shlex

import numpy as np
import pandas as pd

from ctcore.arrays import Floats
from ctcore.errors import AmbiguityError, InputError, Question
from ctcore.portfolio.periods import days
from ctcore.portfolio.sources.typed_table import TypedTable
from ctcore.portfolio.spelling import factorized
from ctcore.portfolio.suggest import headings
from ctcore.portfolio.suggest.enquiry import Enquiry
from ctcore.portfolio.suggest.factor_roles import gives_claims_away, leaks_claims, why_not_a_factor
from ctcore.portfolio.suggest.headings import says
from ctcore.portfolio.suggest.identifiers import count_policies, share_like
from ctcore.portfolio.suggest.names import columns_with_roles, known_afterwards
from ctcore.portfolio.suggest.timing import cover, other_claims
from ctcore.portfolio.suggest.timing.panel import Panel
from ctcore.portfolio.suggest.timing.signs import AFTERWARDS, DOUBTFUL, WORDS
from ctcore.portfolio.suggest.values.shapes import MOST_ROWS, ClaimShapes, nil_share, numeric_columns
from ctcore.portfolio.summary import TimingSign
from ctcore.wording import listed

ENOUGH_CLAIMS = 20  # for a column headed as claims to be worth a question
LONGEST_TERM = 10  # years; more is a measure of size
_ENDED = r"^(?:lapsed?|cancell?ed|(?:not|non)\W?renewed|surrendered|terminated)$"


def settle_timing(enquiry: Enquiry) -> None:
    """Read each column's timing from the rows, and settle the factors by it. A factor that the user chose stays."""
    policies, mapping, schema = enquiry.counted.policies, enquiry.mapping, enquiry.schema
    suggested, vouched = mapping.suggested.get("factors", []), mapping.known_at_inception or []
    for name in schema.factors:
        if name not in suggested and gives_claims_away(policies.column(name), enquiry.counted.claims):
            raise InputError(f"{name!r} differs only on rows with claims, so it is an outcome, and cannot be a factor.")
    find_reasons(enquiry)
    sample = _whole_policies(policies, schema.policy)
    names = [*schema.factors, *(name for name, reason in enquiry.reasons.items() if reason in (None, "outcome"))]
    numbers = numeric_columns(sample, list(dict.fromkeys([*names, *known_afterwards(enquiry)])))
    shapes = ClaimShapes.of(numbers)
    signs = enquiry.timing = _signs(enquiry, sample, names, numbers, shapes)

    # A heading that speaks of claims does not say which year's they are.
    may_add = enquiry.asked.factors is None or bool(suggested)
    headed = [name for name in names if may_add and enquiry.reasons.get(name) == "outcome"]
    earlier = [name for name in headed if signs.get(name) == "earlier-claims"]
    headed = [name for name in headed if name in shapes.counts | shapes.amounts]
    headed = headed if enquiry.counted.claims.sum() >= ENOUGH_CLAIMS else []
    doubtful = [name for name in (*suggested, *headed) if signs.get(name) in DOUBTFUL and name not in vouched]
    if doubtful and mapping.known_at_inception is None:
        raise AmbiguityError(_question(doubtful, signs))

    dropped = [name for name in suggested if signs.get(name) in AFTERWARDS | DOUBTFUL and name not in vouched]
    dropped = [name for name in schema.factors if name in dropped]
    enquiry.reasons |= dict.fromkeys(dropped)
    enquiry.settle(
        factors=[name for name in (*schema.factors, *earlier) if name not in dropped],
        categorical=[name for name in schema.categorical if name not in dropped],
        continuous=[name for name in (*schema.continuous, *earlier) if name not in dropped],
        # Those that are left are settled: a later extract must have the same factors.
        suggested={role: names for role, names in mapping.suggested.items() if role != "factors"},
    )
    _offer_perils(enquiry, shapes)


def _offer_perils(enquiry: Enquiry, shapes: ClaimShapes) -> None:
    """Say how the other claims in the file can be modelled together with those that were named."""
    schema = enquiry.schema
    others = [name for name in shapes.counts if enquiry.timing.get(name) == "other-claims"]
    perils = shapes.as_perils([*(name for name in schema.counts if name in shapes.counts), *others])
    if others and schema.counts and not schema.claims_file and {*schema.counts} < {peril.count for peril in perils}:
        written = shlex.quote(",".join(peril.written for peril in perils))
        enquiry.notes.append(
            f"Other claims are in {listed(others, 8)}. To model them too, name each as a peril, in place of the one "
            f"column of claims (--perils {written}, with no --claims or --amount)."
        )


def find_reasons(enquiry: Enquiry) -> None:
    """Record why each column with no part to play could not be a factor, by its heading and its own values."""
    policies, schema = enquiry.counted.policies, enquiry.schema
    taken = {*columns_with_roles(enquiry), *schema.factors, *schema.audit_only, schema.time}
    count = count_policies(policies, schema.policy)
    for name in policies.frame.columns:
        if name not in taken:
            try:
                enquiry.reasons[name] = why_not_a_factor(policies, name, enquiry.counted.claims, count)
            except AmbiguityError:
                enquiry.reasons[name] = "ambiguous"


def _whole_policies(policies: TypedTable, policy: str | None) -> TypedTable:
    """Return a sample of the rows, which keeps each policy's together."""
    if (rows := len(policies.frame)) <= MOST_ROWS:
        return policies
    keys = factorized(policies.column(policy))[0] if policy else np.arange(rows)
    keys = np.where(keys < 0, np.arange(rows), keys)
    return policies.with_rows(np.flatnonzero(pd.util.hash_array(keys) % (1 + rows // MOST_ROWS) == 0))


def _signs(
    enquiry: Enquiry, sample: TypedTable, names: list[str], numbers: dict[str, Floats], shapes: ClaimShapes
) -> dict[str, TimingSign]:
    """Return the strongest sign of when it was known, for each of the named columns that shows one."""
    schema, rows, written = enquiry.schema, sample.frame.index, enquiry.written_cover
    claims = enquiry.counted.claims[rows].to_numpy(float)
    ledger = enquiry.covered.ledger
    earned = pd.Series(ledger.exposure, ledger.policies.frame.index)[rows].to_numpy()
    # As it was written: a valuation date cuts short every row of a new product.
    exposure = written.years[rows].fillna(pd.Series(earned, rows)).abs().to_numpy()
    if schema.cover.vehicles:
        exposure = exposure / sample.numbers(schema.cover.vehicles).abs().clip(lower=1).to_numpy()
    is_time = bool(np.quantile(exposure, 0.99) <= LONGEST_TERM) and not schema.cover.is_volume
    ran = exposure * (cancelled.share_run[rows].to_numpy() if (cancelled := enquiry.covered.cancellations) else 1)
    time = None if enquiry.counted.time is None else enquiry.counted.time[rows]
    start = written.start[rows] if written.start is not None else time
    panel = _panel(sample, schema.policy, start)
    begun = days(start) if start is not None and start.dtype.kind == "M" else None

    dated = cover.date_signs({name: numbers[name] for name in names if name in numbers}, exposure, begun)
    like_claims = other_claims.claim_signs(shapes, claims, schema.counts, earned, is_time=is_time)
    signs: dict[str, TimingSign] = {}
    for name in names:
        column = pd.Series(numbers[name]) if name in numbers else sample.column(name)
        is_shaped, is_history = name in shapes.counts | shapes.amounts, says(name, headings.HISTORY)
        candidates: list[TimingSign | None] = []
        if _knows_the_claims(enquiry, name) or (is_shaped and other_claims.is_bound_up_with(numbers[name], claims)):
            candidates.append("own-claims")
        if panel and name in numbers:
            candidates.insert(0, _sign_from_panel(panel, name, numbers[name], claims, shapes, enquiry))
        is_ended = (says(name, headings.RENEWAL) or share_like(column, _ENDED) > 0) and not is_history
        if is_ended or (panel and panel.tells_renewal(column)):
            candidates.append("renewal")
        if dated.get(name) == "cover-end" or not says(name, f"{headings.PLACE}|{headings.SUM}"):
            candidates.append(dated.get(name))
        if name != schema.cover.vehicles:
            sign = cover.sign_from_exposure(column, exposure, is_time=is_time)
            # A sum insured, or a count of members, is itself known at inception.
            candidates.append("like-exposure" if sign and schema.cover.is_stock else sign)
        candidates.append(like_claims.get(name))
        if (says(name, headings.ENDING) and not is_history) or (is_time and cover.marks_short_cover(column, ran)):
            candidates.append("like-ending")
        if says(name, headings.CLAIMS) and not is_history:
            candidates.append("like-claims")
        if shown := [sign for sign in candidates if sign]:
            signs[name] = next((sign for sign in shown if sign not in DOUBTFUL), shown[0])
    # A ratio or a grouping is known no sooner than its columns.
    for factor in schema.derived:
        inherited = (signs.get(sample.title(name)) for name in factor.columns if sample.has(name))
        if sign := next((sign for sign in inherited if sign and sign != "earlier-claims"), None):
            signs.setdefault(factor.name, sign)
    return signs


def _knows_the_claims(enquiry: Enquiry, name: str) -> bool:
    policies, claims = enquiry.counted.policies, enquiry.counted.claims
    if name in enquiry.reasons and enquiry.reasons[name] is None:
        return False
    was_tested = enquiry.asked.factors is None and enquiry.schema.counts and not enquiry.schema.claims_file
    if was_tested and name in enquiry.mapping.suggested.get("factors", []):
        return False
    return gives_claims_away(policies.column(name), claims) or leaks_claims(policies, name, claims)


def _panel(sample: TypedTable, policy: str | None, time: "pd.Series | None") -> Panel | None:
    if not policy or time is None or time.isna().any():
        return None
    keys = pd.factorize(sample.column(policy))[0]
    keys = np.where(keys < 0, len(keys) + np.arange(len(keys)), keys)
    return Panel.of(keys, days(time) if time.dtype.kind == "M" else time.to_numpy(float))


def _sign_from_panel(
    panel: Panel, name: str, values: Floats, claims: Floats, shapes: ClaimShapes, enquiry: Enquiry
) -> TimingSign | None:
    """Read a column against the policy's claims, and against each column that holds their parts or their cost."""
    if name in shapes.counts | shapes.amounts or nil_share(values) > 0.3 or says(name, headings.CLAIMS):
        alike = shapes.amounts if name in shapes.amounts else shapes.counts
        parts = [alike[other] for other in known_afterwards(enquiry) if other in alike]
        for reference in (claims, *(part for part in parts if not np.array_equal(part, claims))):
            if np.array_equal(np.nan_to_num(values) != 0, np.nan_to_num(reference) != 0):
                return "own-claims"
            if sign := panel.sign_from_claims(values, reference):
                return sign
    return "later-claims" if panel.moves_with_claims(values, claims) else None


def _question(names: list[str], signs: dict[str, TimingSign]) -> Question:
    wording = (
        f"Was {names[0]} known when cover began?" if len(names) == 1 else "Which of these were known when cover began?"
    )
    wording += " The values cannot tell. A column that was known only afterwards must not be a rating factor."
    choices = {name: f"{name}, which {WORDS[signs[name]]}" for name in names}
    return Question("known_at_inception", wording, choices, is_likely=True, takes_list=True)
