"""Takes in a tariff or model that was made elsewhere: reads it against a portfolio, asks, and stores it."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
from pydantic import Field

from ctcore.errors import AmbiguityError, InputError, Question
from ctcore.outside import opening
from ctcore.outside.options import FileOptions
from ctcore.outside.pricing import priced, unlisted_values
from ctcore.outside.rates import OutsideRates
from ctcore.outside.tariff import OutsideTariff
from ctcore.portfolio.adopted import AdoptedRates, Gives, LearnedFrom, PremiumReconciliation
from ctcore.portfolio.columns import CLAIMS, EXPOSURE, OFFER
from ctcore.portfolio.partitions import pooling, stored
from ctcore.portfolio.summary import Summary
from ctcore.responses.units import Units
from ctcore.wording import counted
from ctcore.workflows.data import rerating
from ctcore.workspace.log import file_digest
from ctcore.workspace.records import Adopted, Portfolio
from ctcore.workspace.store import Workspace

FURTHEST = 8.0  # times the portfolio's own total, beyond which rates must be for another unit
USUAL_LOSS_RATIO = 0.65
_GIVES: dict[Gives, str] = {
    "premium": "Premiums, without tax",
    "cost": "The expected cost of claims",
    "frequency": "The expected number of claims",
}


class AdoptionOptions(FileOptions, frozen=True):
    """All that a user can say on adopting a file."""

    gives: Gives | None = Field(None, description="What its rates are, for one unit of exposure.")
    learned_from: LearnedFrom | None = Field(None, description="Which of the portfolio's rows it was fitted to.")
    unlisted: Literal["refuse", "one"] | None = Field(None, description="For values that a tariff does not list.")
    tariff_is: Literal["in-force", "newer"] | None = Field(
        None, description="If the latest policies do not pay its premiums: whether it was in force for them."
    )


@dataclass(frozen=True)
class Examined:
    """A file that is ready to be adopted, and how it stands beside the portfolio."""

    record: Adopted
    rates: OutsideRates
    beside: AdoptedRates


@dataclass(frozen=True)
class _ReadFile:
    path: Path
    digest: str
    rates: OutsideRates
    notes: list[str]


def examine(workspace: Workspace, path: Path, portfolio: Portfolio, options: AdoptionOptions) -> Examined:
    """Read a file and re-rate a portfolio on it, storing nothing. Open questions raise `AmbiguityError`."""
    workspace.actor.require("preparer")
    summary, notes = portfolio.summary, list[str]()
    if not summary.schema.offers and options.learned_from == "learning-rows" and summary.schema.holdout.by == "random":
        raise InputError(
            "This portfolio's holdout was drawn at random on import, so a model from outside cannot have left it out. "
            "Import it again with the holdout that the model left out (--holdout-column or --holdout-from)."
        )
    dataset = workspace.dataset(portfolio)
    sample = stored.sample_of(dataset)
    try:
        rates = opening.read(path, sample[rerating.known_in_advance(summary)], options, notes)
    except AmbiguityError as doubt:
        raise AmbiguityError(*doubt.questions, *_first_questions(summary, options)) from doubt
    file = _ReadFile(path, file_digest(path), rates, notes)
    examine_rows = _examine_on_offers if summary.schema.offers else _examine_on_policies
    return stored.over_rows(dataset, sample, partial(examine_rows, file, summary, options))


def _first_questions(summary: Summary, options: AdoptionOptions) -> list[Question]:
    return [] if options.learned_from or summary.schema.offers else [what_it_learned_from(summary)]


def _examine_on_policies(
    file: _ReadFile, summary: Summary, options: AdoptionOptions, rows: pd.DataFrame, *_: object
) -> Examined:
    rates, questions = file.rates, _first_questions(summary, options)
    at_one = unlisted_values(rates, rows, for_documents=True)
    if at_one and not options.unlisted:
        questions.append(_what_of_unlisted(unlisted_values(rates, rows)))
    if isinstance(rates, OutsideTariff) and (options.unlisted == "one" or (at_one and not options.unlisted)):
        rates = rates.with_unlisted_at_one()
    prices = priced(rates, rows)
    multiples = _multiples(summary, pooling.total("rates", prices @ rows[EXPOSURE].to_numpy()))
    if not (gives := options.gives or rates.gives):
        questions.append(
            _what_it_gives(summary, multiples, pooling.from_sample("median", lambda: float(np.median(prices))))
        )
        gives = next(iter(multiples))
    else:
        _check_level(summary, gives, multiples)
    if nil := pooling.count("claims at nil", (prices == 0) & (rows[CLAIMS] > 0)):
        raise InputError(f"It prices {counted(nil, 'row')} with claims at nil. Check who it says has no cover.")

    reconciliation = None
    if gives == "premium":
        reconciliation = rerating.reconciled(summary, rows, rerating.without_add_ons(rates, summary, rows, prices)[0])
    if reconciliation and not reconciliation.is_on_tariff and not options.tariff_is:
        questions.append(_whether_in_force(reconciliation, depth=int(not (options.gives or rates.gives))))
    if questions:
        raise AmbiguityError(*questions)
    assert options.learned_from
    record = Adopted(
        name=file.path.stem,
        sources={file.path.name: file.digest},
        title=rates.title,
        gives=gives,
        inputs=rates.inputs,
        units=Units.of(summary),
        learned_from=options.learned_from,
        holdout=summary.holdout,
        tariff_is=options.tariff_is,
        at_one=at_one,
        notes=file.notes,
    )
    rates = rates.model_validate(rates.model_dump() | {"gives": gives})
    return Examined(record, rates, rerating.beside(record, summary, reconciliation))


def _examine_on_offers(
    file: _ReadFile, summary: Summary, options: AdoptionOptions, rows: pd.DataFrame, *_: object
) -> Examined:
    """Set a file against offers. They have no claims to test it on, and one that it cannot price is left untested."""
    rates, notes = file.rates, list(file.notes)
    prices, units = rates.predict(rows), Units(currency=summary.money.currency)
    if not pooling.anywhere("priced", is_priced := np.isfinite(prices) & (prices > 0)):
        raise InputError("It has no price for any of the offers. Check that its levels are spelt as theirs are.")
    rated, offered = pooling.total("prices", (prices[is_priced].sum(), rows.loc[is_priced, OFFER].sum()))
    multiple = rated / offered
    if not (gives := options.gives or rates.gives):
        wording = f"Its rates come to {multiple:.3g} times the offers. For a policy-year, what are they?"
        raise AmbiguityError(Question("gives", wording, {name: _GIVES[name] for name in ("premium", "cost")}))
    if gives == "frequency" or not 1 / FURTHEST < multiple < FURTHEST:
        raise InputError(
            f"Offers can be set only against premiums or costs for a policy-year, and as {gives} its rates come to "
            f"{multiple:.3g} times the offers. Check what they are, and the base rate."
        )
    if unlisted := unlisted_values(rates, rows, for_documents=True):
        notes.append(f"It has no price for {'; '.join(unlisted)}, so those offers cannot be tested against it.")
    record = Adopted(
        name=file.path.stem,
        sources={file.path.name: file.digest},
        title=rates.title,
        gives=gives,
        inputs=rates.inputs,
        units=units,
        learned_from="other-data" if options.learned_from == "other-data" else "unknown",
        holdout=summary.holdout,
        tariff_is=options.tariff_is,
        notes=notes,
    )
    rates = rates.model_validate(rates.model_dump() | {"gives": gives})
    return Examined(record, rates, rerating.beside(record, summary, None))


def store(workspace: Workspace, examined: Examined, name: str | None = None) -> Adopted:
    workspace.actor.require("preparer")
    record = examined.record.model_copy(update={"name": " ".join((name or "").split()) or examined.record.name})
    with workspace.scratch() as folder:
        (folder / "rates").write_text(examined.rates.model_dump_json(), encoding="utf-8")
        with workspace.changing() as change:
            return change.add(record, f"Adopted {record.name}", {"rates": folder / "rates"})


def _multiples(summary: Summary, total: float) -> dict[Gives, float]:
    """Return the rates' total over the portfolio's own, for each thing that they might be, likeliest first."""
    used, money = summary.reconciliation.used, summary.money
    own: dict[Gives, float] = {"frequency": used.claims} if money.has_counts else {}
    if money.perils:
        own |= {"cost": used.amount, "premium": used.premium or used.amount / USUAL_LOSS_RATIO}
    elif money.has_premium:
        own["premium"] = used.premium
    multiples = {gives: total / size for gives, size in own.items() if size > 0}
    if not multiples or not total > 0:
        raise InputError("Either it prices every policy at nil, or the portfolio has no claims to set it against.")
    return dict(sorted(multiples.items(), key=lambda entry: abs(np.log(entry[1]))))


def _check_level(summary: Summary, gives: Gives, multiples: dict[Gives, float]) -> None:
    if gives not in multiples:
        needed = "claim counts" if gives == "frequency" else "claim amounts"
        raise InputError(f"Rates of {gives} need a portfolio that was imported with its {needed}.")
    if not 1 / FURTHEST < (multiple := multiples[gives]) < FURTHEST:
        units = Units.of(summary)
        raise InputError(
            f"As {gives} for {units.exposure.one(units.sign)}, its rates come to {multiple:.3g} times this "
            "portfolio's. Check what they are, and the base rate. If they are for another size of exposure, import "
            "the portfolio again with that size (--rate-per)."
        )


def _what_it_gives(summary: Summary, multiples: dict[Gives, float], median: float) -> Question:
    units = Units.of(summary)
    wording = f"Its median rate is {median:,.4g}. For {units.exposure.one(units.sign)}, what are its rates?"
    return Question("gives", wording, {gives: _GIVES[gives] for gives in multiples})


def what_it_learned_from(summary: Summary) -> Question:
    choices = {"unknown": "It is not known", "all-rows": "Rows of this portfolio, with no regard to its holdout"}
    if summary.schema.holdout.by != "random":
        choices["learning-rows"] = f"Rows of this portfolio, but none of its holdout ({summary.holdout})"
    choices["other-data"] = "Only other data: it has seen none of this portfolio's claims"
    wording = "Which claims was it fitted to? If it has seen the holdout, no test on the holdout can pass it."
    return Question("learned_from", wording, choices, is_likely=True)


def _what_of_unlisted(values: list[str]) -> Question:
    choices = {
        "refuse": "Stop: they will be added to the tariff",
        "one": "Give a relativity of 1 to any value that it does not list, and say so in the paper",
    }
    return Question("unlisted", f"The tariff has no price for {'; '.join(values)}. What should be done?", choices, True)


def _whether_in_force(reconciliation: PremiumReconciliation, depth: int) -> Question:
    gap = reconciliation.charged / reconciliation.rerated - 1
    choices = {
        "in-force": "Yes: the difference is discounts or loadings, which will go on",
        "newer": "No: it came in afterwards, and customers now pay it in full",
    }
    wording = (
        f"The latest policies were charged {abs(gap):.1%} {'more' if gap > 0 else 'less'} than the tariff gives, and "
        f"{reconciliation.matched:.0%} of them pay its premium. Was it in force when they were written?"
    )
    return Question("tariff_is", wording, choices, depth=depth)
