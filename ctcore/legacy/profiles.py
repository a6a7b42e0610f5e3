"""Reads a column's profile from formats 1 and 2, which kept its role in words."""

from typing import Any

_ROLES = {
    "Factor (categories)": "categorical",
    "Factor (number)": "continuous",
    "Audit only": "audit-only",
    "Time": "time",
    "Claims": "claims",
    "Exposure": "exposure",
    "Cover date": "cover-date",
    "Policy": "policy",
    "Incumbent": "incumbent",
    "Claim amount": "amount",
    "Premium": "premium",
    "Premium tax": "tax",
    "Incumbent's cost": "incumbent-cost",
    "Holdout": "holdout",
    "Not modelled": "not-modelled",
}
_REASONS = {
    "a prediction": "prediction",
    "an outcome": "outcome",
    "a premium or price": "price",
    "the same on every row": "constant",
    "a date": "date",
    "exposure": "exposure",
    "personal details": "personal",
    "an identifier": "identifier",
    "over 20,000 levels": "many-levels",
    "its values can be read in more than one way": "ambiguous",
}


def upgraded(fields: dict[str, Any]) -> dict[str, Any]:
    """Return the fields with ids for the role, and for the reason that a column was unused."""
    role, _, reason = fields["role"].partition(": ")
    return fields | {"role": _ROLES.get(role, "unused"), "reason": _REASONS.get(reason)}
