"""What a test of real renewal offers adds to a review. Its own workflow measures it, and a paper names it."""

from ctcore.review.topic import CommitteeQuestion, Topic
from ctcore.review.topics.renewal_offers import judging, presenting

REAL_OFFERS = Topic(
    question=CommitteeQuestion.OUTCOMES,
    checks=[judging.RENEWAL_OFFERS],
    sections={"renewal_offers": presenting.renewal_offers},
)
