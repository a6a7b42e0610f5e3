"""Shows and judges how the premium that was charged compares with the adopted tariff's."""

from ctcore.portfolio.adopted import TOLERANCE, AdoptedRates, PremiumReconciliation
from ctcore.portfolio.money import money_heading, symbol
from ctcore.review.check import Check, Ruling
from ctcore.review.results import Results
from ctcore.review.sections import Block, Chart, Section, Series, Status, Table
from ctcore.wording import Style, counted, day, listed, rounded_money

TITLE = "The rates in force"
MOST_UNEXPLAINED = 0.05  # of rows, for green
WIDEST_GAP = 0.10  # that is typical of the unexplained rows, if those are most, before red


def ruling(in_force: AdoptedRates, currency: str) -> Ruling:
    """Judge whether the adopted rates are the ones that customers pay."""
    at_one = ""
    if in_force.at_one:
        at_one = f" It lists no price for {'; '.join(in_force.at_one)}, which got a relativity of 1."
    if not (compared := in_force.reconciliation):
        why = "The portfolio has no premium" if in_force.gives == "premium" else "It gives no premiums"
        finding = f"Every policy was re-rated on {in_force.name}. {why} to reconcile.{at_one}"
        return "amber" if at_one else "not tested", finding
    status: Status = "green"
    if compared.unexplained > MOST_UNEXPLAINED or not compared.is_on_tariff or at_one:
        status = "amber"
    if compared.unexplained > 0.5 and compared.typical_gap > WIDEST_GAP and not compared.is_newer:
        status = "red"
    return status, f"{_finding(in_force.name, compared, symbol(currency))}{at_one}"


def _finding(name: str, compared: PremiumReconciliation, sign: str) -> str:
    gap = compared.charged / compared.rerated - 1
    which = f"rows written since {day(compared.since)}" if compared.since else "rows"
    sentences = [
        f"Of {compared.rows:,} {which}, {compared.matched:.1%} pay the premium of {name}, within {TOLERANCE:.1%}. "
        f"In all they were charged {rounded_money(compared.charged, sign)}, which is {gap:+z.1%} on the tariff."
    ]
    if compared.is_newer:
        sentences.append("The preparer says that the tariff is newer than they are, so nothing here confirms it.")
    largest = sorted(compared.departures, key=lambda departure: -abs(departure.money))
    if largest:
        sentences.append(f"What differs: {listed((f'{d.what} ({d.change:+.1%})' for d in largest), 3)}.")
    if compared.unexplained >= 0.001:
        sentences.append(
            f"On {compared.unexplained:.1%} of rows no column explains the difference, which is typically "
            f"{compared.typical_gap:.1%} either way."
        )
    return " ".join(sentences)


def exhibits(in_force: AdoptedRates, currency: str) -> list[Block]:
    """Say what today's premium is taken to be, and show the differences by cause and by period."""
    if in_force.gives != "premium":
        return []
    if not (compared := in_force.reconciliation):
        return ["Each policy's premium is taken to be the tariff's, in full."]
    columns: list[tuple[str, Style]] = [("What differs", "text"), ("Rows", "count"), ("Against the tariff", "change")]
    columns.append((money_heading("Earned premium", currency), "count"))
    rows = [[each.what, each.rows, each.change, each.money] for each in compared.departures]
    if rows:
        rest = compared.charged - compared.rerated - sum(each.money for each in compared.departures)
        rows.append(["Not explained", round(compared.unexplained * compared.rows), rest / compared.rerated, rest])
    periods = compared.by_period
    ratios = Series("Charged over re-rated", "premium", "line", [each.charged / each.rerated for each in periods])
    matched = Series("Rows that pay the tariff", "price", "line", [each.matched for each in periods])
    share = (
        " in full" if compared.is_newer else f", scaled to the {compared.collected:.1%} of it that is really charged"
    )
    kept = " A discount or loading for some levels of a column stays with them, unless the column is audit-only."
    return [
        f"Today's premium for every policy, of any year, is the tariff's{share}. So past rate changes need not be "
        f"known.{kept if compared.lasting([]) else ''}",
        Table(f"From the tariff to the premium charged, on {counted(compared.rows, 'row')}", columns, rows),
        Chart("By when cover began", [each.period for each in periods], "", "Share", "percent", [ratios, matched]),
    ]


def section(results: Results) -> Section:
    if not (in_force := results.portfolio.in_force):
        return Section(TITLE, [])
    return Section(TITLE, exhibits(in_force, results.portfolio.money.currency), caption="All rows.")


def _judge(results: Results) -> Ruling:
    assert results.portfolio.in_force
    return ruling(results.portfolio.in_force, results.portfolio.money.currency)


LIVE_TARIFF = Check(
    "live_tariff", TITLE, _judge, "live_tariff", applies=lambda layout: layout.is_rerated and not layout.part
)
