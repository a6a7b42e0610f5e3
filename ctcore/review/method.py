"""How a model was made."""

from ctcore.indication.basis import Basis
from ctcore.recipes import Method, Training
from ctcore.responses.response import Response
from ctcore.review.sections import Block, Chart, Section, Series, Table
from ctcore.wording import counted, listed


def summary(made: Method, training: Training, response: Response, *, supplied: bool) -> str:
    if supplied:
        return f"Under review: predictions of {response.words.name} that were supplied with the data."
    return (
        f"Under review: a model of {response.words.name}, in {response.words.unit}, on "
        f"{counted(len(training.factors), 'factor')} "
        f"({made.title}). It learned from {response.words.exposure(training.exposure)}."
    )


def learning_curve(curve: list[float]) -> Chart:
    epochs = [str(epoch + 1) for epoch in range(len(curve))]
    series = Series("Validation deviance", "price", "line", curve)
    return Chart("Learning curve", epochs, "Epoch", "Validation deviance", "2", [series])


def facts(made: Method, training: Training, response: Response, basis: Basis | None = None) -> dict[str, str]:
    volume = (
        f"{training.rows:,} rows, {response.words.exposure(training.exposure)}, "
        f"{response.words.claims(training.claims)}"
    )
    found = {"Model": made.title, "Learning data": volume, "Factors": listed(training.factors, 100) or "None"}
    if basis:
        found["Cap"] = response.words.total(basis.cap)
        found["Loadings"] = "; ".join(f"{peril.name} {peril.loading:.3f}" for peril in basis.perils)
        found["Trend"] = "Factors by year" if basis.trend_factors else f"{basis.trend:+.1%} a year"
    return found | dict(made.settings)


def differences(before: dict[str, str], after: dict[str, str]) -> list[Block]:
    """Between two models' `facts`."""
    rows = [
        [name, before.get(name, "n/a"), after.get(name, "n/a")]
        for name in after | before
        if before.get(name) != after.get(name)
    ]
    if not rows:
        return ["The fitted model's factors, settings and volume of learning data are as they were."]
    return [Table.of_text("What differs in the fitted model", ["Setting", "Last approved", "Now"], rows)]


def method(made: Method, training: Training, response: Response) -> Section:
    rows = facts(made, training, response).items()
    blocks: list[Block] = [*made.notes, Table.of_text("Settings and seeds", ["Setting", "Value"], rows)]
    if len(made.learning_curve) > 1:
        blocks.append(learning_curve(made.learning_curve))
    return Section("Method, settings and seeds", blocks)
