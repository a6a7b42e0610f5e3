"""What the topic of credibility adds to every review."""

from ctcore.review.topic import CommitteeQuestion, Topic
from ctcore.review.topics.credibility import doubt, judging, measuring, presenting, thinnest, uncertainty

CREDIBILITY = Topic(
    question=CommitteeQuestion.EVIDENCE,
    from_scores=[measuring.measure_weights, doubt.measure_doubts, uncertainty.measure_uncertainty],
    checks=[judging.UNCERTAINTY, judging.MEMBERS_AGREE],
    sections={
        "weights": presenting.weights,
        "thinnest": thinnest.thinnest,
        "estimates": presenting.prior_and_individual,
    },
)
