"""Tells a file of offers from one of policies, and suggests its outcome, its prices, its channel and its tenure."""

from ctcore.errors import AmbiguityError, Answers, InputError, Question, option_name, setting_in_words
from ctcore.portfolio.build.take_up import NOT_TAKEN_UP, TAKEN_UP, meaning_of, outcome_values, read_outcomes
from ctcore.portfolio.mapping import Mapping, OfferOptions
from ctcore.portfolio.sources.files import SourceFiles
from ctcore.portfolio.sources.typed_table import TypedTable
from ctcore.portfolio.suggest import headings
from ctcore.portfolio.suggest.enquiry import Enquiry
from ctcore.portfolio.suggest.headings import says
from ctcore.portfolio.suggest.names import without_a_role
from ctcore.portfolio.suggest.protected import RENEWAL_FLAG, is_tenure
from ctcore.portfolio.suggest.roles import named_like, suggest_time
from ctcore.wording import listed

MOST_OUTCOMES, MOST_CHOICES = 8, 8  # distinct values in a column of outcomes; columns offered in a question
READABLE = 0.95  # of the filled rows
LEAST_RENEWING = 0.4  # fewer suggests a flag that has been read the wrong way round

_LAST = r"\b(last|prev\w*|prior|expiring|old|ly|py|vorjahr\w*|preced\w*|anterior)\b"
_MARKET = r"market|\bmkt\b|competit|\bbest\b|cheapest|\btop \d|benchmark|marche|markt|mercado"
_TECHNICAL = r"\b(tech\w*|pure|risk|burn\w*|actuarial)\b"
_OFFERED = r"\b(offer\w*|quoted?|invit\w*|renewal|renewing|propos\w*|angebot\w*|offre)\b"
_LATEST = r"\b(final|new|next|street)\b"
_NO_PRICE = (
    r"\b(date|year|month|days?|id|no|num\w*|ref|count|rank|pct|percent\w*|ratio|change|diff\w*|tenure|age|claims?)\b"
)
_SOLD = r"\b(conver\w+|bought|purchased?|sold|sale|bound|won)\b"
_OUTCOME = r"\b(outcome|status|result|decision|response|renewal|retention|conversion)\b"
_NO_OUTCOME = rf"{headings.HISTORY}|\bauto|reason|marital|employ|\bclaim|\bdate"
_CHANNEL = r"channel|\b(distribution|canal|kanal|vertriebsweg)\b"
_NOT_IN_YEARS = f"loyalty|{RENEWAL_FLAG}"
_DUE = r"renew|\bdue\b|offer|quote|invit|start|incept|effective"
_OF_POLICIES = "claims", "perils", "exposure", "each_row", "amount", "join", "start", "end", "premium", "incumbent"
_DECISIVE = "renewed", "lapsed", "offer", "last_premium"
_WHAT = {
    "offer": "the price that was offered",
    "last_premium": "last year's premium",
    "market_price": "the market price",
    "technical_price": "the technical price",
    "channel": "the sales channel",
    "tenure": "the years as a customer",
}


def holds_offers(files: SourceFiles, asked: Mapping) -> bool:
    """Return whether a file's rows are offers, because the user says so or by its columns. If it may be either, ask."""
    of_policies = [name for name in _OF_POLICIES if getattr(asked, name)]
    if asked.holds_offers or asked.new_quotes or any(getattr(asked, role) for role in _DECISIVE):
        if files.claims or of_policies:
            given = "a claims file" if files.claims else setting_in_words(of_policies[0])
            raise InputError(f"A file of offers has no claims, exposure or earned premium, so leave out {given}.")
        return True
    policies = files.policies
    if not (files.claims or of_policies or asked.columns or asked.offer == ""):
        prices = _price_columns(policies)
        is_compared = any(says(name, f"{_LAST}|{_MARKET}|{_TECHNICAL}|{_OFFERED}") for name in prices)
        if len(prices) > 1 and is_compared and (outcomes := _outcome_columns(policies)):
            is_dated = named_like("start", policies) and named_like("end", policies)
            has_claims = any(says(n, headings.CLAIMS) and not says(n, headings.HISTORY) for n in policies.frame.columns)
            if not (named_like("exposure", policies) or named_like("claims", policies) or (is_dated and has_claims)):
                return True
            if offered := [name for name in _headed_as("offer", prices) if says(name, _OFFERED)]:
                wording = f"Is each row of {policies.table.name} an offer, with its outcome in {outcomes[0]}?"
                choices = {
                    "": "No: the rows are policies, with claims",
                    offered[0]: f"Yes, at the price in {offered[0]}",
                }
                raise AmbiguityError(Question("offer", wording, choices))
    if stray := [name for name in OfferOptions.model_fields if getattr(asked, name)]:
        raise InputError(
            f"Only a file of offers has {setting_in_words(stray[0])}. If this is one, name its outcome "
            "(--renewed or --lapsed) and the price that was offered (--offer)."
        )
    return False


def warn_of_lapses_as_claims(enquiry: Enquiry) -> None:
    """Say so if the column of claim counts is headed as lapses or renewals."""
    for name in enquiry.schema.counts:
        if says(name, headings.RENEWAL) and not says(name, headings.CLAIMS):
            enquiry.notes.append(
                f"{name} is counted as claims, but is headed as lapses or renewals. A model of claims cannot say what "
                "a price change does to them. For that, import the file as offers (--lapsed or --renewed)."
            )


def suggest_outcome(enquiry: Enquiry) -> None:
    """Settle the column of outcomes, and which of its values means that the offer was taken up."""
    mapping, policies = enquiry.mapping, enquiry.files.policies
    if mapping.renewed and mapping.lapsed:
        raise InputError("Name the outcome once: as renewed (--renewed), or as lapsed (--lapsed).")
    named = mapping.renewed or mapping.lapsed
    name = named or _likeliest_outcome(policies)
    is_lapse = bool(mapping.lapsed) if named else _says_lapsed(name)
    enquiry.settle(holds_offers=True, renewed="" if is_lapse else name, lapsed=name if is_lapse else "")
    if mapping.new_quotes is None:
        has_last = mapping.last_premium or _headed_as("last_premium", _price_columns(policies))
        values = outcome_values(policies, name).dropna().unique()
        is_sale = any(says(text, _SOLD) for text in (name, *values[:MOST_OUTCOMES]))
        is_quote = is_sale or any(says(column, r"\bquote") for column in policies.frame.columns)
        enquiry.settle(new_quotes=is_quote and not has_last and not says(name, f"{headings.RENEWAL}|renew|retain"))

    counts = outcome_values(policies, name).value_counts()
    decided = counts[[meaning_of(value) != "pending" for value in counts.index]]
    if len(decided) < 2:
        raise InputError(
            f"Column {name!r} must show both outcomes, and holds {listed(counts.index) or 'only blanks'}. Write each "
            "offer's outcome, since a blank may be one that is not yet due."
        )
    if mapping.renewed_value:
        if mapping.renewed_value.strip().lower() not in counts.index:
            raise InputError(f"Column {name!r} never holds {mapping.renewed_value!r}. It holds {listed(counts.index)}.")
        return
    meanings = decided.groupby(meaning_of).sum() / decided.sum()
    if meanings.filter(["renewed", "lapsed"]).sum() >= READABLE:
        return
    if meanings.get("unknown", 0) <= 1 - READABLE and (named or is_lapse or says(name, rf"\b({TAKEN_UP})\b")):
        renewing = (read_outcomes(policies, name, "lapsed" if is_lapse else "renewed", None) == "renewed").sum()
        if named or enquiry.mapping.new_quotes or renewing >= LEAST_RENEWING * decided.sum():
            return
    if decided.iloc[:2].sum() < READABLE * decided.sum():
        raise InputError(
            f"Column {name!r} holds {listed(decided.index, 6)}, which cannot be read as two outcomes. Write each as "
            "renewed or lapsed, or as 1 or 0."
        )
    # Most renewals are taken up, and few quotes.
    likeliest = decided.iloc[:2].sort_values(ascending=bool(enquiry.mapping.new_quotes))
    choices = {value: f"{value}, on {rows / decided.sum():.0%} of rows" for value, rows in likeliest.items()}
    wording = f"Which value of {name} means that the offer was taken up?"
    raise AmbiguityError(Question("renewed_value", wording, {str(value): text for value, text in choices.items()}))


def suggest_prices(enquiry: Enquiry) -> None:
    """Settle the offer, and the prices that it is compared with."""
    policies, are_quotes = enquiry.files.policies, enquiry.mapping.new_quotes
    if are_quotes and enquiry.mapping.last_premium:
        raise InputError(
            "A new quote has no last premium. Name its market price (--market-price) or technical price "
            "(--technical-price) instead."
        )
    roles = ["market_price", "technical_price", *([] if are_quotes else ["last_premium"]), "offer"]

    def free(names: list[str]) -> list[str]:
        taken = [getattr(enquiry.mapping, role) for role in (*roles, "renewed", "lapsed")]
        return [name for name in names if name not in (*taken, *(enquiry.mapping.set_from or []))]

    for role in roles:
        if getattr(enquiry.mapping, role) is None:
            _fill(enquiry, role, _headed_as(role, free(_price_columns(policies))))
    needed = ["offer", "market_price" if are_quotes else "last_premium"]
    for role in needed[:1] if are_quotes and enquiry.mapping.technical_price else needed:
        if getattr(enquiry.mapping, role):
            continue
        prices = free(_price_columns(policies))
        if role == "offer" and len(prices) == 1:
            enquiry.settle(offer=prices[0])
            continue
        numbers = free([name for name in policies.frame.columns if _could_be_prices(policies, name)])
        if not (prices or numbers):
            raise InputError(f"A file of offers needs {_WHAT[role]}. Add it, and name it ({option_name(role)}).")
        choices = {name: name for name in list(dict.fromkeys([*prices, *numbers]))[:MOST_CHOICES]}
        raise AmbiguityError(Question(role, f"Which column of {policies.table.name} holds {_WHAT[role]}?", choices))
    names = [name for role in (*roles, "renewed", "lapsed") if (name := getattr(enquiry.mapping, role))]
    if twice := [name for name in names if names.count(name) > 1]:
        raise InputError(f"{twice[0]!r} is named twice. The outcome and each price must be different columns.")


def suggest_channel_and_tenure(enquiry: Enquiry) -> None:
    policies = enquiry.files.policies
    columns = [name for name in policies.frame.columns if not policies.looks_like_dates(name)]
    if enquiry.mapping.channel is None:
        _fill(enquiry, "channel", [name for name in columns if says(name, _CHANNEL)])
    if enquiry.mapping.tenure is None:
        _fill(enquiry, "tenure", [name for name in columns if is_tenure(name) and not says(name, _NOT_IN_YEARS)])


def suggest_due_date(enquiry: Enquiry) -> None:
    """Order the offers by a column that is headed as time, or else by the date on which each was due."""
    suggest_time(enquiry)
    policies = enquiry.files.policies
    if enquiry.asked.time is None and not (enquiry.mapping.time and policies.looks_like_dates(enquiry.mapping.time)):
        dated = [name for name in without_a_role(enquiry) if says(name, _DUE) and policies.looks_like_dates(name)]
        # A date that only those who renewed have would take every lapse out.
        whole = [name for name in dated if policies.blank(name).mean() < 0.01]
        if whole:
            enquiry.settle(time=min(whole, key=lambda name: not says(name, r"renew|\bdue\b")))
    if enquiry.mapping.valuation_date and not enquiry.mapping.time:
        raise InputError("To leave out offers that are not yet due, say which column holds their dates (--time).")


def is_price(policies: TypedTable, name: str) -> bool:
    """Return whether a column is headed as a premium or an offer, and holds amounts."""
    is_headed = says(name, f"{headings.PRICE}|{_OFFERED}|{_MARKET}") and not says(name, headings.NOT_A_PRICE)
    return is_headed and not says(name, f"{_NO_PRICE}|value") and _could_be_prices(policies, name)


def _could_be_prices(policies: TypedTable, name: str) -> bool:
    if policies.numeric_share(name) < 0.9:
        return False
    numbers = policies.numbers(name).dropna()
    return bool((numbers > 0).mean() > 0.5 and numbers.median() > 3 and numbers.nunique() > 2)


def _price_columns(policies: TypedTable) -> list[str]:
    return [name for name in policies.frame.columns if is_price(policies, name)]


def _headed_as(role: str, prices: list[str]) -> list[str]:
    """Return the prices whose headings suggest a role, and no other."""
    patterns = {"market_price": _MARKET, "technical_price": _TECHNICAL, "last_premium": _LAST}
    others = "|".join(pattern for other, pattern in patterns.items() if other != role)
    prices = [name for name in prices if not says(name, others)]
    if role in patterns:
        return [name for name in prices if says(name, patterns[role])]
    return [name for name in prices if says(name, f"{_OFFERED}|{_LATEST}")]


def _fill(enquiry: Enquiry, role: str, names: list[str]) -> None:
    if len(names) > 1:
        wording = f"Which column of {enquiry.files.policies.table.name} holds {_WHAT[role]}?"
        raise AmbiguityError(Question(role, wording, {name: name for name in names}))
    enquiry.settle(**{role: names[0] if names else ""})


def _says_lapsed(name: str) -> bool:
    return says(name, rf"\b({NOT_TAKEN_UP})\b")


def _few_valued(policies: TypedTable) -> list[str]:
    return [name for name, column in policies.frame.items() if 1 < column.nunique() <= MOST_OUTCOMES]


def _outcome_columns(policies: TypedTable) -> list[str]:
    """Return the columns that hold two outcomes, by their words or headings. Failing those, any that may."""
    plain, possible = [], []
    for name in _few_valued(policies):
        if says(name, _NO_OUTCOME) or policies.looks_like_dates(name):
            continue
        shares = outcome_values(policies, name).value_counts(normalize=True)
        meanings = shares.groupby(meaning_of).sum()
        is_two = shares[[meaning_of(value) != "pending" for value in shares.index]].iloc[2:].sum() <= 1 - READABLE
        is_headed = says(name, rf"\b({TAKEN_UP}|{NOT_TAKEN_UP})\b")
        if {"renewed", "lapsed"} <= {*meanings.index} or (is_headed and is_two):
            plain.append(name)
        elif is_two and says(name, _OUTCOME):
            possible.append(name)
    return plain or possible


def _likeliest_outcome(policies: TypedTable) -> str:
    if len(headed := _outcome_columns(policies)) == 1:
        return headed[0]
    names = headed or [name for name in _few_valued(policies) if policies.column(name).nunique() <= 3]
    if not names:
        raise InputError("Say which column holds each offer's outcome (--renewed or --lapsed).")
    answers: dict[str, Answers] = {name: {"lapsed": name} for name in names if _says_lapsed(name)}
    choices = {name: f"{name}, in which yes or 1 means {'not ' * (name in answers)}taken up" for name in names}
    wording = f"Which column of {policies.table.name} says whether the offer was taken up?"
    raise AmbiguityError(Question("renewed", wording, choices, answers=answers))
