"""Runs the builder's stages on the schema as far as it is settled, so that later decisions can see the rows."""

from ctcore.portfolio.build import laying_out
from ctcore.portfolio.build.claims import claim_rows, counting
from ctcore.portfolio.build.cover import exclusions, exposure
from ctcore.portfolio.suggest.enquiry import Enquiry


def read_cover(enquiry: Enquiry) -> None:
    enquiry.written_cover = exposure.read_cover(enquiry.files.policies, enquiry.schema, enquiry.extract)


def key_claim_rows(enquiry: Enquiry) -> None:
    enquiry.claim_rows = claim_rows.key_claim_rows(enquiry.files, enquiry.schema)


def exclude_bad_cover(enquiry: Enquiry) -> None:
    enquiry.covered = exclusions.exclude_bad_cover(
        enquiry.files.policies, enquiry.written_cover, enquiry.schema, enquiry.extract, enquiry.notes
    )


def count_claims(enquiry: Enquiry) -> None:
    enquiry.counted = counting.count_claims(
        enquiry.covered, enquiry.claim_rows, enquiry.schema, enquiry.extract, enquiry.notes
    )


def lay_out(enquiry: Enquiry) -> None:
    enquiry.laid_out = laying_out.lay_out(enquiry.counted, enquiry.schema, enquiry.extract, enquiry.notes)
