"""Shows how the files became a portfolio."""

from ctcore.errors import without_options
from ctcore.portfolio.mapping import Surprise
from ctcore.portfolio.money import money_heading, symbol
from ctcore.portfolio.periods import DAYS_A_YEAR
from ctcore.portfolio.profiling import role_explained
from ctcore.portfolio.reasons import NO_SUCH_POLICY
from ctcore.portfolio.schema import MOST_FACTORS, OfferSchema
from ctcore.portfolio.summary import Summary
from ctcore.responses.words import frequency_words
from ctcore.review.sections import Block, Columns, Section, Table
from ctcore.wording import Style, capitalised, counted, in_money, listed

_CONFIRMED: dict[Surprise, str] = {
    "rows-lost": "most rows cannot be used",
    "claims-lost": "most claims cannot be used",
    "no-claims": "there are no claims",
    "frequency": "the frequency is this high",
    "predictions": "the predictions are this far from the claims",
    "earned": "all the exposure is earned",
    "blank-amounts": "blank amounts are nil",
    "loss-ratio": "the loss ratio is this far from the usual",
    "shared-claims": "claims with a choice of rows may go to one at random",
}


def reconciliation(summary: Summary) -> Section:
    """Write the section on what was imported, what was left out, and each column's role."""
    raw, used = summary.reconciliation.raw, summary.reconciliation.used
    profile: list[tuple[str, Style]] = [
        ("Column", "text"),
        ("Role", "text"),
        ("Distinct", "count"),
        ("Missing", "count"),
        ("Values", "text"),
    ]
    words = frequency_words(summary.unit, symbol(summary.money.currency))
    frequency = f": {words.rate(used.claims / used.exposure)}" if summary.money.has_counts else ""
    if offers := summary.schema.offers:
        share = used.claims / used.exposure
        frequency = f": conversion of {share:.1%}" if offers.are_new_quotes else f": retention of {1 - share:.1%}"
    blocks: list[Block] = [
        f"{used.rows:,} of {counted(raw.rows, 'row')} were used, with {summary.size}{frequency}. "
        f"{' '.join([*money_totals(summary), sources(summary)])}",
        steps_table(summary, "From the files to the portfolio"),
        *what_was_counted(summary),
        *_perils_table(summary),
        f"Factors: {listed(summary.schema.factors or ['none'], MOST_FACTORS)}.",
        *mostly_missing(summary),
        *map(without_options, summary.notes),
        Table(
            "Columns",
            profile,
            [[c.column, role_explained(c), c.distinct, c.missing, c.values] for c in summary.profile],
        ),
    ]
    return Section("Data and reconciliation", blocks, caption="All rows.")


def steps_table(summary: Summary, title: str) -> Table:
    """Tabulate the way from the files' totals to the portfolio's, one exclusion at a time."""
    steps, money = summary.reconciliation, money_headings(summary)
    exposure = capitalised(summary.unit.counted_in(symbol(summary.money.currency)))
    columns: Columns = {"rows": ("Rows", "count")}
    columns |= {} if summary.unit.is_offer else {"exposure": (exposure, "2")}
    columns |= {"claims": (f"{summary.counts.capitalize()}s", "count")} if summary.money.has_counts else {}
    columns |= {measure: (heading, "2") for measure, heading in money.items()}
    rows = [
        [
            f"Less: {step.reason}" if step in steps.excluded else step.reason,
            *(getattr(step, measure) for measure in columns),
        ]
        for step in (steps.raw, *steps.excluded, steps.used)
    ]
    return Table(title, [("Step", "text"), *columns.values()], rows)


def money_headings(summary: Summary) -> dict[str, str]:
    """Return a heading for each kind of money that the portfolio has, by its field of a step."""
    money = summary.money
    present = {"amount": bool(money.perils), "premium": money.has_premium}
    return {name: money_heading(name.capitalize(), money.currency) for name, has in present.items() if has}


def money_totals(summary: Summary) -> list[str]:
    """Say what the claims and premium come to, if they were imported."""
    money, used, sign = summary.money, summary.reconciliation.used, symbol(summary.money.currency)
    if not money.perils:
        return []
    sentence = f"The claims come to {in_money(used.amount, sign, 2)} as reported ({_columns(summary.schema.amounts)})"
    if money.unknown_amounts:
        return [f"{sentence}, without {counted(money.unknown_amounts, 'claim')} whose amount is not known."]
    if money.has_premium and used.premium > 0:
        premium = "earned premium without add-ons" if money.has_add_ons else "earned premium"
        sentence += f", against {in_money(used.premium, sign, 2)} of {premium}"
        sentence += f": a loss ratio of {used.amount / used.premium:.1%}"
    return [f"{sentence}."]


def _perils_table(summary: Summary) -> list[Table]:
    if len(summary.money.perils) < 2:
        return []
    amount = money_headings(summary)["amount"]
    entries = "Claims" if summary.money.has_counts else "Rows with a cost"
    columns: list[tuple[str, Style]] = [("Peril", "text"), (entries, "count"), (amount, "2"), ("Not covered", "text")]
    rows = [
        [p.name, p.claims, p.amount, f"{rule.factor}: {listed(rule.levels, 12)}" if (rule := p.not_covered) else ""]
        for p in summary.money.perils
    ]
    return [Table("Perils", columns, rows)]


def sources(summary: Summary) -> str:
    """Say where exposure and claims came from."""
    schema, cover, valuation = summary.schema, summary.schema.cover, summary.extract.valuation_date
    valued = f" The valuation date is {valuation:%d %B %Y}." if valuation else ""
    if schema.offers:
        return f"{_offer_sources(schema.offers)}{valued}"
    exposure = f"column {cover.exposure}, in {summary.unit.noun if cover.unit == 'sum-insured' else cover.unit}"
    if cover.is_stock:
        exposure += ", times each row's years on cover"
    elif cover.each_row and not cover.exposure:
        exposure = f"one {cover.each_row} for each row"
    elif not cover.exposure:
        days = "" if cover.vehicles else f" {summary.reconciliation.used.exposure * DAYS_A_YEAR:,.1f}"
        exposure = (
            f"the{days.removesuffix('.0')} days from {cover.start} to {cover.end}, end date "
            f"{cover.end_date}, at 365.25 days a year"
        )
    each = f", times the vehicles in column {cover.vehicles}" if cover.vehicles else ""
    claims = f"joined on {listed(summary.mapping.join, 20)}" if summary.mapping.join else _columns(schema.counts)
    if schema.claims_file and schema.claims_file.count:
        claims = f"counted in column {schema.claims_file.count} of the claims file, and {claims}"
    if not (schema.has_counts or summary.mapping.join):
        claims = f"the costs in {_columns(schema.amounts)}"
    return f"Exposure is {exposure}{each}. Claims are {claims}.{valued}"


def _offer_sources(offers: OfferSchema) -> str:
    row = "a quote for new business" if offers.are_new_quotes else "a renewal offer"
    reading = "any 1 or yes means not taken up" if offers.outcome_is == "lapsed" else "any 1 or yes means taken up"
    if offers.renewed_value:
        reading = f"{offers.renewed_value} means taken up"
    roles = {"market price": offers.market_price, "technical price": offers.technical_price}
    roles |= {"channel": offers.channel, "tenure": offers.tenure}
    others = listed((f"the {role} is {name}" for role, name in roles.items() if name), len(roles))
    sentences = (
        f"Each row is {row}, at the price in {offers.offer} against that in {offers.last_premium}. "
        f"Its outcome is in {offers.outcome}, where {reading}."
    )
    return f"{sentences} {capitalised(others)}." if others else sentences


def what_was_counted(summary: Summary) -> list[str]:
    """Say which perils, nil claims and recoveries were counted, and what the user confirmed."""
    file, claims, lines = summary.schema.claims_file, summary.claims, []
    if any(step.reason == NO_SUCH_POLICY for step in summary.reconciliation.excluded):
        lines.append('"No such policy" means none in this policy file. It may be in the extract for another period.')
    if not summary.money.has_counts:
        lines.append("The book has costs and no counts of claims, so frequency and severity cannot be told apart.")
    elif summary.schema.has_named_perils and claims:
        perils = listed((f"{peril} ({count:,})" for peril, count in claims.perils.items()), 12)
        lines.append(f"Perils counted: {perils}. The counts are taken as given, and a row's claims are their sum.")
    elif not (file or summary.unit.is_offer):
        lines.append("The counts are taken as given, with whatever perils, nil claims and recoveries they include.")
    elif file and claims:
        commonest = sorted(claims.perils.items(), key=lambda peril: -peril[1])
        perils = listed((f"{peril} ({count:,})" for peril, count in commonest), 12)
        lines.append(f"Perils counted: {perils or file.only_peril or 'all, as no column of perils was found'}.")
        if file.amount:
            nil = "left out" if file.excludes_nil_claims else f"{claims.nil:,} counted"
            recoveries = "left out" if file.excludes_recoveries else f"{claims.recoveries:,} counted as claims"
            lines.append(f"Nil claims: {nil}. Recoveries (negative amounts): {recoveries}.")
            if claims.no_amount:
                lines[-1] += (
                    f" Counted {counted(claims.no_amount, 'claim')} whose {file.amount} is blank or unreadable."
                )
        else:
            lines.append("No column of amounts was used, so any nil claims and recoveries are counted.")
    if confirmed := [words for name, words in _CONFIRMED.items() if name in summary.extract.confirmed]:
        lines.append(f"Confirmed at import: {listed(confirmed, 10)}.")
    return lines


def mostly_missing(summary: Summary) -> list[str]:
    """Name the factors that over half the rows lack, if there are any."""
    factors, rows = summary.schema.factors, summary.reconciliation.used.rows
    missing = {c.column: c.missing / rows for c in summary.profile if c.column in factors}
    sparse = [f"{name} ({share:.0%} of rows)" for name, share in missing.items() if share > 0.5]
    return [f"Factors that are mostly missing: {listed(sparse, MOST_FACTORS)}."] if sparse else []


def other_columns(summary: Summary) -> dict[str, list[str]]:
    """Group the columns that are not factors by their role, or by the reason."""
    by_role: dict[str, list[str]] = {}
    for column in summary.profile:
        if column.column not in summary.schema.factors:
            by_role.setdefault(role_explained(column), []).append(column.column)
    return by_role


def _columns(names: list[str]) -> str:
    return f"column {names[0]}" if len(names) == 1 else f"columns {listed(names, 12)}"
