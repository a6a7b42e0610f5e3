"""What the topic of the refit adds to the review of a model that has one."""

from ctcore.review.topic import CommitteeQuestion, Topic
from ctcore.review.topics.refit import judging, measuring, presenting

REFIT = Topic(
    question=CommitteeQuestion.ACCURACY,
    from_scores=[measuring.measure_refit],
    checks=[judging.REFIT_MOVES],
    sections={"refit": presenting.refit},
)
