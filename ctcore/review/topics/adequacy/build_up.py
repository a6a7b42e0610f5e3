"""Shows a premium's build-up: the combined ratio, where the premium goes, and what each cover needs."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ctcore.analysis.covers import combined_ratio
from ctcore.indication.build_up import USES
from ctcore.responses.parts import Part
from ctcore.review.exhibits import with_ends
from ctcore.review.results import Results
from ctcore.review.sections import Block, Columns, Section, Table
from ctcore.review.topics.adequacy.indication import Indication
from ctcore.review.topics.adequacy.tables import AdequacyTables, BuildUpTables
from ctcore.wording import capitalised, in_money, listed, rounded_money, with_interval

NOT_APPLIED = "The build-up names a peril or a channel that this review lacks, so it is not applied. Set it again."
_PREMIUMS = {"current": "At today's rates", "indicated": "As indicated", "proposed": "As proposed"}


def uses(indication: Indication) -> pd.DataFrame:
    """Return a row for each use of premium, with its total at each of the `_PREMIUMS`. It is empty for one peril."""
    if not (channels := indication.channels) or indication.peril is not None:
        return pd.DataFrame()
    sums = indication.results.tables(BuildUpTables).build_up_by_channel
    tables = {"current": channels.uses(sums["current"], is_current=True), "indicated": channels.uses()}
    if "proposed" in sums:
        tables["proposed"] = channels.uses(sums["proposed"])
    return pd.DataFrame({name: table.sum() for name, table in tables.items()})


def combined_ratios(indication: Indication) -> dict[str, dict[str, float]]:
    """Return the combined ratio and its range, for each premium in `uses`."""
    return {name: combined_ratio(totals, indication.ratio_range(name)) for name, totals in uses(indication).items()}


def proviso(indication: Indication) -> str:
    """Say what premium is outside the answer, and if a build-up could not be applied."""
    results, sentences = indication.results, []
    if add_ons := indication.whole.get("renewing_add_ons"):
        sentences.append(
            f"A further {rounded_money(add_ons, results.words.currency)}{indication.a_year} of premium "
            f"({listed(results.portfolio.schema.premium.add_ons)}) is taken to be for add-ons, as it has no claims in "
            "the files. If any is for cover whose claims are missing, that is untested. None is repriced, or in any "
            "ratio."
        )
    if (target := results.paper.target) and target.build_up and not indication.channels and indication.has_premium:
        sentences.append(NOT_APPLIED)
    return " ".join(sentences)


def uses_table(totals: pd.DataFrame) -> Table:
    """Tabulate `uses` as shares of each premium."""
    shares = totals / totals.sum()
    shares.loc["Combined ratio: all but profit"] = 1 - shares.loc["profit"]
    columns: Columns = {"use": ("Use", "text")}
    columns |= {name: (title, "percent") for name, title in _PREMIUMS.items()}
    return Table.of("Where the premium goes", shares.rename(index=USES).reset_index(names="use"), columns)


def _finding(indication: Indication) -> str:
    assert indication.channels
    ratios, sign = combined_ratios(indication), indication.results.words.currency
    phrases = [
        f"{with_interval(ratio, 'combined_ratio', 'percent', 'range')} {_PREMIUMS[name].lower()}"
        for name, ratio in ratios.items()
    ]
    sentence = f"The combined ratio is expected to be {listed(phrases)}."
    if not (tax := indication.channels.build_up.tax):
        return sentence
    name = list(ratios)[-1]
    taxed = uses(indication)[name].sum() + indication.whole.get("renewing_add_ons", 0)
    return (
        f"{sentence} Premium tax of {100 * tax:g}% is charged on top, and is in no ratio: "
        f"{rounded_money(tax * taxed, sign)}{indication.a_year} {_PREMIUMS[name].lower()}."
    )


def by_cover(indication: Indication) -> pd.DataFrame:
    """Return each cover's indicated premium, its parts, and the change from its own premium if it has one."""
    channels = indication.channels
    assert channels
    table = channels.uses()
    shares = table["claims"] / table["claims"].sum()
    table = (table + np.outer(shares, table.iloc[-1])).iloc[:-1]
    table = table.assign(indicated=table.sum(axis=1), current=channels.current.sum(0), cover=channels.covers)
    current = table["current"].where(table["current"] > 0)
    table["change"] = table["indicated"] / current - 1
    if indication.basis.outlook and len(table) > 1:
        for_cost = (channels.cost * channels.build_up.multipliers(channels.covers, channels.commission)[0]).sum(0)
        multiples = np.array([_of_peril(indication, k).ratio_range("current") for k in range(len(table))])
        for end, multiple in zip(("change_low", "change_high"), multiples.T, strict=True):
            table[end] = table["change"] + for_cost * (multiple - 1) / current
    return table


def _of_peril(indication: Indication, k: int) -> Indication:
    """Return an indication that knows only one peril's outlook. Its sums are still the whole's."""
    layout = indication.results.layout.model_copy(update={"part": Part("cost", k).id})
    return Indication(replace(indication.results, layout=layout))


def _by_cover(indication: Indication, *, in_full: bool) -> list[Block]:
    channels = indication.channels
    assert channels
    if len(channels.covers) < 2:
        return []
    table, words = by_cover(indication), indication.results.words
    columns: Columns = {"cover": ("Cover", "text")}
    parts: Columns = dict(columns)
    parts |= {use: (title, "count") for use, title in USES.items()}
    parts["indicated"] = ("Indicated premium", "count")
    columns |= {"indicated": ("Indicated premium", "count"), "current": ("At today's rates", "count")}
    columns |= with_ends("change", "Change", "change")
    notes = []
    if channels.build_up.fixed_expense:
        notes.append("The policy's own fixed expense is shared among the covers by their cost.")
    if bare := list(table.loc[table["current"].isna(), "cover"]):
        notes.append(f"The files give no premium for {listed(bare, 6)} alone.")
    tables = [Table.of(words.heading(f"What each cover needs{indication.a_year}"), table, columns)]
    if in_full:
        tables.append(Table.of(words.heading("The build-up by cover"), table, parts))
    return [*tables, *([" ".join(notes)] if notes else [])]


def _figures(indication: Indication) -> Table:
    channels = indication.channels
    assert channels
    build_up, words, rows = channels.build_up, indication.results.words, []
    for item, cover, column, level, value in build_up.as_table().itertuples(index=False):
        figure = f"{100 * value:g}% of {'claims cost' if item == 'reinsurance' else 'premium'}"
        general = "Any other channel" if item == "commission" and build_up.channels else "Every cover"
        if item == "fixed expense":
            figure, general = f"{in_money(value, words.currency, 2)} {words.each}", "The policy"
        rows.append([capitalised(item), cover or f"{column} {level}".strip() or general, figure])
    return Table.of_text("The build-up's figures", ["Item", "For", "Figure"], rows)


def blocks(indication: Indication) -> list[Block]:
    """Show the build-up in full, if the target is one."""
    if (totals := uses(indication)).empty:
        return []
    return [_finding(indication), uses_table(totals), *_by_cover(indication, in_full=True), _figures(indication)]


def for_the_committee(results: Results) -> Section:
    """Write the paper's short section on the build-up. It is empty if the target is not one."""
    title, indication = "Where the premium goes", Indication(results)
    if not results.has(AdequacyTables) or (totals := uses(indication)).empty:
        return Section(title, [])
    assert indication.channels
    figures = f"The build-up has {indication.channels.build_up.described(results.words.currency)}."
    table = uses_table(totals)
    shown = [_finding(indication), replace(table, title=""), *_by_cover(indication, in_full=False), figures]
    return Section(title, shown, caption="The policies written most lately, on the experience of all rows.")
