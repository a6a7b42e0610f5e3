"""What the topic of impact adds to every review."""

from ctcore.review.topic import CommitteeQuestion, Topic
from ctcore.review.topics.impact import judging, measuring, presenting

IMPACT_ON_PRICES = Topic(
    question=CommitteeQuestion.OUTCOMES,
    from_scores=[measuring.measure_impact],
    checks=[judging.IMPACT],
    sections={"impact": presenting.impact},
)
