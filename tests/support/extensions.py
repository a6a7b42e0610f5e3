"""A response, a kind of predictor and a check that the product has never heard of."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from ctcore.analysis.evidence import ResultTables
from ctcore.families import BINOMIAL, LOGIT, Link
from ctcore.models.manual.factors import encode, unseen_rows
from ctcore.models.shapley import from_codes
from ctcore.predictors.challengers import Challengers
from ctcore.predictors.predictor import Quoting, Trainable
from ctcore.recipes import Method
from ctcore.responses.response import Outcomes, Response
from ctcore.responses.words import Words
from ctcore.review.check import Check
from ctcore.review.sections import Table
from ctcore.review.topic import Topic


class Complaints(Outcomes):
    def totals(self, rows, part=""):
        return rows["complained"].to_numpy(float), np.ones(len(rows))


class Complaining(Response):
    """Whether a customer complained, from a column that was imported as an outcome."""

    id, title = "complaints", "the chance of a complaint"
    family, link = BINOMIAL, LOGIT
    words = Words(
        title, "complaints", "complaints per 100 customers", "rate", "Complaints", "customers", 100, "", "complaint"
    )
    glossary, limitations = {"Complaint": "One in writing."}, ("A second complaint is not counted.",)

    @classmethod
    def refusal(cls, portfolio):
        return None if "complained" in (portfolio.mapping.outcomes or []) else "Import complained as an outcome."

    @classmethod
    def columns(cls, portfolio):
        return ["complained"]

    def outcomes(self, dataset, align):
        return Complaints()


def with_complaints(book, seed=0):
    """A synthetic book in which the owners of old cars complain most. Also returns each one's true chance."""
    chance = special.expit(-2.5 + 0.15 * book["vehicle_age"].to_numpy(float))
    return book.assign(complained=(np.random.default_rng(seed).random(len(book)) < chance).astype(int)), chance


@dataclass(frozen=True)
class Linear(Trainable, Quoting):
    id, title, short_name, advice = "linear", "A plain linear tariff", "tariff", "For any response without parts."

    fitted: Challengers
    link: Link

    @classmethod
    def fit(cls, training, recipe, stage, executor):
        return cls(Challengers.start(training)(), training.response.link)

    @classmethod
    def load(cls, path, response):
        return cls(Challengers.load(path), response.link)

    def save(self, path):
        path.write_text(self.fitted.model_dump_json())

    def method(self):
        return Method(title=self.title, notes=["One effect for each factor."])

    def predict(self, policies):
        return self.fitted.glms[""].predict(policies, self.link)

    def unseen(self, policies):
        factors = self.grid()
        return pd.DataFrame(
            encode(factors, policies) == unseen_rows(factors), policies.index, [f.name for f in factors]
        )

    def grid(self):
        return self.fitted.glms[""].factors

    def price_given(self, policies):
        glm = self.fitted.glms[""]
        return from_codes(lambda codes: self.link.inverse(glm.linear_predictor(codes)), self.grid(), policies)


@dataclass(frozen=True)
class DearestTables(ResultTables):
    dearest: pd.DataFrame


DEAREST = Check(
    "dearest",
    "The dearest price",
    lambda results: ("red", f"It is {results.words.rate(results.tables(DearestTables).dearest['price'].max())}."),
    "accuracy",
    needs=DearestTables,
    exhibits=lambda results: [
        Table.of("The three dearest", results.tables(DearestTables).dearest, {"price": ("Price", "2")})
    ],
)
DEAREST_PRICES = Topic(
    from_scores=[lambda holdout: DearestTables(holdout.rows[["row", "price"]].nlargest(3, "price"))], checks=[DEAREST]
)
