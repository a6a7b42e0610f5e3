"""The reasons for which rows, claims and money leave a portfolio. They are stored, so their wording never changes."""

UNEARNED, IMMATURE = "After the valuation date", "Immature months"
REVERSAL, REVERSED = "Reversal, netted against the cover it cancels", "Cover reversed in full"
ADJUSTED = "Replaced by a mid-term adjustment"
CANCELLED, AFTER_CANCELLATION = "Cancelled", "Claim after the cancellation date"
NOT_THAT_YEAR = "Not on cover that year"
DUPLICATE, OVERLAP, NO_EXPOSURE = "Duplicate row", "Overlapping cover", "Zero or negative exposure"
UNEARNED_CLAIM, IMMATURE_CLAIM = "Claim after the valuation date", "Claim in immature months"
OTHER_PERIL, SAME_CLAIM, NIL, RECOVERY = (
    "Claim for another peril",
    "Further row of the same claim",
    "Nil claim",
    "Recovery",
)
EARLIER_TOTAL, COPIED_AMOUNT = "Earlier total of the same claim", "Amount on a copy of a claim's row"
NO_SUCH_POLICY, NO_ROW_THEN = "Orphan claim: no such policy", "Orphan claim: no policy row for that period"
OFF_COVER = "Premium for time outside the exposure"
TAX = "Premium tax"
PASSED_THROUGH = "Add-ons, whose premium passes through"
NOT_DUE, NO_OUTCOME = "Offer not yet due", "Outcome missing or unreadable"
NO_OFFER, NO_LAST_PREMIUM = "Offer missing, nil or negative", "Last premium missing, nil or negative"
NO_REFERENCE = "Reference price missing, nil or negative"
# What leaves for these reasons was never meant to be counted. Every other reason is a fault in the files.
INTENDED = (
    *(UNEARNED, IMMATURE, REVERSAL, REVERSED, ADJUSTED, CANCELLED, NOT_THAT_YEAR),
    *(UNEARNED_CLAIM, IMMATURE_CLAIM, OTHER_PERIL, SAME_CLAIM, NIL, RECOVERY),
    *(EARLIER_TOTAL, OFF_COVER, TAX, PASSED_THROUGH, NOT_DUE),
)
