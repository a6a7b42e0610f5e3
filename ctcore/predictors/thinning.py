"""The sample of a partitioned book that the challengers learn from."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from ctcore.arrays import Floats
from ctcore.models.inputs import policy_numbers
from ctcore.models.manual.cells import thinned
from ctcore.models.rivals import gbm
from ctcore.partitioned import Partitioned
from ctcore.portfolio.dataset import partitions_for
from ctcore.predictors.predictor import TrainingSet
from ctcore.processes import release_memory
from ctcore.responses.response import ITSELF, Outcomes

LEAST_ROWS_DRAWN_FROM = 10_000_000
_POLICY = "_policy"


class WeightedOutcomes(Outcomes):
    """The outcomes of a thinned sample, which its rows carry as columns."""

    def totals(self, rows: pd.DataFrame, part: str = ITSELF) -> tuple[Floats, Floats]:
        return rows[f"_outcome {part}"].to_numpy(float), rows[f"_weight {part}"].to_numpy(float)


@dataclass(frozen=True)
class ChallengersSample:
    """The first partitions' rows that have a claim, and a weighted sample of their others.

    They hold all the partitions that any network learns from. The very first are kept whole, for the GBM's search.
    """

    partitions: Partitioned[TrainingSet]
    rows: list[int]  # in each

    @classmethod
    def of(cls, training: TrainingSet) -> "ChallengersSample":
        count = max(training.book.sampled, partitions_for(LEAST_ROWS_DRAWN_FROM))
        # It is drawn where it is to be used, which may be on a worker.
        return cls(replace(training.book.first(count), executor=None), training.summed.rows[:count])

    def drawn(self) -> tuple[TrainingSet, int]:
        """Return the sample, and how many of its first rows are not thinned."""
        whole, readers = int(np.searchsorted(np.cumsum(self.rows), gbm.LARGE)) + 1, self.partitions.readers
        frames = list(self.partitions.first(whole).each(partial(_thinned, max(self.rows))))
        frames += replace(self.partitions, readers=readers[whole:]).each(partial(_thinned, gbm.LARGE // len(readers)))
        for k, frame in enumerate(frames):
            frame[_POLICY] += 2 * max(self.rows) * k
        head = self.partitions.head()
        rows, policy = pd.concat(frames, ignore_index=True), _POLICY if head.policy else None
        del frames
        release_memory()
        return TrainingSet(rows, head.response, WeightedOutcomes(), head.factors, policy), sum(self.rows[:whole])


def _thinned(least: int, training: TrainingSet) -> pd.DataFrame:
    rows, components = training.rows, [part for product in training.response.products for part in product.components]
    totals = {part: training.outcomes.totals(rows, part) for part in dict.fromkeys([ITSELF, *components])}
    kept, chance = thinned(np.any([outcome for outcome, _ in totals.values()], axis=0), totals[ITSELF][1], least)
    columns = {_POLICY: policy_numbers(rows[training.policy])[kept] if training.policy else kept}
    for part, (outcome, weight) in totals.items():
        columns[f"_outcome {part}"] = outcome[kept].astype(np.float32)
        columns[f"_weight {part}"] = (weight[kept] / chance).astype(np.float32)
    return rows[[*training.factors[0], *training.factors[1]]].iloc[kept].assign(**columns)
