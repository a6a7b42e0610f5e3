"""What the topic of rivals adds to every review."""

from ctcore.review.topic import CommitteeQuestion, Topic
from ctcore.review.topics.rivals import judging, measuring, presenting

AGAINST_RIVALS = Topic(
    question=CommitteeQuestion.RIVALS,
    from_scores=[measuring.measure_lift],
    checks=judging.AGAINST_EACH,
    sections={"challengers": presenting.challengers},
    reads_gbm=lambda _: True,
)
