"""A response, a kind of predictor and a check that the product has never heard of. The amounts are synthetic."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ctcore.models.challengers.fitted import Challengers
from ctcore.models.tables.factors import encode, unseen_rows
from ctcore.predictors.predictor import Method, Quoting
from ctcore.responses.family import Family
from ctcore.responses.response import Response
from ctcore.review.checks.check import Check
from ctcore.review.sections import Table


class Gamma(Family):
    name, power = "Gamma", 2.0

    def loss(self, log_rate, rate, claims, exposure):
        return claims / rate + exposure * log_rate

    def saturated(self, claims, exposure):
        return -exposure * (1 + np.log(claims / exposure))


class Severity(Response):
    id, family, columns = "severity", Gamma(), ("_claims", "_exposure", "vehicle_age")
    name, measure, unit, rate_style = "claim severity", "severity", "pounds a claim", "count"
    claims_heading, exposure_unit = "Pounds", "claims"
    terms, limitations = {"Severity": "Pounds a claim."}, ("Amounts are not capped.",)

    def outcomes(self, rows):
        noise = 0.5 + pd.util.hash_pandas_object(rows[list(self.columns)], index=False).to_numpy() / 2.0**64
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
        return cls(Challengers.fit(rows, *response.outcomes(rows), *experience.factors, family=response.family))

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

    def shapley_values(self, policies):
        glm = self.fitted.glm
        effects, start = np.array(glm.effects)[encode(glm.factors, policies)], np.exp(glm.intercept)
        shares = effects * ((self.predict(policies) - start) / effects.sum(1))[:, None]
        return start, pd.DataFrame(shares, policies.index, [factor.name for factor in glm.factors])


DEAREST = Check(
    "dearest",
    "The dearest price",
    lambda results: ("red", f"It is {results.response.rate(results.evidence['dearest']['price'].max())}."),
    "accuracy",
    measure=lambda scored, _: {"dearest": scored.rows(["row", "price"]).nlargest(3, "price")},
    exhibits=lambda results: [Table.of("The three dearest", results.evidence["dearest"], {"price": ("Price", "2")})],
)
