"""Says how a model was made, and how it differs from the last."""

from ctcore.indication.basis import Basis
from ctcore.recipes import Method, Training
from ctcore.responses.words import Words
from ctcore.review.sections import Block, Chart, Section, Series, Table
from ctcore.wording import counted, listed


def summary(made: Method, training: Training, words: Words, *, supplied: bool) -> str:
    """Say what kind of model is under review, in a sentence or two."""
    if supplied:
        return f"Under review: predictions of {words.name} that were supplied with the data."
    factors = counted(len(training.factors), "factor")
    if made.is_adopted:
        return f"Under review: {made.title}, on {factors}, as a model of {words.name}."
    return (
        f"Under review: a model of {words.name}, in {words.unit}, on {factors} ({made.title}). "
        f"It learned from {words.exposure(training.exposure)}."
    )


def learning_curve(curve: list[float]) -> Chart:
    """Chart the validation deviance after each epoch."""
    epochs = [str(epoch + 1) for epoch in range(len(curve))]
    series = Series("Validation deviance", "price", "line", curve)
    return Chart("Learning curve", epochs, "Epoch", "Validation deviance", "2", [series])


def facts(made: Method, training: Training, words: Words, basis: Basis | None = None) -> dict[str, str]:
    """Return a model's settings and learning data, in words, by heading."""
    volume = f"{training.rows:,} rows, {words.exposure(training.exposure)}, {words.claims(training.claims)}"
    described = {"Model": made.title, "Learning data": volume, "Factors": listed(training.factors, 100) or "None"}
    if basis:
        described["Cap"] = words.total(basis.cap)
        described["Loadings"] = "; ".join(f"{peril.name} {peril.loading:.3f}" for peril in basis.perils)
        described["Trend"] = "Factors by year" if basis.trend_factors else f"{basis.trend:+.1%} a year"
    return described | dict(made.settings)


def differences(before: dict[str, str], after: dict[str, str]) -> list[Block]:
    """Tabulate where two models' `facts` differ."""
    rows = [
        [name, before.get(name, "n/a"), after.get(name, "n/a")]
        for name in after | before
        if before.get(name) != after.get(name)
    ]
    if not rows:
        return ["The fitted model's factors, settings and volume of learning data are as they were."]
    return [Table.of_text("What differs in the fitted model", ["Setting", "Last approved", "Now"], rows)]


def method(made: Method, training: Training, words: Words) -> Section:
    """Write the section on a model's method, settings and seeds."""
    rows = facts(made, training, words).items()
    blocks: list[Block] = [*made.notes, Table.of_text("Settings and seeds", ["Setting", "Value"], rows)]
    if len(made.learning_curve) > 1:
        blocks.append(learning_curve(made.learning_curve))
    return Section("Method, settings and seeds", blocks)
