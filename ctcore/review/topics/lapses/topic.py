"""What the topic of lapses adds to every review."""

from ctcore.review.topic import CommitteeQuestion, Topic
from ctcore.review.topics.lapses import measuring, presenting

LAPSES = Topic(
    question=CommitteeQuestion.MONEY,
    from_model=[measuring.measure_lapses],
    sections={"lapses": presenting.after_lapses},
)
