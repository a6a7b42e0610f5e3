"""What the topic of groups adds to every review."""

from ctcore.review.topic import CommitteeQuestion, Topic
from ctcore.review.topics.groups import judging, measuring, presenting

GROUPS = Topic(
    question=CommitteeQuestion.OUTCOMES,
    from_scores=[measuring.measure_groups],
    checks=[judging.GROUP_OUTCOMES],
    sections={"groups": presenting.group_outcomes},
    reads_gbm=lambda _: True,
)
