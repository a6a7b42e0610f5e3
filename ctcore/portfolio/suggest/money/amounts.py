"""Settles the claim amounts: whether they can be read, what a claim's rows are, and their currency."""

from ctcore.errors import AmbiguityError, InputError, Question
from ctcore.portfolio.build.claims.movements import SharedRows, shared_rows, written_amounts
from ctcore.portfolio.mapping import NO_CURRENCY
from ctcore.portfolio.partitions import pooling
from ctcore.portfolio.sources.amounts import amount_columns, currency_in, read_amounts
from ctcore.portfolio.sources.typed_table import TypedTable
from ctcore.portfolio.suggest.enquiry import Enquiry
from ctcore.portfolio.suggest.headings import says
from ctcore.portfolio.suggest.money.leaving_out import proves_usable
from ctcore.portfolio.suggest.money.roles import find_peril_column, seems_paid
from ctcore.wording import counted, listed

SMALL_SHARE = 0.005  # of the money
FEW_PAIRS = 5
_MOVEMENT = r"movement|\bmvt\b|\btrans|change|increment|payment"
_RUNNING = r"\bcum|to date|running|balance"


def settle_amounts(enquiry: Enquiry) -> None:
    """Check the amounts and the dates on which they were booked, and settle their currency."""
    enquiry.decide_on_sample(_settle_peril_column)
    if enquiry.schema.amounts and enquiry.mapping.report_date:
        proves_usable(enquiry, "report_date", _check_report_dates)
    if enquiry.schema.amounts and not proves_usable(enquiry, "amount", _check_amounts):
        enquiry.decide_on_sample(_settle_peril_column)


def ask_whether_paid(enquiry: Enquiry) -> None:
    paid = [amount for amount in enquiry.schema.amounts if seems_paid(amount)]
    if paid and enquiry.mapping.amounts_are is None:
        wording = (
            f"The column {paid[0]} may hold only what has been paid. Does it include what is still outstanding on open "
            "claims?"
        )
        choices = {"incurred": "Yes, or no claim is open", "paid": "No: it is payments alone"}
        raise AmbiguityError(Question("amounts_are", wording, choices))


def settle_currency(enquiry: Enquiry) -> None:
    """Record the currency of a portfolio that has money, or that nothing has shown it."""
    schema = enquiry.schema
    if offers := schema.offers:
        prices = [offers.offer, offers.last_premium]
        enquiry.settle(currency=agreed_currency(enquiry.files.policies, prices, enquiry.mapping.currency))
    elif schema.amounts or schema.premium.columns or schema.incumbent_cost:
        enquiry.settle(currency=schema.currency)
        if schema.currency == NO_CURRENCY:
            enquiry.notes.append(
                "The files do not show the currency, so money has no sign. Its code can be given on import "
                "(--currency)."
            )


def agreed_currency(source: TypedTable, names: list[str], so_far: str | None) -> str | None:
    """Return the portfolio's currency once some columns are added to it, or refuse them if they are in another."""
    shown = currency_in(source, names)
    if so_far == NO_CURRENCY:
        return shown or so_far
    # Many currencies are dollars.
    if shown and so_far and shown != so_far and (shown != "USD" or so_far in ("GBP", "EUR")):
        raise InputError(f"The money in {listed(names)} is in {shown}, but the portfolio's currency is {so_far}.")
    return so_far or shown


def _settle_peril_column(enquiry: Enquiry) -> None:
    """Find the perils even if none were named, where one is to be counted or they would part no amounts."""
    mapping, claims = enquiry.mapping, enquiry.files.claims
    if not (claims and enquiry.claim_rows):
        return
    if mapping.peril_column and (mapping.peril or not mapping.only_suggested("peril_column")):
        claims.refuse_lost_cells(mapping.peril_column)
    if not mapping.peril_column and (mapping.peril or not mapping.amount):
        enquiry.suggest("peril_column", find_peril_column(claims))


def _check_report_dates(enquiry: Enquiry) -> None:
    claims, name = enquiry.files.claims, enquiry.mapping.report_date
    if claims and name and pooling.share("no report date", claims.dates(name).isna()) > 0.5:
        raise InputError(f"Column {name!r} of {claims.table.name} holds few dates or none.")


def _check_amounts(enquiry: Enquiry) -> None:
    schema, source = enquiry.schema, enquiry.files.claims or enquiry.files.policies
    if enquiry.claim_rows and schema.claims_file:
        written = written_amounts(enquiry.claim_rows, schema.claims_file, enquiry.extract, [])
        if enquiry.mapping.claim_rows is None and (shared := shared_rows(source, written)):
            money = pooling.total("money", written.amounts["amount"].abs().sum())
            _ask_about_shared_rows(shared, SMALL_SHARE * money, schema.amounts[0])
    else:
        for amount in schema.amounts:
            read_amounts(source, amount, blanks_are_nil=enquiry.extract.blank_amounts_are_nil)
    names = [name for amount in schema.amounts for name in amount_columns(source, amount)]
    enquiry.settle(currency=agreed_currency(source, names, enquiry.mapping.currency))


def _ask_about_shared_rows(shared: SharedRows, trifle: float, heading: str) -> None:
    """Ask what a claim's rows are, if more than a `trifle` of money looks like running totals or copies."""
    amount, whole, copies = shared.rows["amount"], shared.whole, shared.copies
    before = amount[~copies].groupby(whole).shift()
    after, before = amount[~copies][before > 0], before[before > 0]
    # A total stays as it was or grows, and seldom falls far. Movements are as often smaller as larger.
    tally = len(after), before.sum(), copies.sum(), amount[copies].abs().sum()
    pairs, restated, repeats, copied = pooling.total("shared rows", tally)
    same, kept_up = pooling.share("same", after == before), pooling.share("kept up", after > 0.7 * before)
    running = same > 0.5 or (pairs >= FEW_PAIRS and kept_up > 0.85)
    running = says(heading, _RUNNING) or (running and not says(heading, _MOVEMENT))
    choices = {"movements": "Movements: add them all up"}
    if running and restated > trifle:
        finding = f"{counted(pairs, 'row')} of the claims file look like a claim's total, written again."
        choices["totals"] = "Running totals: take each claim's latest"
    elif copied > trifle:
        finding = f"{counted(repeats, 'row')} of the claims file repeat an earlier row in every column."
        choices["copies"] = "Copies: count each once, and add up the rest"
    else:
        return
    raise AmbiguityError(Question("claim_rows", f"{finding} What are the rows that share a claim number?", choices))
