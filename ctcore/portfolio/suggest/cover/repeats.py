"""Asks what a policy's repeated or overlapping rows are, if there are enough to matter."""

import re

from ctcore.errors import AmbiguityError, Question
from ctcore.portfolio.build.cover.exposure import key_codes
from ctcore.portfolio.build.cover.repeats import Repetition, other_risks
from ctcore.portfolio.spelling import words
from ctcore.portfolio.suggest.enquiry import Enquiry
from ctcore.wording import capitalised, counted

# Fewer rows, or less of the exposure, are slips. More are how the file is kept, which only its owner knows.
FEW_ROWS, SMALL_SHARE = 3, 0.01
_VEHICLE = (
    r"^(veh\w*|car|risk|unit|item|lic\w*|fahrzeug|voertuig) ?(id|no|nb|nr|num|number|ref|seq)$|"
    r"^(\w+ )?(reg|registration|vrn|vrm|vin|plate|immat\w*|kennzeichen|kenteken|targa|matr[ií]cula)( no| number)?$"
)


def find_vehicle_ids(enquiry: Enquiry) -> None:
    """Find the columns that tell vehicles apart: named so, and either differing within policies or nearly unique."""
    policies, schema, vehicle_ids = enquiry.files.policies, enquiry.schema, []
    for name in policies.frame.columns:
        if schema.policy and re.search(_VEHICLE, words(name)) and name not in (schema.cover.vehicles, schema.policy):
            column, count = policies.column(name), key_codes(policies, [schema.policy]).nunique()
            varies = key_codes(policies, [schema.policy, name]).nunique() > 1.05 * count
            if column.notna().mean() > 0.95 and (varies or column.nunique() > 0.9 * count):
                vehicle_ids.append(name)
    enquiry.settle(vehicle_ids=vehicle_ids)


def ask_about_duplicates(enquiry: Enquiry) -> None:
    copies = enquiry.covered.duplicates
    # Two rows that name the same vehicle cannot be two vehicles.
    if enquiry.mapping.duplicates is None and _matters(copies) and not enquiry.schema.cover.vehicle_ids:
        wording = (
            f"{counted(copies.rows, 'row')}, with {_share(copies)}, repeat an earlier row of the same "
            "policy in every column. What are they?"
        )
        others = capitalised(other_risks(enquiry.schema))
        choices = {"keep": f"{others} that are alike: count them", "exclude": "Copies: leave them out"}
        raise AmbiguityError(Question("duplicates", wording, choices))


def ask_about_overlaps(enquiry: Enquiry) -> None:
    again, alike = enquiry.covered.overlaps.covered_again, enquiry.covered.overlaps.alike
    # However few they are, rows that hold an additional premium would be priced wrongly as other vehicles.
    priced_as_changes = enquiry.mapping.adjustment_premium == "additional" and again.rows >= FEW_ROWS
    if enquiry.mapping.overlaps or not (_matters(again) or _matters(alike) or priced_as_changes):
        return
    choices = {
        "adjustments": "Mid-term adjustments: each replaces the earlier row from its start date",
        "keep": f"{capitalised(other_risks(enquiry.schema))}: count them all",
    }
    if _matters(alike):
        choices["same-details"] = "Copies, where they are alike in all but dates: leave those out"
    most = max(again, alike, key=lambda overlap: overlap.years)
    wording = (
        f"{counted(most.rows, 'row')} overlap other cover on the same policy, by up to {_share(most)}. What are the "
        "later rows?"
    )
    raise AmbiguityError(Question("overlaps", wording, choices))


def _share(repetition: Repetition) -> str:
    return f"{repetition.years / repetition.all_years:.1%} of the exposure"


def _matters(repetition: Repetition) -> bool:
    return repetition.rows >= FEW_ROWS and repetition.years > SMALL_SHARE * repetition.all_years
