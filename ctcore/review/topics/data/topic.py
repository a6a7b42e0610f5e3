"""What the topic of data adds to every review."""

from ctcore.review.topic import CommitteeQuestion, Topic
from ctcore.review.topics.data import judging, leakage, live_tariff, measuring, presenting

DATA = Topic(
    question=CommitteeQuestion.DATA,
    from_scores=[measuring.measure_leakage],
    checks=[judging.CONTROL_TOTALS, live_tariff.LIVE_TARIFF, leakage.LEAKAGE],
    sections={"data": lambda results: presenting.reconciliation(results.portfolio), "live_tariff": live_tariff.section},
)
