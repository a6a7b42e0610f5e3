"""Short tariffs: what each length costs. Lengths are chosen on the learning set, and the test set only reports."""

import numpy as np
from books import belgian, french
from reporting import paired, row, run, timed

from ctcore import CredibilityTransformer
from ctcore.predictors.buhlmann import BuhlmannPredictor
from ctcore.pricing.book import RenewalBook
from ctcore.pricing.changes import TablesOnly
from ctcore.pricing.proposed import ProposedRates

TARIFFS = {
    "Every row": {},
    "The shortest within noise": {"rows": "shortest"},
    "At most 80 rows": {"rows": 80},
    "The shortest within noise, with two-way tables": {"rows": "shortest", "two_way": True},
    "At most 250 rows, with two-way tables": {"rows": 250, "two_way": True},
}


def shortened(book):
    model = BuhlmannPredictor(book.fit(CredibilityTransformer()).model_)
    policies = book.learn.reset_index(drop=True)
    scores = policies[["claims", "exposure"]].astype(float)
    scores = scores.assign(fitted=model.predict(policies), renewing=scores["exposure"], holdout=False)
    tables = model.grid(), model.one_way_tables(), model.is_described_by_tables
    learning = RenewalBook(policies, scores.assign(policy=scores.index), *tables)
    row("Tariff", "Rows", "Accuracy on validation data", "Test deviance", "Against every row", "Seconds")
    deviances = {}
    for name, options in TARIFFS.items():
        proposed, seconds = timed(ProposedRates.of, learning, (TablesOnly(reason="A benchmark", **options),))
        deviances[name] = book.deviances(proposed.rate(np.ones(len(book.test)), proposed.rows(book.test), 1.0))
        kept = f"{proposed.choice.chosen.kept:.1%} ± {proposed.choice.chosen.margin:.1%}" if proposed.choice else ""
        against = paired(deviances[name] - deviances["Every row"])
        row(name, proposed.count_rows(), kept, deviances[name].mean(), against, f"{seconds:.1f}")
    row("The fitted model", "", "", book.deviances(model.predict(book.test)).mean(), "", "")


def on_french(folder):
    shortened(french(folder))


def on_belgian(folder):
    shortened(belgian(folder))


if __name__ == "__main__":
    run(__doc__, on_french, on_belgian)
