"""The formulas and assumptions behind a review, for a validator. They follow docs/method.md."""

from ctcore.families import BINOMIAL
from ctcore.models.retention.sensitivity import LEAST_UNRECORDED, UNRECORDED_SHARE
from ctcore.review.results import Results
from ctcore.review.sections import Block, Section, Table
from ctcore.review.topics.adequacy.tables import AdequacyTables, BuildUpTables
from ctcore.review.topics.lapses.tables import LapseTables
from ctcore.review.topics.rates.tables import ProposalTables

Formulas = list[tuple[str, str]]  # each quantity, and how it is worked out. A model's start with its rate.

_MANUAL: Formulas = [
    ("Rate", "prior x the relativity of each factor x interactions"),
    (
        "Relativities",
        "Each factor's log relativities are random effects. Their variances are estimated from the claims by "
        "Fellner-Schall updates, so a factor that tells nothing gets no effect. A category leans on the portfolio, a "
        "code on its parents, and a number on a trend, a smooth curve and its neighbours.",
    ),
    (
        "Interactions",
        "Where the settings allow them, they are learned from what the tables leave. A network's log multiplier is "
        "scaled by a credibility between 0 and 1: the slope of actual residuals on its answers, on rows that it never "
        "saw. A two-way table is kept only if its marginal likelihood beats the luck of the search.",
    ),
    (
        "Interval of a price",
        "price x exp(±1.96 √v), where v is the posterior variance of the log price: that of its relativities together, "
        "plus that of the two-way interactions which the claims can neither show nor rule out",
    ),
    ("P", "v / the variance between risks, and at most 1"),
]
_NETWORK: Formulas = [
    ("Rate", "The mean of the networks' predictions, scaled so that expected equals actual on the learning data"),
    ("P", "The attention that the CLS token pays to itself, in the first layer. It is no measure of a price's error."),
]
_HISTORY: Formulas = [
    (
        "History",
        "The rate is multiplied by (kappa + balance x A) / (kappa + E), so Z = E / (E + kappa). A and E are the actual "
        "and expected claims of the risk's cover that had ended when the row's began, each weighted by decay ^ its "
        "age in years. E allows for the book's A/E in that year. If cost counts too, the multiplier is (kappa x the "
        "first + balance x A) / (kappa + E), with its own figures.",
    ),
    (
        "Kappa, decay and balance",
        "Kappa and decay minimise the Poisson deviance of each learning row, foretold from its earlier ones. The "
        "balance leaves the learning data's total as the factors gave it.",
    ),
]
_GLM: Formulas = [("Rate", "exp(intercept + one effect for each factor)")]
_RETENTION: Formulas = [
    ("Log odds of taking up", "intercept + the tables - sensitivity x ln(offer / last premium or reference price)"),
    ("Tables", "As random effects on the log odds, with variances from Fellner-Schall updates."),
    (
        "Observed sensitivity",
        "The value at which the outcomes' residuals are unrelated to what the factors leave of the log price change. "
        "That is foretold from other policies' offers, by additive effects and then boosted trees.",
    ),
    ("Sensitivity", "Z x observed + (1 - Z) x prior, and at least 0. Z = prior variance / (that + standard error²)."),
    (
        "Widening of its range",
        f"Unless a person vouches for the differences in price: Z x √{UNRECORDED_SHARE:g} x the standard deviation of "
        f"the tables' log odds (at least {LEAST_UNRECORDED:g}) / that of what the factors leave of the log price "
        "change",
    ),
    (
        "Interval of a chance",
        "log odds ± 1.96 √v, where v has the tables' and the sensitivity's errors, with no widening",
    ),
    ("P", "The tables' part of v / the variance between customers, and at most 1"),
]
_BURNING_COST = "Burning cost", "Σ over the perils covered of frequency x capped severity x loading"
_LOADING = (
    "Loading",
    "1 + (cost above the cap + recoveries and money with no claim + claims without cover) / capped cost, for each "
    "peril. The part above the cap varies by segment, by Gamma-Poisson credibility, and severity carries that.",
)
_IN_TIME: Formulas = [
    (
        "The model of time",
        "For each peril's counts and capped severity, by month of loss: ln(known / what the factors expect) = level + "
        "trend + season + lasting shifts + events + ln(share known at that age). Each part has a prior. Shifts, events "
        "and the curves of development have spike-and-slab priors, and are Gibbs-sampled in two chains.",
    ),
    (
        "Development",
        "A sum of curves in age, which carry the tail. It is seen through the links between the dates at which the "
        "files value claims, and otherwise through the latest months' shortfall and its prior.",
    ),
    (
        "Trend",
        "(1 + yearly trend) ^ years from the loss to the rate period's average loss, unless factors were set by year. "
        "A trend that is set replaces the fitted one, about the average date of the known claims.",
    ),
]
_RATE_LEVEL = "Rate level", "What like policies were charged, by the week their terms began, with steps and creep."
_WITHOUT_COUNTS = (
    "Burning cost",
    "Σ over the perils covered of one rate, fitted to capped and loaded cost by Tweedie's equations with power 1.5. "
    "With no counts, a row stands for as many claims as would scatter as its cost does.",
)
_PREMIUM: Formulas = [
    (
        "Indicated premium",
        "(level x burning cost + fixed expense) / target ratio, where level = the cost that the model of time "
        "projects for the latest year's policies / their modelled cost",
    ),
    ("Indicated change", "indicated premium / on-level premium - 1, on the policies written most lately"),
]
_BUILD_UP: Formulas = [
    (
        "Indicated premium",
        "Σ over the covers of (cost + reinsurance + fixed expense) / (1 - commission - variable expense - profit), "
        "with each cover's cost at its own level. A cover's target ratio takes the place of that divisor. The policy's "
        "own fixed expense is one more term. In a proposal, this sum on the proposed rates is what is scaled.",
    ),
    _PREMIUM[1],
    ("Combined ratio", "(claims + reinsurance + expenses + commission) / premium, without add-ons or premium tax"),
]
_PROPOSED: Formulas = [
    (
        "Proposed premium",
        "New business pays the greater of the minimum and scale x (proposed rate + fixed expense). A renewal is then "
        "held between (1 + floor) and (1 + cap) times its current price. The scale is solved so that the target holds "
        "after those limits. A fall that is limited in the tables is no floor: it moves relativities towards today's.",
    )
]
_UNIT_DEVIANCES = {1.0: "2 (y ln(y / m) - y + m)", 1.5: "4 (√y - √m)² / √m", 2.0: "2 (y / m - 1 - ln(y / m))"}


def _of_the_rate(results: Results, architecture: str) -> Formulas:
    """Return how the fitted model gives its rate. For cost, that is each frequency and severity."""
    manual, basis = _MANUAL if results.layout.terms else [], results.layout.basis
    if architecture in ("base-cost", "deep-cost") and basis and basis.has_counts:
        (_, mean), weight = _NETWORK
        return [("Frequency", mean), weight, ("Severity", "prior x the relativity of each factor"), _MANUAL[1]]
    by_architecture = {
        "buhlmann": manual,
        "burning-cost": manual,
        **dict.fromkeys(["base", "deep", "base-cost", "deep-cost"], _NETWORK),
        "glm": _GLM,
        "retention": _RETENTION,
    }
    rows = list(by_architecture.get(architecture, []))
    if rows and basis and basis.has_counts:
        rows[0] = "Rate (of each frequency and severity)", rows[0][1]
    return rows


def _model(results: Results, architecture: str) -> Formulas:
    basis, rows = results.layout.basis, _of_the_rate(results, architecture)
    if architecture == "adopted":
        rows = [("Rate", "As the adopted file gives it. Its owner documents the method.")]
    elif architecture and basis:
        rows.insert(0, _BURNING_COST if basis.has_counts else _WITHOUT_COUNTS)
    has_premium = results.has(AdequacyTables) and "renewing_current" in results.tables(AdequacyTables).rate_adequacy
    if basis:
        rows += [_LOADING, *(_IN_TIME if basis.as_at else []), *([_RATE_LEVEL] if basis.as_at and has_premium else [])]
    rows += _HISTORY if results.layout.history else []
    if has_premium:
        rows += _BUILD_UP if results.has(BuildUpTables) else _PREMIUM
    if (proposed := results.find(ProposalTables)) and proposed.summary["is_premium"]:
        rows += _PROPOSED
    return rows


def _tests(results: Results) -> Formulas:
    family = results.layout.family
    unit = _UNIT_DEVIANCES.get(family.power, "the unit deviance")
    rows = [
        (
            f"{family.name} deviance",
            f"100 x the mean over rows of exposure x {unit}, for actual rate y and predicted rate m",
        ),
        ("A/E", "A / E, where A is the total of actual claims and E that of exposure x m"),
        ("Interval of A", "A + z²d / 2 ± z √(d (A + z²d / 4)), with z = 1.96 and dispersion d"),
        (
            "Dispersion",
            f"Σ over policies of (actual - rebased expected)² / A, and at least 1. Here d = {results.dispersion:,.2f}."
            + (" A segment takes its own where that is greater." if family.power > 1 else ""),
        ),
        ("Gini", "1 - 2 x the area under the curve of share of claims against share of exposure, in order of m"),
        ("Lead", "The difference between two models on the same rows, ± 1.96 standard errors, taken by policy"),
        (
            "Segments",
            "Every band and pair of bands that expects five claims is tested after rebasing, under Benjamini and "
            "Hochberg's control of the false-discovery rate.",
        ),
    ]
    replaced = _of_trials(results) if family is BINOMIAL else {}
    return [(name, replaced.get(name) or results.words.reworded(how)) for name, how in rows]


def _of_trials(results: Results) -> dict[str, str]:
    """Return the tests' formulas that differ where each row is one trial."""
    return {
        "Binomial deviance": "200 x the mean log loss, -y ln m - (1 - y) ln(1 - m), for outcome y and chance m",
        "A/E": f"A / E, where A counts the actual {results.words.events} and E is the sum of m",
        "Interval of A": "(A + z²d / 2 ± z √(d (A (1 - A / n) + z²d / 4))) / (1 + z²d / n), on n rows, with z = 1.96",
        "Dispersion": "Σ over policies of (actual - rebased expected)² / the same sum over rows, and at least 1. Here "
        f"d = {results.dispersion:,.2f}.",
    }


def _assumptions(results: Results) -> list[str]:
    events = results.words.events
    assumed = [
        *results.response.assumptions,
        "Policies are independent of each other. A storm or other shared event would make the intervals too narrow.",
        f"The effects of the factors, as learned from past {events}, will hold while the model is in use.",
    ]
    if basis := results.layout.basis:
        assumed += [
            "Given the factors, the number of claims and their amounts are independent."
            if basis.has_counts
            else "The variance of a row's cost grows as its rate to the power of 1.5.",
            "Within a peril and segment, cost above the cap is in proportion to capped cost.",
            "Claims will develop as earlier ones did, and the trend will hold until the rates have run off."
            if basis.as_at
            else "Claims are complete as reported, and their cost will not change.",
        ]
    if results.has(LapseTables):
        assumed.append("After lapses: the log odds of renewing fall in a straight line with the log of the offer.")
    elif results.layout.is_proposal:
        assumed.append("The same policies renew, whatever their price.")
    return assumed


def formulas(results: Results, architecture: str) -> Section:
    """Write the section of formulas. `architecture` is the fitted model's, or empty for supplied predictions."""
    blocks: list[Block] = [
        Table.of_text(
            f"The {results.words.estimate}", ["Quantity", "How it is worked out"], _model(results, architecture)
        ),
        Table.of_text("The tests", ["Quantity", "How it is worked out"], _tests(results)),
        Table.of_text("", ["Assumptions"], ([text] for text in _assumptions(results))),
    ]
    return Section("Formulas and assumptions", blocks)
