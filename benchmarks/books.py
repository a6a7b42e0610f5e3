"""The benchmark portfolios, each as a learning set and a test set with columns `claims` and `exposure`."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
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


def in_folds(frame, categorical, continuous, policy=None, count=3):
    """A book for each random fold, which is its test set. A policy's rows stay together."""
    unit = pd.factorize(frame[policy])[0] if policy else np.arange(len(frame))
    fold = np.random.default_rng(0).permutation(unit.max() + 1)[unit] % count
    return [Book(frame[fold != k], frame[fold == k], categorical, continuous, policy) for k in range(count)]


def belgian_folds(folder: Path):
    book = belgian(folder)
    return in_folds(pd.concat([book.learn, book.test]).sort_index(), book.categorical, book.continuous)


def swedish_cells(folder: Path):
    frame = pd.read_csv(folder / "swedish_cells.csv.gz").rename(columns={"Claims": "claims", "Insured": "exposure"})
    return in_folds(frame, ["Zone", "Make"], ["Kilometres", "Bonus"])


def mines(folder: Path):
    """Injuries per 2,000 hours. The file names no mine, so one mine's years fall in different folds."""
    frame = pd.read_csv(folder / "mines.csv.gz").rename(columns={"NUM_INJURIES": "claims"})
    return in_folds(
        frame.assign(exposure=frame["EMP_HRS_TOTAL"] / 2000),
        ["US_STATE", "COMMODITY", "PRIMARY", "TYPE_OF_MINE", "MINE_STATUS"],
        ["SEAM_HEIGHT", *frame.filter(like="PCT_HRS")],
    )


def health(folder: Path):
    frame = pd.read_csv(folder / "health.csv.gz").rename(columns={"num_visits": "claims", "policy_years": "exposure"})
    return in_folds(frame[frame["exposure"] > 0], ["relation", "gender"], ["age_at_inception"], "id_anon")


def panel(folder: Path):
    frame = pd.read_csv(folder / "panel.csv.gz").rename(columns={"ClaimNb": "claims"})
    return in_folds(frame.assign(exposure=1.0), ["DrivAge", "VehValue"], [], "IDpol")
