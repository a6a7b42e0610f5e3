"""Exporting a model for a rating engine."""

import io
import zipfile
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ctcore.analysis import performance
from ctcore.errors import InputError
from ctcore.portfolio.mapping import CLAIMS, EXPOSURE, HOLDOUT, ROW
from ctcore.resources import folder
from ctcore.review.sections import Section, Style, Table, with_interval
from ctcore.workflows import portfolios, training
from ctcore.workspace.store import Record, Workspace

if TYPE_CHECKING:
    from ctcore import CredibilityTransformer

TEST_QUOTES = 200
MOST_ROWS = 1_000_000  # that the relativities are fitted on


def export(workspace: Workspace, model: Record) -> Record:
    """A zip, stored and logged like a report."""
    from ctcore.models.export import onnx, sql
    from ctcore.models.export.tariff import tariff_of

    workspace.actor.require("preparer", "approver")
    network = training.load(workspace, model)
    if network is not (base := training.base_of(network)):
        raise InputError(
            "An in-context model's prices depend on its reference pool, so it has no fixed tariff. Export a model "
            "trained without it."
        )
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(
            "README.txt", (folder("reports") / "tariff.txt").read_text(encoding="utf-8").format(model=model.id)
        )
        archive.writestr("relativities.xlsx", _relativities(workspace, model, base))
        if base.architecture != "deep":
            tariff = tariff_of(base)
            archive.writestr("tables.sql", sql.create_tables(tariff))
            archive.writestr("price.sql", sql.query(tariff))
            archive.writestr("tariff.onnx", onnx.onnx_model(tariff))
            archive.writestr(
                "test_quotes.json", _test_quotes(base).to_json(orient="records", double_precision=15, indent=1)
            )
    body = {"name": f"Tariff of {model.name}", "model": model.id, "stem": f"{model.name}-tariff", "suffix": "zip"}
    with workspace.changing() as change:
        record = change.add("report", body, f"Exported the tariff of {model.name}", document=content.getvalue())
    return workspace.get("report", record)


def _test_quotes(model: "CredibilityTransformer") -> pd.DataFrame:
    """Made-up combinations of values, with missing and unseen ones, so that no real policy leaves in the export."""
    random, columns = np.random.default_rng(0), {}
    for factor in model.fit_.factors:
        edges = np.array([*factor.cuts, *(factor.reach or [0.0])])
        values = (
            np.array(factor.levels or ["an unseen level"], dtype=object)
            if factor.kind == "categorical"
            else random.uniform(edges.min(), edges.max(), 50).round(4)
        )
        column = pd.Series(random.choice(values, TEST_QUOTES))
        column[random.random(TEST_QUOTES) < 0.05] = "an unseen level" if factor.kind == "categorical" else 1e9
        columns[factor.name] = column.mask(random.random(TEST_QUOTES) < 0.05)
    quotes = pd.DataFrame(columns)
    return quotes.assign(quote_id=np.arange(TEST_QUOTES), expected_frequency=model.predict(quotes))


def _relativities(workspace: Workspace, model: Record, network: "CredibilityTransformer") -> bytes:
    from ctcore.models.export.relativities import fit_relativities, relativity_tables
    from ctcore.render.office import sheets

    portfolio, factors = workspace.get("portfolio", model["portfolio"]), network.fit_.factors
    policy = portfolios.summary(portfolio).mapping.policy or ROW
    learning = training.learning_set(workspace, portfolio).pipe(
        lambda rows: rows.sample(min(len(rows), MOST_ROWS), random_state=0)
    )
    base, relativity = fit_relativities(
        factors, network.encode(learning), network.predict(learning), learning[EXPOSURE].to_numpy()
    )
    held = portfolios.read(
        workspace, portfolio, [*model["facts"]["factors"], policy, CLAIMS, EXPOSURE], **{HOLDOUT: True}
    )
    rows = pd.DataFrame(
        {
            "policy": pd.factorize(held[policy], use_na_sentinel=False)[0],
            "claims": held[CLAIMS],
            "exposure": held[EXPOSURE],
        }
    )
    rows = rows.assign(price=network.predict(held), tables=base * relativity[network.encode(held)].prod(1))
    exact, tabled = (row for _, row in performance.overall(rows, ["price", "tables"]).iterrows())
    apart = np.average((rows["tables"] / rows["price"] - 1).abs() > 0.1, weights=rows["exposure"])
    about = [
        "Annual claim frequency = the base rate x one relativity for each factor. These tables approximate the "
        "model: they leave out its interactions.",
        f"On the holdout, they raise deviance by {with_interval(tabled, 'deviance_lead', 'signed')}, from "
        f"{exact['deviance']:.3f} to {tabled['deviance']:.3f}. Gini goes from {exact['gini']:.3f} to "
        f"{tabled['gini']:.3f}. For {apart:.1%} of exposure they differ from the model by over 10%.",
    ]
    columns: dict[str, tuple[str, Style]] = {
        "level": ("Level", "text"),
        "at_least": ("At least", "plain"),
        "below": ("Below", "plain"),
    }
    columns |= {"relativity": ("Relativity", "3"), "exposure": ("Policy-years", "count")}
    first = Section("Base rate and accuracy", [Table("", [("Base rate, claims a year", "plain")], [[base]]), *about])
    return sheets(
        [
            first,
            *(
                Section(name, [Table.of("", table, columns)])
                for name, table in relativity_tables(factors, relativity).items()
            ),
        ]
    )
