"""The benchmark portfolios, each as a learning set and a test set with columns `claims` and `exposure`."""

from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from ctcore import datasets
from ctcore.families import POISSON
from ctcore.portfolio.importing import import_tables
from ctcore.portfolio.mapping import Mapping
from ctcore.portfolio.sources.reading import read_files
from ctcore.portfolio.synthetic import FACTORS, motor_book


@dataclass(frozen=True)
class Book:
    learn: pd.DataFrame
    test: pd.DataFrame
    categorical: list[str]
    continuous: list[str]
    policy: str | None = None

    def sample(self, rows, seed):
        return replace(self, learn=self.learn.sample(rows, random_state=seed))

    def deviances(self, rates):
        return POISSON.deviance(self.test["claims"].to_numpy(float), self.test["exposure"].to_numpy(), rates)

    def fit(self, model, **options):
        return model.fit(
            self.learn, "claims", "exposure", self.categorical, self.continuous, policy_col=self.policy, **options
        )


def french(folder: Path, zero_shot=False):
    frame = pd.read_parquet(folder / "french_mtpl.parquet").rename(
        columns={"ClaimNb": "claims", "Exposure": "exposure"}
    )
    test = frame["Region"].isin(datasets.ZERO_SHOT_REGIONS) if zero_shot else frame["Sample"] == "test"
    return Book(frame[~test], frame[test], datasets.CATEGORICAL, datasets.CONTINUOUS)


def belgian(folder: Path):
    frame = pd.read_parquet(folder / "belgian_mtpl.parquet").rename(columns={"nclaims": "claims", "expo": "exposure"})
    test = frame["Sample"] == "test"
    return Book(
        frame[~test],
        frame[test],
        ["coverage", "fuel", "use", "fleet", "postcode"],
        ["ageph", "bm", "power", "agec", "long", "lat"],
    )


def fleet(folder: Path):
    """With the importer's own suggestions, and 2013 held out."""
    mapping = Mapping(holdout_from="2013")
    portfolio = import_tables(
        read_files(folder / "fleet_policies.csv.gz", folder / "fleet_claims.csv", mapping), mapping
    )
    frame, found = (
        portfolio.frame.rename(columns={"_claims": "claims", "_exposure": "exposure"}),
        portfolio.summary.mapping,
    )
    return Book(frame[~frame["_holdout"]], frame[frame["_holdout"]], found.categorical, found.continuous, found.policy)


def demo():
    """The synthetic book: it learns from 2022 and 2023, and is tested on many more policies of those years."""
    return Book(motor_book(90_000, 2022, 2023), motor_book(200_000, 2022, 2023, seed=1), FACTORS[4:], FACTORS[:4])
