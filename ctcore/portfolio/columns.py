"""The columns that a stored portfolio adds to the user's own."""

# The user's columns never start with an underscore.
CLAIMS, EXPOSURE, HOLDOUT, INCUMBENT, ROW = "_claims", "_exposure", "_holdout", "_incumbent", "_row"
AMOUNT = "_amount"  # incurred on the row
PREMIUM, INCUMBENT_COST = "_premium", "_incumbent_cost"  # for one `RateUnit`; a peril's own premium is _premium_<k>
# Only in a re-rated portfolio: the live tariff's premium; that times the share of it that is charged; a rival's rates.
RERATED, ON_LEVEL, RIVAL = "_rerated", "_on_level", "_rival"
ADD_ONS = "_premium_add_ons"  # the premium that passes through, likewise. It is no part of `PREMIUM`.
RENEWING = "_renewing"  # the exposure written on the row if it is among the last twelve months' business, or else 0
START = "_start"  # the first day of the row's cover, or the middle of its year, if the portfolio has dates or years
STOP = "_stop"  # the first day after the row's earned cover; format 2 did not store it, nor the next
INCEPTION = "_inception"  # the first day of the term that the row is a part of
OBSERVED = "_observed"  # the share of the row's claims that the files can hold, if they have gaps
# Only in a portfolio of offers. Its `EXPOSURE` is 1, and its `CLAIMS` count lapses or, among new quotes, sales.
RENEWED = "_renewed"  # 1 if the offer or quote was taken up, or else 0
OFFER, LAST_PREMIUM = "_offer", "_last_premium"  # a new quote's last premium is its market or technical price
MARKET_PRICE, CHANNEL, TENURE = "_market_price", "_channel", "_tenure"  # each only if the file has it
RISK = "_risk"  # never stored: in a training set, the column by which history is taken

# The factor that an import of offers adds: `OFFER` over `LAST_PREMIUM`, for renewals and for new quotes.
PRICE_CHANGE, PRICE_GAP = "Price change (%)", "Price over the reference (%)"

YEARS_A_ROW = 10_000  # where a file has a column for each year, ROW is so many times its row, plus the year

CURRENT = "current_price"  # what quotes and exports call a renewal's present price for a policy-year
ADD_ON_PREMIUM = "add_on_premium"  # and the premium of its add-ons, which is no part of that
PREMIUM_TAX, PRICE_PAID = "premium_tax", "price_paid"  # and what they give beside the premium


def row_name(row: int, years_in_columns: list[int]) -> str:
    """Return a `ROW` as the user would find it in their file, such as "17" or "17, for 2021"."""
    return "{}, for {}".format(*divmod(row, YEARS_A_ROW)) if years_in_columns else str(row)
