"""What each sign of a column's timing proves, and how it is put to a reader."""

from ctcore.portfolio.summary import TimingSign

# Each completes a sentence that starts with the column's name.
AFTERWARDS: dict[TimingSign, str] = {
    "own-claims": "tells which rows have claims",
    "other-claims": "holds claims of another kind, from the same period",
    "later-claims": "includes the policy's claims of the same period or a later one",
    "from-exposure": "is worked out from the exposure",
    "cover-end": "is the date on which cover ended",
    "renewal": "tells whether the policy was renewed or cancelled",
    "own-outcome": "tells which offers were taken up",
}
DOUBTFUL: dict[TimingSign, str] = {
    "like-claims": "looks like claims or their cost, of this period or an earlier one",
    "like-exposure": "moves closely with the exposure",
    "like-date": "looks like a date written as a number",
    "like-ending": "may tell whether cover ended early or was renewed",
    "like-outcome": "has a value that is found with only one outcome",
}
WORDS = AFTERWARDS | DOUBTFUL | {"earlier-claims": "equals the policy's claims in its earlier rows"}
