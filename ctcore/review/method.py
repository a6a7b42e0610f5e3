"""How a model was made, from the facts stored with it."""

from typing import Any

from ctcore.review.sections import Block, Chart, Section, Series, Table
from ctcore.wording import counted, listed

ARCHITECTURES = {
    "buhlmann": "Credibility Transformer with Bühlmann gates",
    "base": "Credibility Transformer, as published",
    "deep": "Deep Credibility Transformer",
    "column": "Your own predictions",
}
CHOICES = {
    "buhlmann": "The usual choice: the quickest and most accurate, and its P rises where data is thin.",
    "base": "For comparison with the paper. It is less accurate, and its P is no measure of evidence.",
    "deep": "For large portfolios. It is many times slower without a GPU, and has no tariff to export.",
    "column": "Reviews the incumbent's column against the challengers. No network is trained.",
}
_DESCRIPTIONS = {
    "buhlmann": (
        "One attention layer weighs each rating factor against the portfolio's prior. A factor value's own effect "
        "counts in proportion to the claims expected behind it, so a rare or unseen value hands its attention to the "
        "prior. Otherwise each factor's attention is held nearly steady from one policy to the next."
    ),
    "base": (
        "One attention layer weighs each rating factor against the portfolio's prior, following Richman, "
        "Scognamiglio and Wüthrich (2024). Nothing in it ties P to the volume of data."
    ),
    "deep": (
        "Three attention layers, following Richman, Scognamiglio and Wüthrich (2024). P and attention are those of "
        "the first layer."
    ),
    "column": "The predictions were supplied with the data. How they were made is for the model's owner to document.",
}
_SETTINGS = {
    "members": "Members in the ensemble",
    "seed": "Random seed",
    "embedding_dim": "Embedding width",
    "heads": "Attention heads",
    "feed_forward": "Feed-forward width",
    "alpha": "Alpha (training weight on the individual estimate)",
    "epochs": "Epochs",
    "batch": "Batch size",
    "learning_rate": "Learning rate",
    "weight_decay": "Weight decay",
    "muon": "Size of Muon steps",
    "lasso": "Penalty on single values' effects",
    "gate_dropout": "Share of gates shut in training",
}


def model_kind(facts: dict[str, Any]) -> str:
    return ARCHITECTURES[facts["architecture"]] + ", with in-context learning" * ("context" in facts)


def summary(facts: dict[str, Any]) -> str:
    if facts["architecture"] == "column":
        return "Under review: predictions of claim frequency that were supplied with the data."
    return (
        f"Under review: a model of claim frequency ({model_kind(facts)}) on {counted(len(facts['factors']), 'factor')}"
        f", which learned from {facts['exposure']:,.0f} policy-years and {counted(facts['claims'], 'claim')}."
    )


def learning_curve(curve: list[float]) -> Chart:
    epochs = [str(epoch + 1) for epoch in range(len(curve))]
    return Chart(
        "Learning curve: the best epoch is kept",
        epochs,
        "Epoch",
        "Validation deviance",
        "2",
        [Series("Validation deviance", "price", "line", curve)],
    )


def method(facts: dict[str, Any]) -> Section:
    rows = [
        ["Model", model_kind(facts)],
        [
            "Learning data",
            f"{facts['rows']:,} rows, {facts['exposure']:,.0f} policy-years, {facts['claims']:,.0f} claims",
        ],
    ]
    rows += [["Factors", listed(facts["factors"], 100) or "None"]]
    blocks: list[Block] = [_DESCRIPTIONS[facts["architecture"]]]
    if settings := facts.get("settings"):
        rows += [
            [title, f"{settings[name]:.3g}" if isinstance(settings[name], float) else settings[name]]
            for name, title in _SETTINGS.items()
            if settings.get(name) or name == "seed"
        ]
        rows += [
            [
                "Kappa (expected claims for half credibility)",
                f"{settings['kappa']:g} for levels, {settings['curve_kappa']:g} for numbers",
            ]
        ] * (facts["architecture"] == "buhlmann")
        rows += [
            ["Parameters in one member", f"{facts['parameters']:,}"],
            ["Factors kept smooth", listed(facts["smooth"], 100) or "None"],
        ]
        rows += [["Rescaling to balance the learning data", f"{facts['balance']:.4f}"]]
        blocks.append(
            "Each member learns from nine-tenths of the learning data and is validated on the rest. The holdout "
            "plays no part in training."
        )
        if share := settings.get("glm_share"):
            blocks.append(
                f"With only {facts['claims']:,.0f} claims to learn from, training put {share:.0%} of its weight on a "
                "main-effects GLM's expected claims and the rest on actual claims. So the model will resemble the GLM "
                "challenger, and will show only part of any interaction."
            )
    if context := facts.get("context"):
        for phase, curve in context["learning_curves"].items():
            gain = curve[0] - min(curve)
            rows += [
                [
                    f"In-context phase {phase}",
                    f"Validation deviance fell by {gain:.4f}"
                    if gain > 0
                    else "No gain on validation data, so left as it began",
                ]
            ]
        rows += [["Comparable risks for each price", context["context_k"]], ["Reference pool hash", facts["pool_hash"]]]
    if facts.get("gbm_leaves") and facts["rows"] > 2_000_000:
        blocks.append("The GLM challenger learned from a sample of at most 2 million distinct rows.")
    if facts.get("gbm_leaves"):
        rows += [
            [
                "GLM challenger",
                f"Poisson, main effects, penalised cubic splines; levels shrunk with kappa {facts['glm_penalty']:g} "
                "claims",
            ]
        ]
        rows += [
            [
                "GBM challenger",
                f"LightGBM, Poisson, {facts['gbm_leaves']} leaves, stopped early on a tenth of the learning data",
            ]
        ]
    blocks.append(Table.of_text("Settings and seeds", ["Setting", "Value"], rows))
    return Section(
        "Method, settings and seeds", blocks + ([learning_curve(facts["learning_curve"])] if settings else [])
    )
