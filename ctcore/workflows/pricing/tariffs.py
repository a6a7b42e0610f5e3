"""Exporting a model for a rating engine."""

import io
import json
import zipfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import jinja2
import numpy as np
import pandas as pd

import ctcore
from ctcore import outputs
from ctcore.analysis import performance
from ctcore.analysis.layout import Sample
from ctcore.errors import InputError
from ctcore.history.reporting import LAGS
from ctcore.models.inputs import policy_numbers
from ctcore.portfolio.columns import INCUMBENT, PREMIUM_TAX, PRICE_PAID
from ctcore.portfolio.mapping import NO_CURRENCY
from ctcore.predictors.history import WithHistory, by_measure
from ctcore.predictors.predictor import TARIFF, Exportable, Relativities, TrainingSet
from ctcore.pricing.plan import PricePlan
from ctcore.render.escaping import escaped
from ctcore.resources import folder
from ctcore.responses.restated_claims import RestatedClaims
from ctcore.review.sections import Block, Columns, Section, Table
from ctcore.tariff.deriving import on_source_columns
from ctcore.tariff.quotes import made_up
from ctcore.tariff.rate_book import RateBook
from ctcore.tariff.rating import Rating
from ctcore.tariff.writers import history, listing
from ctcore.wording import capitalised, with_interval
from ctcore.workflows.data import aligning
from ctcore.workflows.data.outcomes import TrainingReader
from ctcore.workflows.governance import standing
from ctcore.workflows.governance.standing import Standing
from ctcore.workflows.modelling import plans
from ctcore.workspace.log import digest
from ctcore.workspace.records import Model, Portfolio, Report
from ctcore.workspace.store import Workspace

Files = dict[str, str | bytes]
AGREEMENT = 1e-5  # between a network's tables and its own prices, which are in single precision


def export(workspace: Workspace, model: Model, out: Path | None = None) -> Report:
    """Export a tariff as a zip. It is stored and logged like a report, but only once any copy to `out` is written."""
    workspace.actor.require("preparer", "approver")
    plan, signed = plans.load_prices(workspace, model, Exportable), standing.of(workspace, model)
    rating = plan.rating()
    if rating and (gaps := plan.model_as(Exportable).gaps()):
        rating = replace(rating, products=[replace(each, tariffs=[*each.tariffs, gaps]) for each in rating.products])
    files: Files = {}
    book, absent = None, dict[str, str]()
    if rating:
        book, quotes = _tested_book(workspace, model, plan, rating)
        files, absent = _engine_files(book, quotes, signed)
        if not book.networks:
            from ctcore.tariff.writers.workbook import workbook

            files["calculator.xlsx"] = workbook(book, quotes, signed.heading, escaped(signed.lines), _unit(model))
    # Beside exact tables for each peril, one blended table would only mislead.
    if not book or book.networks or book.output == "frequency":
        files["relativities.xlsx"] = _relativities(workspace, model, plan, signed)
    files = {"README.txt": _read_me("tariff.txt", signed, book=book, files=files, absent=absent)} | files
    if book and book.history:
        files |= _in_folder("history", _history_files(workspace, plan, signed))
    hashes = {name: digest(content) for name, content in files.items()}
    files["manifest.json"] = json.dumps(signed.facts | {"ctcore": ctcore.__version__, "sha256": hashes}, indent=1)
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    with workspace.changing() as change:
        if standing.of(workspace, model).facts != signed.facts:
            raise InputError("This model was signed, superseded or retired while it was exported. Export it again.")
        action = f"Exported the tariff of {model.name} ({signed.status})"
        stored = change.add(_report(signed), action, document=content.getvalue())
        if out:
            outputs.write(out, content.getvalue())
        return stored


def latest_export(workspace: Workspace, signed: Standing) -> Report | None:
    """Find the latest export under the model's present standing, since any other says something untrue of it."""
    wanted = _report(signed)
    stored = reversed(workspace.records(Report, model=signed.model.id))
    return next(
        (report for report in stored if (report.stem, report.pack_hash) == (wanted.stem, wanted.pack_hash)), None
    )


def _report(signed: Standing) -> Report:
    """Name an export. The mark comes first, because a long file name is cut short."""
    model, signature = signed.model, signed.signature
    mark = f"signed-v{signature.version}" if signature and signed.status == "signed" else signed.status.upper()
    return Report(
        name=f"Tariff of {model.name} ({signed.status})",
        model=model.id,
        stem=f"{mark}-{model.name}-tariff",
        suffix="zip",
        pack_hash=signature.pack_hash if signature else None,
    )


def _unit(model: Model) -> str:
    return model.units.exposure.one(model.units.sign)


def _stamp(signed: Standing) -> list[str]:
    """Write a model's standing, with each fact on one line so that no user's text can end a comment."""
    return [f"{label + ':':<12}{' '.join(escaped(text).split())}" for label, text in signed.lines]


def _read_me(template: str, signed: Standing, **facts: object) -> str:
    model, text = signed.model, (folder("reports") / template).read_text(encoding="utf-8")
    currency = model.basis.currency if model.basis and model.basis.currency != NO_CURRENCY else ""
    read_me: jinja2.Template = jinja2.Template(text, trim_blocks=True, keep_trailing_newline=True)
    return read_me.render(stamp=_stamp(signed), currency=currency, unit=_unit(model), **facts)


def _in_folder(name: str, files: Mapping[str, str | bytes]) -> Files:
    return {f"{name}/{file}": content for file, content in files.items()}


def _tested_book(workspace: Workspace, model: Model, plan: PricePlan, rating: Rating) -> tuple[RateBook, pd.DataFrame]:
    """Return a plan's rate book, and made-up quotes with the plan's own price for each, which the book must give."""
    derived = [each for each in aligning.trained_on(workspace, model).derived if each.name in model.training.factors]
    book, typical = on_source_columns(RateBook.of(rating), derived), 1.0
    if book.prior_col:
        dataset = workspace.dataset(workspace.get(Portfolio, model.portfolio))
        rows = TrainingReader.of(dataset, model.modelled, plans.needed_rival(model)).bounded(dataset).rows
        typical = rows[INCUMBENT].mean()
    # The quotes keep every factor, so that the go-live check can show an engine still using one that dropped out.
    quotes = made_up(book, typical)
    factors = quotes.assign(**{each.name: each.applied(quotes) for each in derived})
    quoted = plan.quote(factors.assign(**{INCUMBENT: quotes.get(TARIFF, typical)}))
    expected = quoted["price"]
    np.testing.assert_allclose(book.prices(quotes), expected, AGREEMENT, err_msg="The tables are not the model.")
    beside = {f"expected_{name}": quoted[name] for name in (PREMIUM_TAX, PRICE_PAID) if name in quoted}
    return book.without_flat_tables(), quotes.assign(**{f"expected_{book.output}": expected}, **beside)


def _engine_files(
    book: RateBook, quotes: pd.DataFrame, signed: Standing, expected: str = ""
) -> tuple[Files, dict[str, str]]:
    """Write the files that an engine loads, and say why any database has no SQL.

    `expected` names the input on history that they serve, if they are not the tariff.
    """
    from ctcore.tariff.writers import onnx
    from ctcore.tariff.writers.scripts import scripts

    heading = _stamp(signed)
    metadata = {key: value if isinstance(value, str) else json.dumps(value) for key, value in signed.facts.items()}
    if expected:
        metadata["purpose"] = f"This is not the tariff. It gives the rates in {expected}."
        heading.append(metadata["purpose"])
    sql = scripts(book, "".join(f"-- {line}\n" for line in heading))
    records = quotes.astype(object).where(quotes.notna(), None).to_dict("records")
    files: Files = {
        **sql.files,
        "tariff.onnx": onnx.onnx_model(book, metadata),
        "test_quotes.json": json.dumps(records, indent=1),
    }
    if book.loadings:
        files["build_up.csv"] = listing.build_up_file(book.loadings.build_up)
    if not book.networks:
        files |= _in_folder("tables", listing.csv_files(book))
    return files, sql.absent


def _history_files(workspace: Workspace, plan: PricePlan, signed: Standing) -> Files:
    """Write all that an engine needs to work out a risk's inputs from its past cover and claims."""
    model, predictor = signed.model, plan.model_as(WithHistory)
    rule, schema = predictor.rule, aligning.trained_on(workspace, model)
    files: Files = {name: listing.as_csv(table) for name, table in history.tables(rule, model.basis).items()}
    by_factors = by_measure(predictor.by_factors, plan.response)
    for stage in rule.stages:
        fitted = PricePlan(by_factors[stage.measure], plan.response)
        rating, expected = fitted.rating(), stage.inputs[1]
        assert rating
        book, quotes = _tested_book(workspace, model, fitted, rating)
        engine, absent = _engine_files(book, quotes, signed, expected)
        about = _read_me("tariff.txt", signed, book=book, files=engine, absent=absent, expected=expected)
        files |= _in_folder(f"expected_{stage.measure}", {"README.txt": about} | engine)
    if large_losses := model.basis and history.large_losses(model.basis):
        files |= _in_folder("large_losses", listing.csv_files(on_source_columns(large_losses, schema.derived)))
    outcomes = TrainingReader.of(
        workspace.dataset(workspace.get(Portfolio, model.portfolio)), plan.response, None
    ).outcomes
    about = _read_me(
        "history.txt",
        signed,
        rule=rule,
        risk=" ".join(escaped(rule.risk).split()),
        basis=model.basis,
        files=files,
        lags=[f"{lag:g}" for lag in LAGS],
        has_large_losses=bool(large_losses),
        is_time_on_cover=schema.cover.is_time_on_cover,
        is_dated=isinstance(outcomes, RestatedClaims) and outcomes.claims["dated"].all(),
    )
    return {"README.txt": about} | files


def _accuracy_of_tables(plan: PricePlan, tariff: Relativities, holdout: TrainingSet, named: str) -> list[str]:
    """Say what a fit loses on the holdout if only its tables are used, unless they are all of it."""
    policies, (claims, exposure) = holdout.rows, holdout.totals
    policy = policy_numbers(policies[holdout.policy]) if holdout.policy else np.arange(len(policies))
    rows = pd.DataFrame({"policy": policy, "claims": claims, "exposure": exposure})
    rows = rows.assign(price=plan.rates(policies), tables=tariff.predict(policies))
    if np.allclose(rows["tables"], rows["price"]):
        return []
    exact, tabled = (row for _, row in performance.overall(rows, ["price", "tables"], plan.response.family).iterrows())
    apart = np.average((rows["tables"] / rows["price"] - 1).abs() > 0.1, weights=rows["exposure"])
    return [
        f"On the holdout, {named} alone raise deviance by {with_interval(tabled, 'deviance_lead', 'signed')}, "
        f"from {exact['deviance']:.3f} to {tabled['deviance']:.3f}. Gini goes from {exact['gini']:.3f} to "
        f"{tabled['gini']:.3f}. For {apart:.1%} of exposure they differ from the model by over 10%."
    ]


def _relativities(workspace: Workspace, model: Model, plan: PricePlan, signed: Standing) -> bytes:
    from ctcore.render.office import sheets

    portfolio, response = workspace.get(Portfolio, model.portfolio), model.modelled

    def rows_in(sample: Sample, fit: PricePlan = plan) -> TrainingSet:
        dataset = workspace.dataset(portfolio)
        rows = TrainingReader.of(dataset, response, plans.needed_rival(model), sample).bounded(dataset)
        return replace(rows, rows=rule.as_new(rows.rows)) if (rule := fit.quoting.history) else rows

    tariff = plan.relativities(rows_in("all" if model.tested else "learning"))
    about = [
        f"{capitalised(response.words.name)} for {_unit(model)} = the base x one relativity from each table. "
        f"{tariff.note}"
    ]
    if (rule := plan.quoting.history) and rule.stages:
        about.append("That is for a new risk, as are any figures below. README.txt says how history moves a price.")
    if not model.tested:
        about += _accuracy_of_tables(plan, tariff, rows_in("holdout"), "the tables")
    elif plans.has_tested_fit(model):
        tested = plans.load_tested(workspace, model)
        about.append("They are from the refit, which learned from all rows.")
        tables = tested.relativities(rows_in("learning", tested))
        about += _accuracy_of_tables(tested, tables, rows_in("holdout", tested), "the tested fit's tables")
    if portfolio.summary.is_partitioned:
        about.append("On a book this large, any figures on the holdout are from a fair sample of its policies.")
    if not ((rating := plan.rating()) and rating.is_multiplicative):
        about.append('For tables that give the price exactly, make a proposal from this model with "tables only".')
    columns: Columns = {}
    for side, title in (("", ""), ("first_", "First factor: "), ("second_", "Second factor: ")):
        columns[f"{side}level"] = (capitalised(f"{title}level"), "text")
        columns[f"{side}at_least"] = (capitalised(f"{title}at least"), "plain")
        columns[f"{side}below"] = (capitalised(f"{title}below"), "plain")
    columns |= {"relativity": ("Relativity", "3"), "lower": ("95% from", "3"), "upper": ("95% to", "3")}
    columns |= {"credibility": ("Credibility", "2"), "exposure": (response.words.exposure_heading, "count")}
    blocks: list[Block] = [Table("", [("Base", "plain")], [[tariff.base]]), *about]
    first = Section(
        "Base rate and accuracy", [*blocks, Table.of_text("", ["", ""], signed.lines)], caption=signed.heading
    )
    return sheets(
        [
            first,
            *(Section(name, [Table.of("", table, columns)]) for name, table in tariff.tables.items()),
        ]
    )
