"""Accuracy and speed of each model beside its peers, with default settings."""

import importlib.util
import itertools
import resource
from dataclasses import replace
from unittest import mock

import numpy as np
import pandas as pd
from books import Book, belgian, demo, fleet, french
from reporting import paired, row, run, timed
from truths import OVERDISPERSED, TRUTHS, coverage

from ctcore import CredibilityTransformer, ICLCredibilityTransformer
from ctcore.analysis.statistics import rank_correlation
from ctcore.models.in_context.search import nearest
from ctcore.models.manual.cells import folds, merge_rows
from ctcore.models.manual.factors import encode, learn_factors
from ctcore.models.rivals.gbm import GBM
from ctcore.models.rivals.glm import GLM
from ctcore.portfolio.synthetic import FACTORS, motor_book

SEEDS = (0, 1, 2)


def challengers(book, seed):
    """LightGBM's time is for its better number of leaves alone, without the search."""
    claims, exposure = (book.learn[name].to_numpy(float) for name in ("claims", "exposure"))
    factors = learn_factors(book.learn, exposure, book.categorical, book.continuous, ())
    codes, policy = encode(factors, book.learn), book.learn[book.policy] if book.policy else None
    fold = folds(codes, claims, exposure, policy, seed)
    held = fold == 0
    leaves = GBM.start(factors, book.learn, claims, exposure, held, seed)().leaves
    return {
        "LightGBM": timed(lambda: GBM.start(factors, book.learn, claims, exposure, held, seed, [leaves])()),
        "GLM": timed(GLM.fit, factors, merge_rows(codes, claims, exposure, fold)),
    }


def compare(name, books):
    """One book for each seed. Returns each seed's fitted models and their times."""
    fits = [
        challengers(book, seed) | {"ctcore": timed(book.fit, CredibilityTransformer(random_state=seed))}
        for seed, book in zip(SEEDS, books, strict=True)
    ]
    scores = {
        kind: np.array([b.deviances(fit[kind][0].predict(b.test)) for b, fit in zip(books, fits, strict=True)])
        for kind in fits[0]
    }
    flat = np.mean([b.deviances(b.learn["claims"].sum() / b.learn["exposure"].sum()) for b in books], axis=1)
    row(name, "Null", flat.mean(), np.round(flat, 3), "", "")
    for kind, score in scores.items():
        lead = paired((score - scores["ctcore"]).mean(0)) if kind != "ctcore" else ""
        row(
            name,
            kind,
            score.mean(),
            np.round(score.mean(1), 3),
            lead,
            f"{np.mean([fit[kind][1] for fit in fits]):.1f} s",
        )
    return fits


def peer_package(folder, epochs=2):
    """Needs `pip install insurance-credibility-transformer`."""
    if not importlib.util.find_spec("insurance_credibility_transformer"):
        print("insurance-credibility-transformer is not installed, so it was not run.")
        return
    import insurance_credibility_transformer as package

    book = french(folder)
    frame, n = pd.concat([book.learn, book.test]), len(book.learn)
    levels = np.column_stack([pd.factorize(frame[name])[0] for name in book.categorical])
    numbers = frame[book.continuous].assign(Density=np.log(frame["Density"]))
    numbers = ((numbers - numbers.mean()) / numbers.std()).to_numpy(np.float32)
    claims, exposure = (frame[name].to_numpy(np.float32) for name in ("claims", "exposure"))
    scores, theirs, ours = [], [], []
    for seed in SEEDS:
        network = package.CredibilityTransformer(
            cat_cardinalities=(levels.max(0) + 1).tolist(), n_num_features=numbers.shape[1]
        )
        trainer = package.CredibilityTransformerTrainer(
            network, max_epochs=epochs, n_ensemble=1, verbose=0, random_seed=seed
        )
        theirs.append(timed(trainer.fit, levels[:n], numbers[:n], claims[:n], exposure[:n])[1] / epochs)
        scores.append(book.deviances(trainer.predict(levels[n:], numbers[n:], exposure[n:]) / exposure[n:]).mean())
        base = CredibilityTransformer(architecture="base", n_runs=10, epochs=5, random_state=seed)
        # The package's epoch visits every row, so ours is timed both as it is and with no claim-free row left out.
        with mock.patch("ctcore.models.networks.training.batches.THINNING", np.inf):
            every_row = timed(book.fit, base)[1]
        ours.append([every_row / 50, timed(book.fit, base)[1] / 50])
    row("French", f"The package, {epochs} epochs", np.mean(scores), np.round(scores, 3), "", "")
    row("Seconds for a member's epoch: package; base on every row; base", np.mean(theirs), *np.mean(ours, axis=0))


def default(folder):
    book = french(folder)
    fits = compare("French", [book] * 3)
    models, everyone = [fit["ctcore"][0] for fit in fits], pd.concat([book.learn, book.test])
    row(
        "Seconds to score all rows: price and P; LightGBM",
        np.mean([timed(lambda m=m: (m.predict(everyone), m.credibility_weights(everyone)))[1] for m in models]),
        np.mean([timed(fit["LightGBM"][0].predict, everyone)[1] for fit in fits]),
    )
    worst = everyone[everyone["BonusMalus"] > 150]
    row("A/E above BonusMalus 150", *(worst["claims"].sum() / (m.predict(worst) @ worst["exposure"]) for m in models))
    weights = [model.credibility_weights(book.test) for model in models]
    row("P between seeds", *(rank_correlation(a, b) for a, b in itertools.combinations(weights, 2)))
    row("P: 1st, 50th and 99th percentiles", *np.quantile(weights[0], [0.01, 0.5, 0.99]))


def many_levels(_):
    random = np.random.default_rng(0)
    frame = motor_book(500_000, 2021, 2022).assign(code=random.integers(20_000, size=500_000))
    frame["true_rate"] *= random.lognormal(0, 0.2, 20_000)[frame["code"]]
    frame["claims"] = random.poisson(frame["true_rate"] * frame["exposure"])
    seconds = timed(Book(frame, frame, [*FACTORS[4:], "code"], FACTORS[:4]).fit, CredibilityTransformer())[1]
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    row("20,000 levels on 500,000 rows: seconds; peak GB, if this part is run alone", seconds, peak)


def other_books(folder):
    compare("Belgian", [belgian(folder)] * 3)
    compare("Fleet", [fleet(folder)] * 3)
    compare("Demo", [demo()] * 3)


def tariffs(folder):
    book = french(folder)
    for interactions in ("tables", "none"):
        fits = [timed(book.fit, CredibilityTransformer(interactions=interactions, random_state=s)) for s in SEEDS]
        scores = [book.deviances(model.predict(book.test)).mean() for model, _ in fits]
        row(interactions, np.mean(scores), np.round(scores, 3), f"{np.mean([seconds for _, seconds in fits]):.1f} s")


def stale_tariff(folder):
    """The tariff is fitted to half of the learning set, without two factors. The experience is a separate tenth."""
    book, scores = french(folder), []
    for seed in SEEDS:
        shuffled = book.learn.sample(frac=1, random_state=seed)
        earlier = Book(
            shuffled.head(len(shuffled) // 2),
            book.test,
            [name for name in book.categorical if name != "VehBrand"],
            [name for name in book.continuous if name != "DrivAge"],
        )
        tariff = earlier.fit(CredibilityTransformer(interactions="tables", random_state=seed))
        learn, test = (
            rows.assign(tariff=tariff.predict(rows)) for rows in (shuffled.tail(len(shuffled) // 10), book.test)
        )
        later = replace(book, learn=learn, test=test)
        afresh, moved = (later.fit(CredibilityTransformer(random_state=seed), prior_col=p) for p in (None, "tariff"))
        scores.append(
            [book.deviances(r) for r in (test["tariff"].to_numpy(), afresh.predict(test), moved.predict(test))]
        )
    tariff, afresh, moved = np.mean(scores, axis=0)
    row("The tariff; a fresh fit; the tariff as prior", tariff.mean(), afresh.mean(), moved.mean())
    row("Its lead over each", paired(tariff - moved), paired(afresh - moved))


def intervals(_):
    _coverages(TRUTHS, (5_000, 30_000, 150_000, 600_000))


def overdispersed_intervals(_):
    _coverages(OVERDISPERSED, (2_000, 20_000))


def _coverages(truths, sizes):
    for rows in sizes:
        for truth in truths:
            books = [truth(rows, seed) for seed in SEEDS]
            found = np.mean([coverage(book.fit(CredibilityTransformer()), book) for book in books], axis=0)
            row(truth.__name__, f"{rows:,}", f"{found[0]:.1%}", f"worst fifth of P {found[1:].min():.1%}")


def weights(folder):
    """P beside Bühlmann-Straub's 1 - Z, and the attention paid to noise."""
    book = french(folder)
    for name, rows in itertools.product(("Region", "VehBrand"), (20_000, len(book.learn))):
        gaps = []
        for seed in SEEDS:
            one = replace(book.sample(rows, seed), categorical=[name], continuous=[])
            model, exposure = (
                one.fit(CredibilityTransformer()),
                one.learn.groupby(name, observed=True)["exposure"].sum(),
            )
            classical = 1 / (1 + exposure * model.prior_ * model.between_variance_)
            gaps.append(np.abs(model.credibility_weights(exposure.reset_index()) - classical).mean())
        row(f"{name}, {rows:,} rows: mean gap between P and 1 - Z", np.mean(gaps))
    for name, real in (("French", book), ("Belgian", belgian(folder))):
        shares = []
        for seed in SEEDS:
            random, size = np.random.default_rng(seed), len(real.learn)
            learn = real.learn.assign(level=random.integers(20, size=size), number=random.normal(size=size))
            noisy = Book(learn, learn, [*real.categorical, "level"], [*real.continuous, "number"])
            attention = noisy.fit(CredibilityTransformer(random_state=seed)).explain(learn.head(50_000))
            shares.append(attention[["attention_level", "attention_number"]].mean())
        row(f"{name}: attention to a noise level and a noise number", *(f"{s:.2%}" for s in np.mean(shares, axis=0)))


def samples(folder):
    for name, book in (("French", french(folder)), ("Belgian", belgian(folder)), ("Fleet", fleet(folder))):
        for rows in (5_000, 20_000):
            compare(f"{name}, {rows:,} rows", [book.sample(rows, seed) for seed in SEEDS])


def base(folder):
    book = french(folder)
    model = book.fit(CredibilityTransformer(architecture="base", n_runs=20))
    members = [book.deviances(rates).mean() for rates in model.member_predictions(book.test).T]
    row(
        "base: parameters, ensemble of 20, mean member",
        model.n_parameters_,
        book.deviances(model.predict(book.test)).mean(),
        np.mean(members),
    )
    row("Prior over portfolio frequency", model.prior_ / model.fit_.mean_rate)


def with_context(name, book, model, fine_tune):
    context, fitting = timed(ICLCredibilityTransformer(model).fit_icl, book.learn, fine_tune=fine_tune)
    prices, scoring = timed(context.predict, book.test, book.learn)
    before, after = book.deviances(model.predict(book.test)), book.deviances(prices)
    row(name, before.mean(), after.mean(), paired(before - after), f"fit {fitting:.0f} s", f"score {scoring:.1f} s")
    return context


def in_context(folder):
    book = french(folder)
    context = with_context("base, phases 2 and 3", book, book.fit(CredibilityTransformer(architecture="base")), True)
    keys, queries = (
        context.search_keys(book.learn.drop_duplicates(book.categorical + book.continuous)),
        context.search_keys(book.test.head(2000)),
    )
    found, true = nearest(keys, queries, 64), nearest(keys, queries, 64, exact=True)
    row("Recall of 64 neighbours", np.mean([np.isin(a, b).mean() for a, b in zip(found, true, strict=True)]))
    context.network_.trust.zero_()
    row("The same model with its residuals switched off", book.deviances(context.predict(book.test)).mean())


def zero_shot(folder):
    book = french(folder, zero_shot=True)
    with_context("The default", book, book.fit(CredibilityTransformer()), False)
    trees, seconds = challengers(book, 0)["LightGBM"]
    row("LightGBM", book.deviances(trees.predict(book.test)).mean(), f"fit {seconds:.1f} s")


def zero_shot_on_base(folder):
    book = french(folder, zero_shot=True)
    with_context("base", book, book.fit(CredibilityTransformer(architecture="base")), False)


def _drifted(rows, seed, drifts):
    book = motor_book(rows, 2021, 2022, seed=seed)
    if drifts:
        by_region = np.random.default_rng(0).lognormal(0, 0.15, 13)[book["region"].cat.codes]
        book["true_rate"] *= 1.08 * by_region * np.where(book["use"] == "Business", 1.25, 1)
        book["true_rate"] *= np.exp(-0.008 * (book["driver_age"] - 46)) * (book["annual_mileage"] / 7000) ** 0.15
    return book.assign(claims=np.random.default_rng(seed).poisson(book["true_rate"] * book["exposure"]))


def new_experience(_):
    """Deviance against the true rates, on 50,000 more policies. A refit learns from all the rows, or only the new."""
    for drifts in (True, False):
        scores = []
        for seed in SEEDS:
            learn, new, test = (
                _drifted(200_000, seed, False),
                *(_drifted(n, seed + n, drifts) for n in (100_000, 50_000)),
            )
            truth = Book(
                learn, test.assign(claims=test["true_rate"] * test["exposure"]), FACTORS[4:], FACTORS[:4], "policy_id"
            )
            model, pool = truth.fit(CredibilityTransformer()), pd.concat([learn, new.assign(policy_id=-new.index - 1)])
            context = ICLCredibilityTransformer(model).fit_icl(learn)
            updated, seconds = timed(context.predict, test, pool)
            refits = [replace(truth, learn=rows).fit(CredibilityTransformer()).predict(test) for rows in (pool, new)]
            scores.append([*(truth.deviances(r).mean() for r in (model.predict(test), updated, *refits)), seconds])
        signed, updated, on_all, on_new, seconds = np.mean(scores, axis=0)
        row(
            "Drift" if drifts else "No drift",
            *(f"{s:.4f}" for s in (signed, updated, on_all, on_new)),
            f"{seconds:.1f} s",
        )
        if drifts:
            row("Share of the better refit's gain", f"{(signed - updated) / (signed - min(on_all, on_new)):.0%}")


def new_level(_):
    learn, test = motor_book(90_000, 2021, 2022), motor_book(60_000, 2021, 2022, seed=1)
    model = CredibilityTransformer().fit(learn, "claims", "exposure", FACTORS[4:], FACTORS[:4])
    context, launched = ICLCredibilityTransformer(model).fit_icl(learn), test.assign(make="New make")
    quotes, before = launched.tail(1000), context.predict(launched.tail(1000)).sum()
    for multiple, claims in ((1.5, 200), (1.5, 5), (1.0, 200)):
        moves = []
        for seed in range(20):
            arrived = launched.iloc[:-1000].sample(10_000, random_state=seed)
            expected = model.predict(arrived) * arrived["exposure"] * multiple
            arrived = arrived.assign(claims=np.random.default_rng(seed).poisson(expected))[expected.cumsum() <= claims]
            moves.append(context.predict(quotes, pd.concat([learn, arrived])).sum() / before - 1)
        result = f"{np.mean(moves) / 0.5:.1%} of the gap closed" if multiple > 1 else f"bias {np.mean(moves):+.1%}"
        row(f"New level at {multiple} times the rate, {claims} claims", result)


if __name__ == "__main__":
    default_model = many_levels, default, other_books, tariffs, samples, stale_tariff, intervals, weights
    default_model += (overdispersed_intervals,)
    run(
        __doc__, *default_model, base, peer_package, in_context, zero_shot, zero_shot_on_base, new_experience, new_level
    )
