"""Settles where each row's time on cover comes from, and whether its end date counts."""

from dataclasses import replace

from ctcore.errors import AmbiguityError, InputError, Question
from ctcore.portfolio.build.cover.exposure import DAY, PER_YEAR, ROW_YEARS
from ctcore.portfolio.sources.files import without_stand_in_numbers
from ctcore.portfolio.sources.totals_row import without_totals_row
from ctcore.portfolio.suggest.enquiry import Enquiry


def settle_exposure_source(enquiry: Enquiry) -> None:
    """Choose among a column, the dates and one length for every row, and tidy the columns that say what a row is."""
    asked, policies = enquiry.asked, enquiry.files.policies
    has_volume = bool(enquiry.mapping.exposure) and enquiry.schema.cover.is_volume
    if asked.each_row and asked.start and asked.end and (asked.exposure or not asked.columns):
        enquiry.settle(each_row=None)
    elif asked.each_row and not (asked.exposure or has_volume):
        enquiry.settle(exposure="")
    if not enquiry.mapping.exposure and asked.exposure_unit not in (None, *PER_YEAR):
        raise InputError(f"Say which column holds the {asked.exposure_unit} (--exposure), or give no unit.")
    if asked.vehicles:
        enquiry.settle(vehicles=policies.title(asked.vehicles))
    schema = enquiry.schema
    if schema.policy:
        policies = without_stand_in_numbers(policies, schema.policy)
    if schema.cover.exposure:
        policies = without_totals_row(policies, enquiry.notes, schema.cover.exposure)
    enquiry.files = replace(enquiry.files, policies=policies)
    cover = schema.cover
    if not (cover.exposure or cover.each_row or cover.from_dates):
        wording = (
            "No exposure was found. If a column holds it (--exposure), or two hold the cover's dates "
            "(--start and --end), name them. If not, how long is each row on cover?"
        )
        raise AmbiguityError(Question("each_row", wording, {length: f"One {length}" for length in ROW_YEARS}))


def check_valuation(enquiry: Enquiry) -> None:
    """Refuse a valuation date that is missing, or that cannot be applied to the cover."""
    mapping, cover = enquiry.mapping, enquiry.schema.cover
    has_dates = bool(cover.start and cover.end)
    can_be_cut = has_dates or (enquiry.schema.is_earned_by_periods and enquiry.schema.time)
    if can_be_cut and mapping.valuation_date is None and (cover.immature_months or mapping.needs_valuation_date):
        raise InputError("Give this extract's valuation date (--valuation-date): its mapping cuts cover off there.")
    if has_dates and mapping.valuation_date and not cover.is_earned_by_dates:
        # A column of exposure may be earned already, and would then be cut twice.
        remedy = (
            "Leave out the valuation date"
            if cover.pooled_years
            else "Leave out one, or take exposure from the dates (--exposure '')"
        )
        raise InputError(
            f"With a valuation date, exposure must come from the cover's dates, and not from a column. {remedy}."
        )


def ask_about_end_date(enquiry: Enquiry) -> None:
    """If rows end a day short of whole months, ask whether that day counts. In a year it matters too little to ask."""
    start, stop = enquiry.written_cover.start, enquiry.written_cover.stop
    cover = enquiry.schema.cover
    if enquiry.mapping.end_date or not (cover.from_dates or cover.is_stock) or start is None or stop is None:
        return
    if not ((stop + DAY).dt.day == start.dt.day).mean() > 0.8:
        return
    if (stop - start).median() < 300 * DAY:
        wording = "Most rows end the day before a month is up. Is the end date itself a day on cover?"
        raise AmbiguityError(Question("end_date", wording, {"inclusive": "Yes", "exclusive": "No"}))
    enquiry.notes.append(
        "Most rows end the day before an anniversary. If that day is on cover, say that end dates are inclusive "
        "(--end-date inclusive)."
    )
