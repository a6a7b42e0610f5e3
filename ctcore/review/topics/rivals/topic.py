"""What the topic of rivals adds to every review."""

from ctcore.review.topic import Question, Topic
from ctcore.review.topics.rivals import judging, measuring, presenting

AGAINST_RIVALS = Topic(
    question=Question.RIVALS,
    from_scores=[measuring.measure_lift],
    checks=judging.AGAINST_EACH,
    sections={"challengers": presenting.challengers},
)
