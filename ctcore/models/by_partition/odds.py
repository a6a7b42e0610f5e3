"""Takes a manual of log odds from a sample of offers on to every partition."""

from dataclasses import replace

import numpy as np

from ctcore.arrays import Floats
from ctcore.models.by_partition.encoding import EncodedBook
from ctcore.models.by_partition.interactions import PairSums
from ctcore.models.by_partition.likelihood import OddsLikelihood
from ctcore.models.manual.logit import LogitFit, OddsManual, intercept_for


def odds_on_every_row(fit: LogitFit, change: Floats, slope: float, book: EncodedBook) -> OddsManual:
    """Fit the tables to a whole book, beside a slope on the logarithm of each row's volume.

    `fit` is of a sample, and `change` is that logarithm on its rows.
    """
    solver, offset = fit.solver, slope * change
    start = intercept_for(offset + solver.log_relativity(solver.rows, solver.entries), solver.totals)
    fit.offset, solver.offset = offset, offset + start
    solver.shares = [np.array(factor.exposure) / book.totals.exposure for factor in book.factors]
    likelihood = OddsLikelihood(float(np.exp(start)), slope)
    likelihood.converge(solver, book.partitions, lambda: None)

    sums, chance = PairSums.of(solver, fit.open_pairs, likelihood, book.partitions), solver.chances()
    has_tables = book.head.options.interactions == "tables"
    odds = fit.assembled(sums.variances(fit.strength, chance * (1 - chance), np.ones(len(chance)), fine=has_tables))
    # The manual is the solver's tables, centred. One more Newton step makes the chances sum to the outcomes.
    centring = solver.log_relativity(solver.rows, solver.entries) - odds.manual.log_relativity(fit.codes)
    return replace(odds, intercept=start + float(centring.mean()) + sums.residual / sums.information)
