"""What the topic of drivers adds to every review."""

from ctcore.review.topic import CommitteeQuestion, Topic
from ctcore.review.topics.drivers import judging, measuring, moves, presenting

DRIVERS = Topic(
    question=CommitteeQuestion.EVIDENCE,
    from_model=[measuring.measure_drivers],
    checks=[judging.DIRECTIONS],
    sections={
        "importance": presenting.importance,
        "relativities": presenting.relativities,
        "peril_relativities": presenting.relativities_by_peril,
        "register": presenting.register,
        "moves": moves.from_the_tariff,
    },
)
