"""Settles a schema by making each decision in turn, and gathers every question that is open.

A decision is a function of an `Enquiry`. It settles something, runs a stage of the builder so that later ones can see
the rows, or raises `AmbiguityError`. It is listed with the earlier decisions that it needs, and is put off while any
of those is open. All the others still run, so that their questions are asked in the same round.
Those that were put off are reached by `asking.rounds`, which tries again with each best guess.

In a partitioned book a decision is made once, on a sample of whole policies, unless it is listed as for every row.
"""

from collections.abc import Callable

from ctcore.errors import AmbiguityError, InputError, Question
from ctcore.portfolio.mapping import Mapping
from ctcore.portfolio.partitions import pooling
from ctcore.portfolio.sources.files import SourceFiles
from ctcore.portfolio.suggest import claims, day_origins, factor_roles, names, plausibility, roles, stages
from ctcore.portfolio.suggest.asking.likeliest_claims import ask_for_claims
from ctcore.portfolio.suggest.asking.likeliest_exposure import ask_for_exposure
from ctcore.portfolio.suggest.asking.rounds import with_guesses
from ctcore.portfolio.suggest.claims_file import counts, keys, matching, mix_ups
from ctcore.portfolio.suggest.cover import (
    adjustments,
    cancellations,
    length,
    repeats,
    units,
    valuation,
    vehicles,
    years,
)
from ctcore.portfolio.suggest.derived import settle_derived
from ctcore.portfolio.suggest.enquiry import Enquiry
from ctcore.portfolio.suggest.money import amounts, coverage, gaps, incumbents, premiums
from ctcore.portfolio.suggest.money.roles import suggest_money
from ctcore.portfolio.suggest.offers import controls
from ctcore.portfolio.suggest.offers import roles as offer_roles
from ctcore.portfolio.suggest.timing.deciding import settle_timing
from ctcore.portfolio.suggest.values.codes import settle_codes

Decision = Callable[[Enquiry], None]

# From the headings and each column's own values: enough to fill in the page's form.
_ROLES: dict[Decision, list[Decision]] = {
    mix_ups.refuse_mix_ups: [],
    years.settle_year_columns: [],
    names.spell_names: [years.settle_year_columns],
    roles.suggest_start: [names.spell_names],
    roles.suggest_end: [names.spell_names],
    roles.suggest_exposure: [roles.suggest_start, roles.suggest_end],
    roles.suggest_time: [roles.suggest_start],
    roles.suggest_claims: [names.spell_names],
    ask_for_claims: [roles.suggest_claims],
    cancellations.suggest_cancel_date: [roles.suggest_start, roles.suggest_end, ask_for_claims],
    ask_for_exposure: [roles.suggest_exposure, ask_for_claims],
    roles.suggest_policy: [ask_for_exposure, roles.suggest_time],
    roles.suggest_period: [roles.suggest_policy],
    claims.suggest_claim_columns: [names.spell_names],
    claims.suggest_join: [claims.suggest_claim_columns, roles.suggest_policy],
    keys.find_loss_date: [claims.suggest_join, roles.suggest_time],
    counts.settle_count_column: [claims.suggest_join],
    roles.suggest_holdout: [names.spell_names],
    suggest_money: [ask_for_claims],
    years.check_yearly_roles: [ask_for_exposure, suggest_money],
    factor_roles.suggest_factors: [claims.suggest_join, suggest_money, roles.suggest_period],
    settle_derived: [factor_roles.suggest_factors],
    offer_roles.warn_of_lapses_as_claims: [ask_for_claims],
}
# From the rows, as the builder's stages leave them.
_ROWS: dict[Decision, list[Decision]] = {
    # Nothing waits for it: a book has the same shape in either decade.
    day_origins.settle_day_origins: [roles.suggest_end, roles.suggest_time, claims.suggest_claim_columns],
    claims.settle_claims_source: [ask_for_claims, suggest_money],
    length.settle_exposure_source: [ask_for_exposure],
    units.settle_unit: [length.settle_exposure_source],
    length.check_valuation: [units.settle_unit],
    stages.read_cover: [length.check_valuation],
    length.ask_about_end_date: [stages.read_cover],
    valuation.ask_about_open_cover: [stages.read_cover, claims.suggest_claim_columns],
    stages.key_claim_rows: [claims.suggest_join, claims.settle_claims_source],
    matching.settle_kind_of_year: [stages.key_claim_rows, day_origins.settle_day_origins],
    matching.check_join: [matching.settle_kind_of_year, counts.settle_count_column],
    amounts.settle_amounts: [stages.key_claim_rows, suggest_money],
    amounts.ask_whether_paid: [amounts.settle_amounts],
    premiums.ask_about_tax: [amounts.settle_amounts],
    repeats.find_vehicle_ids: [roles.suggest_policy, length.settle_exposure_source],
    adjustments.tell_additional_premiums: [stages.read_cover, repeats.find_vehicle_ids, suggest_money],
    stages.exclude_bad_cover: [
        length.ask_about_end_date,
        valuation.ask_about_open_cover,
        stages.key_claim_rows,
        repeats.find_vehicle_ids,
        factor_roles.suggest_factors,
    ],
    repeats.ask_about_duplicates: [stages.exclude_bad_cover],
    repeats.ask_about_overlaps: [repeats.ask_about_duplicates],
    adjustments.ask_about_adjustments: [repeats.ask_about_overlaps],
    cancellations.settle_refunds: [adjustments.ask_about_adjustments],
    claims.refuse_fractions: [stages.exclude_bad_cover],
    stages.count_claims: [repeats.ask_about_overlaps, claims.refuse_fractions, amounts.settle_amounts],
    matching.check_shared_claims: [stages.count_claims],
    plausibility.check_losses: [stages.count_claims],
    vehicles.ask_about_vehicles: [stages.count_claims],
    valuation.ask_about_unearned_cover: [stages.count_claims],
    plausibility.check_frequency: [vehicles.ask_about_vehicles, valuation.ask_about_unearned_cover],
    settle_timing: [stages.count_claims],
    settle_codes: [settle_timing],
    stages.lay_out: [settle_codes],
    gaps.settle_gaps: [stages.lay_out, valuation.ask_about_unearned_cover],
    premiums.settle_premiums: [
        stages.lay_out,
        premiums.ask_about_tax,
        cancellations.settle_refunds,
        vehicles.ask_about_vehicles,
        valuation.ask_about_unearned_cover,
    ],
    incumbents.tell_cost_from_frequency: [stages.lay_out, vehicles.ask_about_vehicles],
    incumbents.settle_cost: [incumbents.tell_cost_from_frequency, valuation.ask_about_unearned_cover],
    amounts.settle_currency: [premiums.settle_premiums, incumbents.settle_cost],
    coverage.settle_coverage: [amounts.settle_currency],
    incumbents.settle_frequency: [incumbents.tell_cost_from_frequency],
    units.settle_rate_size: [incumbents.settle_frequency],
    plausibility.check_predictions: [units.settle_rate_size, valuation.ask_about_unearned_cover],
    plausibility.check_holdout: [stages.lay_out],
}
# The same two, for a file of offers.
_OFFER_ROLES: dict[Decision, list[Decision]] = {
    names.spell_names: [],
    offer_roles.suggest_outcome: [names.spell_names],
    offer_roles.suggest_prices: [offer_roles.suggest_outcome],
    offer_roles.suggest_channel_and_tenure: [names.spell_names],
    offer_roles.suggest_due_date: [offer_roles.suggest_prices],
    roles.suggest_policy: [offer_roles.suggest_due_date],
    roles.suggest_holdout: [names.spell_names],
    factor_roles.suggest_factors: [roles.suggest_policy, offer_roles.suggest_channel_and_tenure],
    settle_derived: [factor_roles.suggest_factors],
}
_OFFER_ROWS: dict[Decision, list[Decision]] = {
    controls.count_the_offers: [settle_derived],
    plausibility.check_losses: [controls.count_the_offers],
    controls.ask_about_offers_not_due: [controls.count_the_offers],
    controls.drop_what_followed: [controls.ask_about_offers_not_due],
    settle_codes: [controls.drop_what_followed],
    controls.settle_controls: [settle_codes],
    stages.lay_out: [controls.settle_controls],
    amounts.settle_currency: [stages.lay_out],
    plausibility.check_holdout: [stages.lay_out],
}
# Every partition runs these, so they get all that they know of the whole book from `pooling`.
_FOR_EVERY_ROW: set[Decision] = {
    *(stages.read_cover, stages.key_claim_rows, stages.exclude_bad_cover, stages.count_claims, stages.lay_out),
    *(years.settle_year_columns, day_origins.settle_day_origins, length.settle_exposure_source, units.settle_rate_size),
    *(claims.suggest_join, claims.refuse_fractions, keys.find_loss_date),
    *(matching.settle_kind_of_year, matching.check_join, matching.check_shared_claims),
    *(valuation.ask_about_open_cover, valuation.ask_about_unearned_cover, vehicles.ask_about_vehicles),
    *(repeats.ask_about_duplicates, repeats.ask_about_overlaps, cancellations.settle_refunds),
    *(adjustments.tell_additional_premiums, adjustments.ask_about_adjustments),
    *(amounts.settle_amounts, amounts.settle_currency, premiums.ask_about_tax, premiums.settle_premiums),
    *(gaps.settle_gaps, coverage.settle_coverage),
    *(incumbents.tell_cost_from_frequency, incumbents.settle_cost, incumbents.settle_frequency),
    *(plausibility.check_losses, plausibility.check_frequency),
    *(plausibility.check_predictions, plausibility.check_holdout),
    *(controls.count_the_offers, controls.ask_about_offers_not_due, controls.settle_controls),
}


def suggest_schema(files: SourceFiles, asked: Mapping) -> Enquiry:
    """Return the finished enquiry, whose `schema` is settled, or raise `AmbiguityError` with every open question."""
    enquiry = Enquiry(files, asked)
    holds_offers = pooling.from_sample("offers", lambda: offer_roles.holds_offers(files, asked))
    _decide(enquiry, _OFFER_ROLES | _OFFER_ROWS if holds_offers else _ROLES | _ROWS)
    return enquiry


def suggest_roles(files: SourceFiles, asked: Mapping) -> Enquiry:
    """Return an enquiry that has given each column its role, without the work of excluding rows."""
    enquiry = Enquiry(files, asked)
    _decide_roles(enquiry)
    return enquiry


def roles_so_far(files: SourceFiles, asked: Mapping) -> Mapping:
    """Return the roles that can be settled without an answer. If the policy column is in doubt, it is the likeliest."""
    enquiry = Enquiry(files, asked)
    try:
        _decide_roles(enquiry)
    except AmbiguityError as doubt:
        return with_guesses(enquiry.mapping, tuple(each for each in doubt.questions if each.setting == "policy"))
    except InputError:
        pass  # It is met again when the import is tried.
    return enquiry.mapping


def _decide_roles(enquiry: Enquiry) -> None:
    _decide(enquiry, _OFFER_ROLES if offer_roles.holds_offers(enquiry.files, enquiry.asked) else _ROLES)


def _decide(enquiry: Enquiry, decisions: dict[Decision, list[Decision]]) -> None:
    questions: dict[str, Question] = {}
    made: set[Decision] = set()
    for decision, needs in decisions.items():
        if not made.issuperset(needs):
            assert questions or enquiry.surprises, f"{decision.__name__} is listed before a decision that it needs"
            continue
        pooling.begin(f"{decision.__module__}.{decision.__name__}")
        try:
            if decision in _FOR_EVERY_ROW:
                decision(enquiry)
            else:
                enquiry.decide_on_sample(decision)
        except AmbiguityError as doubt:
            for question in doubt.questions:
                questions.setdefault(question.setting, question)
        except InputError:
            # An answer may put the fault right. If not, it is met again in the next round.
            if not (questions or enquiry.surprises):
                raise
        else:
            made.add(decision)
    if questions.keys() & day_origins.SETTINGS:
        questions.pop("valuation_date", None)  # its choices are days, which that answer moves
    if enquiry.surprises:
        questions["confirm"] = enquiry.confirmation(enquiry.surprises)
    if questions:
        raise AmbiguityError(*questions.values(), *enquiry.asides)
