"""How often monitoring advises a rebase six months on: with nothing changed, and after a 25% rise in frequency.

The generator's `write` must also take `later` (years) and `shock` (a multiple of frequency).
"""

import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
from indication import OPTIONS, arguments, generator, imported, kinds_of
from reporting import row

from ctcore.analysis.banding import Banding
from ctcore.analysis.layout import Layout
from ctcore.indication.estimating import estimate_basis
from ctcore.indication.judgements import Judgements
from ctcore.indication.mix import fit_mix
from ctcore.indication.restating import restated, whole_claims
from ctcore.portfolio.columns import HOLDOUT, ROW, START
from ctcore.responses.restated_claims import RestatedClaims
from ctcore.review.thresholds import Thresholds
from ctcore.review.topics.monitoring import judging as monitoring
from ctcore.review.topics.monitoring.combining import put_together
from ctcore.review.topics.monitoring.measuring import by_period


def portfolio_of(path, kind, seed, **later):
    with tempfile.TemporaryDirectory() as scratch:
        truth = generator(path).write(kind, folder := Path(scratch), seed, **later)
        files = folder / "policies.csv", folder / "claims.csv"
        return imported(*files, truth["valuation"], **OPTIONS.get(kind, {}))[0]


def response_on(portfolio, basis):
    money = portfolio.summary.money
    claims = whole_claims(portfolio.claims, money, basis.perils, portfolio.frame)
    return RestatedClaims(basis, money, restated(claims, basis, money))


def one_book(path, kind, seed):
    """Through the importer, the basis and the advice. The model is a manual rate on the learning rows' cost."""
    reviewed = portfolio_of(path, kind, seed)
    frame, mapping = reviewed.frame, reviewed.summary.mapping
    factors, held = (mapping.categorical, mapping.continuous), frame[HOLDOUT].to_numpy()
    basis = estimate_basis(frame, reviewed.claims, reviewed.summary.money, factors, Judgements()).basis
    claims, exposure = response_on(reviewed, basis).totals(frame)
    bandings = [Banding.of(frame[name], exposure, "factor") for name in mapping.factors]
    layout = Layout(bandings=bandings, rivals=[], response_id="cost", basis=basis)

    def relativities(rows):
        size, period = claims @ claims / claims.sum(), np.zeros(len(frame), int)
        return fit_mix(frame, claims / size, exposure * ~held, period, factors).relativities(rows)

    level = claims[~held].sum() / (relativities(frame) @ (exposure * ~held))

    def scored(portfolio):
        rows = portfolio.frame
        bands = {f"band_{j}": banding.codes(rows[banding.name]) for j, banding in enumerate(bandings)}
        own = dict(zip(("claims", "exposure"), response_on(portfolio, basis).totals(rows), strict=True))
        return pd.DataFrame({"row": rows[ROW], "policy": rows.index, "price": level * relativities(rows)} | own | bands)

    found, baseline = {}, scored(reviewed)[held]
    for name, shock in (("same", 1.0), ("risen", 1.25)):
        later = portfolio_of(path, kind, seed + 1000, later=0.5, shock=shock)
        known, start = response_on(later, basis).as_known(later.frame, later.summary.money), later.frame[START]
        rows = scored(later).drop(columns="claims").join(known)
        rows = rows.assign(
            period=start.dt.to_period("Q").astype("str").astype("category"), month=start.dt.month, time=0
        )
        tables = put_together([by_period(baseline, rows, layout)], ["Later"], layout.family)
        periods = monitoring.advised(tables, layout, Thresholds())
        advice, verdict = monitoring.overall(tables, periods, layout, Thresholds())
        found |= {
            name: advice,
            f"{name} colour": verdict.status,
            f"{name} ae": periods["claims"].sum() / periods["expected"].sum(),
        }
    return found


def main():
    given = arguments(__doc__)
    row("Kind", "Mean A/E", "False rebase", "False refit", "Grey", "A 25% rise found")
    seeds = range(given.first_seed, given.first_seed + given.books)
    with ProcessPoolExecutor(2) as pool:
        for kind in given.kinds or kinds_of(generator(given.generator)):
            books = pd.DataFrame(
                [job.result() for job in [pool.submit(one_book, given.generator, kind, s) for s in seeds]]
            )
            counts = [
                books["same"] == "rebase",
                books["same"] == "refit",
                books["same colour"] == "grey",
                books["risen"] != "keep",
            ]
            row(kind, books["same ae"].mean(), *(f"{count.sum()} of {len(books)}" for count in counts))


if __name__ == "__main__":
    main()
