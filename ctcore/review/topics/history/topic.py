"""What the topic of history adds to the review of a book whose risks come back."""

from ctcore.review.topic import CommitteeQuestion, Topic
from ctcore.review.topics.history import measuring, presenting

OWN_HISTORY = Topic(
    question=CommitteeQuestion.EVIDENCE,
    from_model=[measuring.measure_history],
    sections={"history": presenting.history},
    reads_gbm=lambda layout: layout.history is not None,
)
