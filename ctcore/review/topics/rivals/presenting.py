"""Shows the model beside its rivals: scores, Lorenz curves and double lifts."""

import pandas as pd

from ctcore.analysis.performance import LEAST_CLAIMS
from ctcore.analysis.rivals import RIVALS, Rival, title_of
from ctcore.review.exhibits import coarse_style, observed, with_ends, without_slivers
from ctcore.review.results import Results
from ctcore.review.sections import Block, Chart, Columns, Section, Series, Table
from ctcore.review.topics.accuracy import level
from ctcore.review.topics.rivals.tables import LiftTables

TITLE = "Against challengers"


def challengers(results: Results) -> Section:
    """Write the section that scores the model against each rival."""
    if results.claim_count < LEAST_CLAIMS:
        few = f"The holdout has too few {results.words.events} for any score to mean much."
        return Section(TITLE, [few], caption=results.holdout_caption)
    tables, overall = results.tables(LiftTables), level.model_scores(results)
    overall["name"] = overall.index.map(title_of)
    scores: Columns = {"name": ("Model", "text"), "deviance": ("Deviance", "3"), "ae": ("A/E", "3")}
    scores |= with_ends("gini", "Gini", "3")
    leads: Columns = {"name": ("Against", "text"), **with_ends("deviance_lead", "Deviance lead", "signed")}
    leads |= with_ends("gini_lead", "Gini lead", "signed")
    lorenz = tables.lorenz
    curves = [
        Series(title_of(name), name, "line", list(lorenz[name]))
        for name in reversed(results.layout.models)
        if name in lorenz
    ]
    shares = list(lorenz["exposure_share"])
    blocks: list[Block] = [
        f"Deviance is 100 times the mean {results.layout.family.name} deviance per row; lower is better. Gini "
        f"measures how well a model ranks {results.words.risks}, weighted by {results.words.volume}; higher is "
        "better. A lead above zero favours this model."
        + (" Its scores are before the overall change." if level.decision_finding(results) else ""),
        Table.of("Scores", overall, scores),
        Table.of("This model's lead, paired policy by policy", overall.iloc[1:], leads),
        Chart(
            "Lorenz curves: the lower, the better",
            shares,
            f"Share of {results.words.volume}, lowest predicted {results.words.measure} first",
            f"Share of {results.words.events}",
            "percent",
            [Series("No ranking", "flat", "line", shares), *curves],
            x_style="percent",
        ),
    ]
    if results.layout.challengers_saw_less:
        blocks.insert(
            1,
            "This model was refitted on all the rows of its own portfolio. The GLM and the GBM left out that "
            f"portfolio's holdout, so some of any lead over them comes from its having more {results.words.events}.",
        )
    if len(lifts := tables.double_lift):
        blocks += [
            _double_lift(results, RIVALS[str(rival)], without_slivers(table))
            for rival, table in lifts.groupby("rival", sort=False)
        ]
    return Section(TITLE, blocks, caption=results.holdout_caption)


def _double_lift(results: Results, rival: Rival, totals: pd.DataFrame) -> Chart:
    table, words = results.estimates(totals), results.words
    series = [
        Series(rival.title, rival.id, "line", words.scaled(totals["other"] / totals["exposure"])),
        Series(title_of("price"), "price", "line", words.scaled(table["price"])),
        observed(words, table),
    ]
    bands = [f"{low:.2f} to {high:.2f}" for low, high in zip(table["lowest"], table["highest"], strict=True)]
    title = f"Double lift against {rival.phrase}: the better model follows the actual"
    ratio = f"This model's {words.measure} over that of {rival.phrase}, both rebased"
    return Chart(title, bands, ratio, words.axis, coarse_style(words), series)
