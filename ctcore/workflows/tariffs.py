"""Exporting a model for a rating engine."""

import io
import zipfile

import numpy as np
import pandas as pd

from ctcore.analysis import performance
from ctcore.models.inputs import policy_numbers
from ctcore.predictors.predictor import Exportable
from ctcore.resources import folder
from ctcore.review.sections import Columns, Section, Table
from ctcore.wording import capitalised, with_interval
from ctcore.workflows import experience, training
from ctcore.workspace.records import Model, Portfolio, Report
from ctcore.workspace.store import Workspace


def export(workspace: Workspace, model: Model) -> Report:
    """A zip, stored and logged like a report."""
    workspace.actor.require("preparer", "approver")
    predictor = training.load(workspace, model, Exportable)
    read_me = (folder("reports") / "tariff.txt").read_text(encoding="utf-8").format(model=model.id)
    files: dict[str, str | bytes] = {
        "README.txt": read_me,
        "relativities.xlsx": _relativities(workspace, model, predictor),
    }
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in [*files.items(), *predictor.engine_files().items()]:
            archive.writestr(name, text)
    report = Report(name=f"Tariff of {model.name}", model=model.id, stem=f"{model.name}-tariff", suffix="zip")
    with workspace.changing() as change:
        return change.add(report, f"Exported the tariff of {model.name}", document=content.getvalue())


def _relativities(workspace: Workspace, model: Model, predictor: Exportable) -> bytes:
    from ctcore.render.office import sheets

    portfolio, response = workspace.get(Portfolio, model.portfolio), model.modelled
    tariff = predictor.relativities(experience.of(workspace, portfolio, response, model.tariff))
    holdout = experience.of(workspace, portfolio, response, model.tariff, holdout=True)
    held, (claims, exposure) = holdout.rows, holdout.response.outcomes(holdout.rows)
    column = portfolio.summary.mapping.policy
    policy = policy_numbers(held[column]) if column else np.arange(len(held))
    rows = pd.DataFrame({"policy": policy, "claims": claims, "exposure": exposure})
    rows = rows.assign(price=predictor.predict(held), tables=tariff.predict(held))
    exact, tabled = (row for _, row in performance.overall(rows, ["price", "tables"], response.family).iterrows())
    apart = np.average((rows["tables"] / rows["price"] - 1).abs() > 0.1, weights=rows["exposure"])
    about = [f"Annual {response.name} = the base x one relativity from each table. {tariff.note}"]
    if not np.allclose(rows["tables"], rows["price"]):
        about.append(
            f"On the holdout, the tables alone raise deviance by {with_interval(tabled, 'deviance_lead', 'signed')}, "
            f"from {exact['deviance']:.3f} to {tabled['deviance']:.3f}. Gini goes from {exact['gini']:.3f} to "
            f"{tabled['gini']:.3f}. For {apart:.1%} of exposure they differ from the model by over 10%."
        )
    columns: Columns = {}
    for side, title in (("", ""), ("first_", "First factor: "), ("second_", "Second factor: ")):
        columns[f"{side}level"] = (capitalised(f"{title}level"), "text")
        columns[f"{side}at_least"] = (capitalised(f"{title}at least"), "plain")
        columns[f"{side}below"] = (capitalised(f"{title}below"), "plain")
    columns |= {"relativity": ("Relativity", "3"), "lower": ("95% from", "3"), "upper": ("95% to", "3")}
    columns |= {"credibility": ("Credibility", "2"), "exposure": (response.exposure_heading, "count")}
    first = Section("Base rate and accuracy", [Table("", [("Base", "plain")], [[tariff.base]]), *about])
    return sheets(
        [
            first,
            *(Section(name, [Table.of("", table, columns)]) for name, table in tariff.tables.items()),
        ]
    )
