"""A response, a kind of predictor and a check that the product has never heard of. The amounts are synthetic."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ctcore.families import GAMMA
from ctcore.models.manual.factors import encode, unseen_rows
from ctcore.models.shapley import from_codes
from ctcore.predictors.challengers import Challengers
from ctcore.predictors.predictor import Quoting
from ctcore.recipes import Method
from ctcore.responses.response import Response
from ctcore.review.checks.check import Check
from ctcore.review.sections import Table


class Severity(Response):
    id, family = "severity", GAMMA
    name, measure, unit, rate_style = "claim severity", "severity", "pounds a claim", "count"
    claims_heading, exposure_unit = "Pounds", "claims"
    terms, limitations = {"Severity": "Pounds a claim."}, ("Amounts are not capped.",)

    def columns(self, portfolio):
        return ["_claims", "_exposure", "vehicle_age"]

    def outcomes(self, rows):
        noise = 0.5 + pd.util.hash_pandas_object(rows[self.columns(None)], index=False).to_numpy() / 2.0**64
        count = rows["_claims"].to_numpy(float)
        return count * noise * 3000 * np.exp(-0.05 * rows["vehicle_age"].to_numpy(float)), count

    def claims(self, total):
        return f"£{total:,.0f}"


@dataclass(frozen=True)
class Linear(Quoting):
    id, title, short_name, advice = "linear", "A plain linear tariff", "tariff", "For any response."

    fitted: Challengers

    @classmethod
    def fit(cls, experience, recipe, stage, executor):
        rows, response = experience.rows, experience.response
        return cls(Challengers.start(rows, *response.outcomes(rows), *experience.factors, family=response.family)())

    @classmethod
    def load(cls, path, response):
        return cls(Challengers.model_validate_json(path.read_bytes()))

    def save(self, path):
        path.write_text(self.fitted.model_dump_json())

    def method(self):
        return Method(title=self.title, notes=["One multiplier for each factor."])

    def predict(self, policies):
        return self.fitted.glm.predict(policies)

    def unseen(self, policies):
        factors = self.fitted.glm.factors
        return pd.DataFrame(
            encode(factors, policies) == unseen_rows(factors), policies.index, [f.name for f in factors]
        )

    def grid(self):
        return self.fitted.glm.factors

    def price_given(self, policies):
        return from_codes(lambda codes: np.exp(self.fitted.glm.log_frequency(codes)), self.grid(), policies)


DEAREST = Check(
    "dearest",
    "The dearest price",
    lambda results: ("red", f"It is {results.words.rate(results.evidence['dearest']['price'].max())}."),
    "accuracy",
    measure=lambda scored, _: {"dearest": scored.rows(["row", "price"]).nlargest(3, "price")},
    exhibits=lambda results: [Table.of("The three dearest", results.evidence["dearest"], {"price": ("Price", "2")})],
)
