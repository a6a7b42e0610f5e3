"""How a model was made."""

from pydantic import BaseModel

from ctcore.predictors.predictor import Method
from ctcore.responses.response import Response
from ctcore.review.sections import Block, Chart, Section, Series, Table
from ctcore.wording import counted, listed


class Training(BaseModel, frozen=True):
    """What a model learned from."""

    factors: list[str]
    rows: int
    claims: float
    exposure: float


def summary(made: Method, training: Training, response: Response, *, supplied: bool) -> str:
    scope = f" for {response.scope}" if response.scope else ""
    if supplied:
        return f"Under review: predictions of {response.name}{scope} that were supplied with the data."
    return (
        f"Under review: a model of {response.name}{scope} ({made.title}) on "
        f"{counted(len(training.factors), 'factor')}, which learned from {response.exposure(training.exposure)} and "
        f"{response.claims(training.claims)}."
    )


def learning_curve(curve: list[float]) -> Chart:
    epochs = [str(epoch + 1) for epoch in range(len(curve))]
    series = Series("Validation deviance", "price", "line", curve)
    return Chart("Learning curve", epochs, "Epoch", "Validation deviance", "2", [series])


def method(made: Method, training: Training, response: Response) -> Section:
    volume = f"{training.rows:,} rows, {response.exposure(training.exposure)}, {response.claims(training.claims)}"
    rows = [("Model", made.title), ("Learning data", volume), ("Factors", listed(training.factors, 100) or "None")]
    blocks: list[Block] = [*made.notes, Table.of_text("Settings and seeds", ["Setting", "Value"], rows + made.settings)]
    if len(made.learning_curve) > 1:
        blocks.append(learning_curve(made.learning_curve))
    return Section("Method, settings and seeds", blocks)
