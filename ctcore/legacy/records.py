"""Reads a record body of workspace format 1 as today's. The stored text and its hash stay as they are."""

from typing import Any

from ctcore.legacy.verdicts import CHECK_IDS
from ctcore.wording import listed

Body = dict[str, Any]

_MEASURES = {"A/E": "ae", "Gini": "gini", "Stability index": "stability", "Share unseen": "unseen"}
_ARCHITECTURES = {
    "buhlmann": (
        "Credibility Transformer with Bühlmann gates",
        "One attention layer weighs each rating factor against the portfolio's prior. A factor value's own effect "
        "counts in proportion to the claims expected behind it, so a rare or unseen value hands its attention to the "
        "prior. Otherwise each factor's attention is held nearly steady from one policy to the next.",
    ),
    "base": (
        "Credibility Transformer, as published",
        "One attention layer weighs each rating factor against the portfolio's prior, following Richman, "
        "Scognamiglio and Wüthrich (2024). Nothing in it ties P to the volume of data.",
    ),
    "deep": (
        "Deep Credibility Transformer",
        "Three attention layers, following Richman, Scognamiglio and Wüthrich (2024). P and attention are those of "
        "the first layer.",
    ),
    "column": (
        "Your own predictions",
        "The predictions were supplied with the data. How they were made is for the model's owner to document.",
    ),
}
_GATE_LIMITS = [
    "Credibility is judged one factor at a time, so P misses a rare combination of common values. The members' "
    "spread may show one.",
    "A very rare value is priced near its factor's average, even at the end of a rising trend. Check the tails of "
    "each relativity curve.",
]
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


def upgraded(body: Body) -> Body:
    readers = {"model": _model, "assessment": _assessment, "report": _report, "event": _event}
    changes = readers[body["kind"]](body) if body["kind"] in readers else {}
    return body | changes | {"format": 1}


def _event(body: Body) -> Body:
    item = body.get("item", {})
    if item.get("kind") == "accepted red":
        return {"item": item | {"check": CHECK_IDS.get(item["check"], item["check"])}}
    if item.get("measure"):
        return {"item": item | {"measure": _MEASURES[item["measure"]]}}
    return {}


def _report(body: Body) -> Body:
    return {"signed": "review" in body and body["name"].endswith(", signed")}


def _assessment(body: Body) -> Body:
    layout = body["layout"]
    if layout["prior"] is None:
        return {}
    attention = [f"attention_{t}" for t in range(len(layout["factors"]))]
    return {"layout": layout | {"measures": ["prior_weight", "spread", *attention]}}


def _model(body: Body) -> Body:
    facts = body["facts"]
    title, description = _ARCHITECTURES[facts["architecture"]]
    notes, settings = _network(facts, description) if "settings" in facts else ([description], [])
    if context := facts.get("context"):
        title += ", with in-context learning"
        for phase, curve in context["learning_curves"].items():
            settings.append((f"In-context phase {phase}", f"Validation deviance fell by {curve[0] - min(curve):.4f}"))
        settings.append(("Comparable risks for each price", str(context["context_k"])))
        settings.append(("Reference pool hash", facts["pool_hash"]))
    if "gbm_leaves" in facts:
        glm = (
            f"Poisson, main effects, penalised cubic splines; levels shrunk with kappa {facts['glm_penalty']:g} claims"
        )
        gbm = f"LightGBM, Poisson, {facts['gbm_leaves']} leaves, stopped early on a tenth of the learning data"
        settings += [("GLM challenger", glm), ("GBM challenger", gbm)]
        if facts["rows"] > 2_000_000:
            notes.append("The GLM challenger learned from a sample of at most 2 million distinct rows.")
    method = {"title": title, "notes": notes, "settings": settings, "learning_curve": facts.get("learning_curve", [])}
    if facts["architecture"] == "buhlmann":
        method["limitations"] = _GATE_LIMITS
    predictor = "in-context" if context else {"buhlmann": "gated"}.get(facts["architecture"], facts["architecture"])
    return {"predictor": predictor, "response": "frequency", "training": facts, "method": method}


def _network(facts: Body, description: str) -> tuple[list[str], list[tuple[str, str]]]:
    chosen = facts["settings"]
    notes = [
        description,
        "Each member learns from nine-tenths of the learning data and is validated on the rest. The holdout plays no "
        "part in training.",
    ]
    if share := chosen.get("glm_share"):
        notes.append(
            f"With only {facts['claims']:,.0f} claims to learn from, training put {share:.0%} of its weight on a "
            "main-effects GLM's expected claims and the rest on actual claims. So the model will resemble the GLM "
            "challenger, and will show only part of any interaction."
        )
    settings = [
        (title, f"{chosen[name]:.3g}" if isinstance(chosen[name], float) else str(chosen[name]))
        for name, title in _SETTINGS.items()
        if chosen.get(name) or name == "seed"
    ]
    if facts["architecture"] == "buhlmann":
        kappas = f"{chosen['kappa']:g} for levels, {chosen['curve_kappa']:g} for numbers"
        settings.append(("Kappa (expected claims for half credibility)", kappas))
    return notes, [
        *settings,
        ("Parameters in one member", f"{facts['parameters']:,}"),
        ("Factors kept smooth", listed(facts["smooth"], 100) or "None"),
        ("Rescaling to balance the learning data", f"{facts['balance']:.4f}"),
    ]
