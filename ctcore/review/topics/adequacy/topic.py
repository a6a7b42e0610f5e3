"""What the topic of adequacy adds to every review."""

from ctcore.review.topic import CommitteeQuestion, Topic
from ctcore.review.topics.adequacy import cross_checks, judgements, judging, large_losses, measuring, presenting

ADEQUACY = Topic(
    question=CommitteeQuestion.MONEY,
    from_scores=[measuring.measure_adequacy],
    checks=[judging.LARGE_LOSSES, judging.JUDGEMENTS, judging.RATE_ADEQUACY],
    sections={
        "adequacy": presenting.indicated_change,
        "adequacy_by_factor": presenting.by_factor,
        "large_losses": large_losses.large_losses,
        "judgements": judgements.development_and_trend,
        "cross_checks": cross_checks.cross_checks,
    },
)
