"""What the topic of retention adds to the review of a portfolio of offers."""

from ctcore.review.topic import CommitteeQuestion, Topic
from ctcore.review.topics.retention import judging, measuring, presenting

RETENTION = Topic(
    question=CommitteeQuestion.DEMAND,
    from_model=[measuring.measure_sensitivity],
    checks=[judging.PRICE_VARIATION],
    sections={"price_sensitivity": presenting.price_sensitivity},
)
