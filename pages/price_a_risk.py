from ctcore.predictors.predictor import Quoting
from ctcore.ui import session
from ctcore.ui.evidence.parts import MEASURES
from ctcore.ui.pricing import quotes

findings = session.open_review(
    "Price a risk", Quoting, measures=() if session.asked_tab() == "file" else MEASURES, on_prices=True
)
titles = {"policy": "A policy in the book", "quote": "A new quote", "file": "A file of quotes"}
with session.open_tab("price", titles) as tab, session.attempt():
    if tab == "policy":
        quotes.policy_in_the_book(findings)
    elif tab == "quote":
        quotes.new_quote(findings)
    else:
        quotes.file_of_quotes(findings)
