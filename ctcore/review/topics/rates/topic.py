"""What the topic of rates adds to every review."""

from ctcore.review.topic import CommitteeQuestion, Topic
from ctcore.review.topics.rates import judging, measuring, presenting, rate_tables

RATES = Topic(
    question=CommitteeQuestion.MONEY,
    from_model=[measuring.measure_proposal],
    checks=[judging.CHANGES, judging.RENEWAL_PRICES],
    sections={"proposal": presenting.what_it_does, "rates": rate_tables.every_factor},
)
